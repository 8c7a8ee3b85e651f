/* Two threads on one cuBLAS handle. A page fault on alpha holds the first inside its call. */
#include "support.h"

#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/mman.h>

static sem_t is_inside, may_go_on;
static float *alpha;

static void pause_inside(int signal) {
    (void)signal;
    sem_post(&is_inside);
    sem_wait(&may_go_on);
}

static void *scale(void *handle) {
    OK(cublasSscal(handle, N, alpha, device_buffer(BYTES), 1));
    return NULL;
}

RULE(threads_may_share_a_handle_but_not_change_it, "handle-misuse") {
    cublasHandle_t handle = new_handle(NULL);
    alpha = mmap(NULL, sizeof *alpha, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    OK(sem_init(&is_inside, 0, 0));
    OK(sem_init(&may_go_on, 0, 0));
    OK(sigaction(SIGSEGV,
                 &(struct sigaction){.sa_handler = pause_inside, .sa_flags = (int)SA_RESETHAND},
                 NULL));
    pthread_t thread;
    OK(pthread_create(&thread, NULL, scale, handle));
    OK(sem_wait(&is_inside));
    square(handle, device_buffer(BYTES), device_buffer(BYTES), N);
    if (wrong) {
        OK(cublasSetStream(handle, new_stream(0)));
    }
    OK(mprotect(alpha, sizeof *alpha, PROT_READ));
    OK(sem_post(&may_go_on));
    OK(pthread_join(thread, NULL));
    OK(cublasSetStream(handle, new_stream(0)));
}
