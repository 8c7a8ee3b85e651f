/* Launches the hash kernel in the fatbin that is named, and holds it to a hash taken on the host.
 * On a GPU that checks the kernel, and on the simulator the model of it. */
#include "tests/scenarios/kit.h"
#include "tests/verify/cases.h"

#include <sys/mman.h>

int main(int argc, char **argv) {
    CUmodule module = NULL;
    CUfunction kernel = NULL;
    void *device = NULL;
    void *record_on_device = NULL;
    struct case_record *record =
        mmap(NULL, sizeof *record, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    CHECK(argc != 2 || record == MAP_FAILED);
    CHECK(cudaMalloc(&device, CASE_BYTES));
    CHECK(cudaHostRegister(record, sizeof *record, cudaHostRegisterMapped));
    CHECK(cudaHostGetDevicePointer(&record_on_device, record, 0));
    CHECK(DRIVER(cuModuleLoad)(&module, argv[1]));
    CHECK(DRIVER(cuModuleGetFunction)(&kernel, module, DIGEST_KERNEL_NAME));

    bool right = true;
    uint64_t seed = 1;
    for (uint32_t i = 0; i < CASE_COUNT; i++) {
        struct digest_job job;
        uint64_t hashes[CASE_RUNS];
        case_choose(&job, (uintptr_t)device, (uintptr_t)record_on_device, &seed);
        *record = (struct case_record){0};
        for (uint32_t run = 0; run < CASE_RUNS; run++) {
            uint8_t bytes[CASE_BYTES];
            case_fill(bytes, &seed);
            hashes[run] = case_hash(&job, bytes + (job.output - (uintptr_t)device));
            CHECK(cudaMemcpy(device, bytes, sizeof bytes, cudaMemcpyHostToDevice));
            CHECK(DRIVER(cuLaunchKernel)(kernel, 1 + i, 1, 1, 32 << i % 4, 1, 1, 0, NULL,
                                         (void *[]){&job}, NULL));
            CHECK(cudaDeviceSynchronize());
        }
        right &= case_is_right(&job, record, hashes);
    }
    return right ? 0 : 1;
}
