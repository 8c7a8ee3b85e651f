/* What the scenarios share. They are ordinary CUDA programs that know nothing of the shim, and
 * print hashes that must be the same with it and without. */
#ifndef SIDESTREAM_TESTS_SCENARIOS_KIT_H
#define SIDESTREAM_TESTS_SCENARIOS_KIT_H

#include <cublasLt.h>
#include <cublas_v2.h>
#include <cuda.h>
#include <cuda_runtime_api.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

enum {
    /* k is large enough for cuBLAS to split it, and so to use its workspace. */
    M = 16,
    N = 4,
    K = 1024,
    WEIGHT_COUNT = 48,
    WEIGHT_FLOATS = M * K,
    RESULT_COUNT = 64,
    RESULT_FLOATS = M * N,
    RESULT_BYTES = sizeof(float) * RESULT_FLOATS,
    WORKSPACE_BYTES = 1 << 20,
    MOST_THREADS = 32,
};

/* Every CUDA status type has zero for success. */
#define CHECK(call) check_status((int32_t)(call), #call)
void check_status(int32_t status, const char *call);

/* Looked up as PyTorch and NCCL do, so that the scenarios link no driver. */
#define DRIVER(name) ((__typeof__(&name))driver_function(#name))
void *driver_function(const char *name);

/* A stream, a handle with its workspace, and seeded data. */
struct rig {
    cudaStream_t stream;
    cublasHandle_t handle;
    void *workspace;
    float *weights;
    float *input; /* K by N */
    float *results;
};

struct rig rig_on(cudaStream_t stream);
cudaStream_t new_stream(uint32_t flags);

/* Filled with seeded values between -1 and 1, and complete on return. */
float *new_floats(size_t count, uint64_t seed);
void fill_floats(float *device, size_t count, uint64_t seed);

float *weight(const struct rig *rig, size_t index);
float *result(const struct rig *rig, size_t index);

/* result[out] = weight[index] * input + beta * result[out] */
void project(const struct rig *rig, size_t index, size_t out, float beta);

/* Projections that accumulate into results 0 to count - 1. */
void project_many(const struct rig *rig, size_t count);

/* out = weight[index], its first M columns, * in */
void mix(const struct rig *rig, size_t index, const float *in, float *out);

/* Two small kernels on the input, as a norm would be. */
void gap(const struct rig *rig);

/* It has no parameters, and does nothing. */
CUfunction empty_kernel(const char *name);
void launch_empty(CUfunction kernel, cudaStream_t stream);

uint64_t hash_bytes(const void *bytes, size_t count);

/* Reads through the stream, and waits for that stream alone. */
void print_device(const char *label, const void *device, size_t bytes, cudaStream_t stream);
void print_results(const char *label, const struct rig *rig);

typedef void workload(const struct rig *rig);

cudaGraph_t capture(const struct rig *rig, workload *work);
cudaGraphExec_t instantiate(cudaGraph_t graph);

/* Instantiates, launches once, and prints the results. */
void replay(const char *label, cudaGraph_t graph, const struct rig *rig);

/* The same handle and buffers, on another stream. */
struct rig moved_to(struct rig rig, cudaStream_t stream);

/* Calls `work` on each of `count` items of `size` bytes, all at once. */
void in_threads(void *(*work)(void *), void *items, size_t count, size_t size);

#endif
