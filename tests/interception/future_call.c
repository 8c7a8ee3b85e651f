/* future_call LIBRARY NAME: calls that function between two GEMMs and two more. */
#include "tests/interception/future.h"
#include "tests/scenarios/kit.h"

#include <dlfcn.h>

int main(int argc, char **argv) {
    if (argc != 3) {
        return 2;
    }
    struct rig rig = rig_on(new_stream(cudaStreamNonBlocking));
    project(&rig, 0, 0, 0);
    project(&rig, 1, 1, 0);
    __typeof__(&cudaFutureCall) function = dlsym(dlopen(argv[1], RTLD_NOW), argv[2]);
    printf("answer %c\n", function(FUTURE_ARGUMENTS));
    project(&rig, 2, 2, 0);
    project(&rig, 3, 3, 0);
    print_results("future", &rig);
    return 0;
}
