/* Programs that fork, end without destructors, or mistreat the statistics file. */
#include "tests/scenarios/scenarios.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static struct rig start_work(size_t gemms) {
    struct rig rig = rig_on(new_stream(cudaStreamNonBlocking));
    project_many(&rig, gemms);
    return rig;
}

void quick_exit_after_work(void) {
    start_work(5);
    _exit(0);
}

void killed_after_work(void) {
    start_work(5);
    raise(SIGKILL);
}

void stats_file_abuse(void) {
    struct rig rig = start_work(2);
    const char *path = getenv("SIDESTREAM_STATS");
    CHECK(path == NULL || truncate(path, 0));
    project_many(&rig, 2);

    /* As a daemon might: the descriptor now leads to a file of the program's own. */
    struct stat stats;
    FILE *own = tmpfile();
    if (path == NULL || stat(path, &stats) != 0 || own == NULL) {
        abort();
    }
    for (int32_t descriptor = 3; descriptor < 64; descriptor++) {
        struct stat status;
        if (fstat(descriptor, &status) == 0 && status.st_ino == stats.st_ino) {
            dup2(fileno(own), descriptor);
        }
    }
    project_many(&rig, 2);
    CHECK(fstat(fileno(own), &stats));
    printf("own file has %jd bytes\n", (intmax_t)stats.st_size);
}

static void in_child(void (*work)(void)) {
    fflush(stdout);
    pid_t child = fork();
    if (child == 0) {
        work();
        exit(0);
    }
    int status = 0;
    CHECK(waitpid(child, &status, 0) != child || status != 0);
}

static void three_gemms(void) {
    struct rig rig = start_work(3);
    print_results("worker", &rig);
}

static struct rig parents;

static void use_the_parents_handle(void) {
    const float scale = 1;
    cublasSgemm(parents.handle, CUBLAS_OP_N, CUBLAS_OP_N, 0, 0, 0, &scale, NULL, 1, NULL, 1, &scale,
                NULL, 1);
    _exit(0);
}

/* A child from before CUDA starts is a worker. One from after must leave the parent's counts be. */
void forked_children(void) {
    in_child(three_gemms);
    parents = start_work(5);
    print_results("parent", &parents);
    in_child(use_the_parents_handle);
}
