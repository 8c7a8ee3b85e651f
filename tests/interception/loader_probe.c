/* Prints what the loader answers around CUDA's names. The shim must change none of it.
 * Arguments are plug-ins to load: local ones, or global ones after a "+". */
#include <dlfcn.h>
#include <errno.h>
#include <stdint.h>
#include <stdio.h>

static void print_error(const char *label) {
    const char *error = dlerror();
    printf("%s: %s\n", label, error != NULL ? error : "no error");
}

static void probe(const char *name) {
    printf("%s is %s\n", name, dlsym(RTLD_DEFAULT, name) != NULL ? "there" : "missing");
    print_error("default");
    printf("next is %s\n", dlsym(RTLD_NEXT, name) != NULL ? "there" : "missing");
    print_error("next");
}

static void use_plugin(const char *path, int32_t scope) {
    void *plugin = dlopen(path, RTLD_NOW | scope);
    void (*report)(char *) = dlsym(plugin, "plugin_report");
    int32_t (*tail_call)(void) = dlsym(plugin, "plugin_tail_call");
    int32_t (*by_handle)(void) = dlsym(plugin, "cudaDeviceSynchronize");
    print_error("loaded");

    /* The first call of an export resolves it, with a message waiting and errno set. */
    dlopen("no-such-library.so", RTLD_NOW);
    errno = EDOM;
    printf("tail call %c", tail_call());
    printf(", errno %d\n", errno);
    print_error("kept");
    print_error("read twice");

    char answers[5] = {0};
    report(answers);
    printf("answers %s%c\n", answers, by_handle());
    printf("absent is %s\n", dlsym(plugin, "cudaLaunchKernel") != NULL ? "there" : "missing");
    print_error("absent");
}

int main(int argc, char **argv) {
    setvbuf(stdout, NULL, _IOLBF, 0);
    probe("cuLaunchKernel");
    probe("cublasSgemm_v2");
    printf("versioned is %s\n", dlvsym(RTLD_DEFAULT, "cudaLaunchKernel", "libcudart.so.13") != NULL
                                    ? "there"
                                    : "missing");
    dlerror();
    for (int32_t i = 1; i < argc; i++) {
        use_plugin(argv[i] + (argv[i][0] == '+'), argv[i][0] == '+' ? RTLD_GLOBAL : RTLD_LOCAL);
    }
    probe("cudaDeviceSynchronize");
    return 0;
}
