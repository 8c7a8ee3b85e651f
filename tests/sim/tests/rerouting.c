/* One program in several forms, for the comparison of traces. FORM names what a shim did to it:
 * "plain", "right", or one mistake that the race checker cannot see. */
#include "support.h"

static bool form_is(const char *name) {
    const char *form = getenv("FORM");
    return strcmp(form ? form : "plain", name) == 0;
}

static void long_gemm(cublasHandle_t handle, const float *a, float *c) {
    const float one = 1, zero = 0;
    OK(cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, 2, 3, 300, &one, a, 2, a, 300, &zero, c, 2));
}

CASE(rerouting) {
    bool plain = form_is("plain");
    cudaStream_t home = new_stream(cudaStreamNonBlocking),
                 lane = plain ? home : new_stream(cudaStreamNonBlocking);
    cublasHandle_t at_home = new_handle(home), on_lane = new_handle(lane);
    float *a = device_buffer(BYTES), *q = device_buffer(BYTES), *k = device_buffer(BYTES);

    launch_foreign(home);
    if (!form_is("no_fork")) {
        order(home, lane);
    }
    long_gemm(at_home, a, q);
    long_gemm(on_lane, a, k);
    if (!plain) {
        launch_prefetch(a, BYTES, new_stream(cudaStreamNonBlocking));
    }
    if (!form_is("no_join")) {
        order(lane, home);
    }
    launch_foreign(home);
    if (form_is("extra_kernel")) {
        launch_foreign(home);
    }

    order(home, lane);
    square(on_lane, a, k, N);
    if (!form_is("no_join_before_wait")) {
        order(lane, home);
    }
    OK(cudaStreamSynchronize(home));
}
