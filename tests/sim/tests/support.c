/* sim_cases lists the cases, and sim_cases NAME [wrong] runs one. */
#include "support.h"

#include <math.h>
#include <pthread.h>

bool wrong;
static struct test_case *cases;

void add_case(struct test_case *test) {
    test->next = cases;
    cases = test;
}

int main(int argc, char **argv) {
    wrong = argc > 2;
    for (const struct test_case *test = cases; test; test = test->next) {
        if (argc == 1) {
            printf("%s %s\n", test->name, test->fault ? test->fault : "-");
        } else if (strcmp(argv[1], test->name) == 0) {
            if (strstr(test->name, "two_devices") == test->name) {
                OK(setenv("SIDESTREAM_SIM_DEVICES", "2", 1));
            }
            OK(cudaFree(NULL));
            test->run();
            return 0;
        }
    }
    return argc == 1 ? 0 : 2;
}

void *device_buffer(size_t bytes) {
    void *buffer;
    OK(cudaMalloc(&buffer, bytes));
    return buffer;
}

void *device_copy(const void *host, size_t bytes) {
    void *buffer = device_buffer(bytes);
    OK(cudaMemcpy(buffer, host, bytes, cudaMemcpyHostToDevice));
    OK(cudaDeviceSynchronize());
    return buffer;
}

void download(void *host, const void *device, size_t bytes) {
    OK(cudaDeviceSynchronize());
    OK(cudaMemcpy(host, device, bytes, cudaMemcpyDeviceToHost));
}

unsigned char first_byte(const void *device) {
    unsigned char byte;
    download(&byte, device, 1);
    return byte;
}

uint64_t device_hash(const void *device, size_t bytes) {
    unsigned char *host = malloc(bytes);
    CHECK(host);
    download(host, device, bytes);
    uint64_t hash = 0;
    for (size_t i = 0; i < bytes; i++) {
        hash = hash * 1000003 + host[i];
    }
    free(host);
    return hash;
}

cudaStream_t new_stream(unsigned int flags) {
    cudaStream_t stream;
    OK(cudaStreamCreateWithFlags(&stream, flags));
    return stream;
}

cudaEvent_t new_event(void) {
    cudaEvent_t event;
    OK(cudaEventCreate(&event));
    return event;
}

void order(cudaStream_t first, cudaStream_t second) {
    cudaEvent_t event = new_event();
    OK(cudaEventRecord(event, first));
    OK(cudaStreamWaitEvent(second, event, 0));
    OK(cudaEventDestroy(event));
}

cublasHandle_t new_handle(cudaStream_t stream) {
    cublasHandle_t handle;
    OK(cublasCreate(&handle));
    OK(cublasSetStream(handle, stream));
    return handle;
}

void fill(void *buffer, int value, cudaStream_t stream) {
    OK(cudaMemsetAsync(buffer, value, BYTES, stream));
}

void square(cublasHandle_t handle, const float *a, float *c, int ldc) {
    const float one = 1, zero = 0;
    OK(cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, N, N, N, &one, a, N, a, N, &zero, c, ldc));
}

uint64_t long_gemm_bits(cublasHandle_t handle) {
    return long_gemm_bits_by(handle, CUBLAS_GEMM_DEFAULT);
}

uint64_t long_gemm_bits_by(cublasHandle_t handle, cublasGemmAlgo_t algorithm) {
    enum {
        K = 300
    };
    const float one = 1, zero = 0;
    float host[N * K];
    for (int i = 0; i < N * K; i++) {
        host[i] = sinf((float)i);
    }
    float *a = device_copy(host, sizeof host), *c = device_buffer(BYTES);
    OK(cublasGemmEx(handle, CUBLAS_OP_T, CUBLAS_OP_N, N, N, K, &one, a, CUDA_R_32F, K, a,
                    CUDA_R_32F, K, &zero, c, CUDA_R_32F, N, CUBLAS_COMPUTE_32F, algorithm));
    return device_hash(c, BYTES);
}

CUfunction load_kernel(const char *name) {
    CUlibrary library;
    CUkernel kernel;
    OK(cuLibraryLoadData(&library, "an image", NULL, NULL, 0, NULL, NULL, 0));
    OK(cuLibraryGetKernel(&kernel, library, name));
    return (CUfunction)kernel;
}

void launch_foreign(cudaStream_t stream) {
    OK(cuLaunchKernel(load_kernel("foreign"), 1, 1, 1, 32, 1, 1, 0, stream, NULL, NULL));
}

void launch_prefetch(const void *address, uint64_t bytes, cudaStream_t stream) {
    uint64_t list[1 + 3 * 64 + 2] = {1, (uint64_t)address, bytes};
    void *arguments[] = {list};
    OK(cuLaunchKernel(load_kernel("sidestream_prefetch_l2"), 1, 1, 1, 32, 1, 1, 0, stream,
                      arguments, NULL));
}

void begin_capture(cudaStream_t stream) {
    OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
}

cudaGraph_t end_capture(cudaStream_t stream) {
    cudaGraph_t graph;
    OK(cudaStreamEndCapture(stream, &graph));
    return graph;
}

cudaGraphExec_t instantiate(cudaGraph_t graph) {
    cudaGraphExec_t exec;
    OK(cudaGraphInstantiate(&exec, graph, 0));
    return exec;
}

void on_another_thread(void *(*function)(void *), void *argument) {
    pthread_t thread;
    OK(pthread_create(&thread, NULL, function, argument));
    OK(pthread_join(thread, NULL));
}

int result_of(cudaGraphExec_t exec, const void *buffer) {
    OK(cudaGraphLaunch(exec, NULL));
    return first_byte(buffer);
}

cudaGraph_t new_graph(void) {
    cudaGraph_t graph;
    OK(cudaGraphCreate(&graph, 0));
    return graph;
}
