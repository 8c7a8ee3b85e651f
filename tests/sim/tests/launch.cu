// A program as nvcc builds it. The kernel is foreign, so it is launched and does not run.
#include <cstdio>

__global__ void set_flag(int *flag) {
    *flag = 1;
}

// Captured, so that the trace does not change.
static bool only_a_small_grid_cooperates(int *flag) {
    void *arguments[] = {&flag};
    cudaGraph_t graph;
    cudaStreamBeginCapture(0, cudaStreamCaptureModeGlobal);
    cudaError_t small = cudaLaunchCooperativeKernel(set_flag, 132, 256, arguments);
    cudaStreamEndCapture(0, &graph);
    cudaError_t earlier = cudaGetLastError();
    cudaLaunchCooperativeKernel(set_flag, 9999, 256, arguments);
    return !small && !earlier && cudaGetLastError() == cudaErrorCooperativeLaunchTooLarge;
}

static bool a_tagged_node_keeps_its_kernel(int *flag) {
    void *arguments[] = {&flag};
    cudaGraphNodeParams params = {cudaGraphNodeTypeKernel};
    params.kernel = {(void *)set_flag, dim3(2, 3), dim3(32), 0, arguments, nullptr};
    cudaGraph_t graph;
    cudaGraphNode_t node;
    cudaKernelNodeParams found;
    return !cudaGraphCreate(&graph, 0) &&
           !cudaGraphAddNode(&node, graph, nullptr, nullptr, 0, &params) &&
           !cudaGraphKernelNodeGetParams(node, &found) && found.func == (void *)set_flag &&
           found.gridDim.y == 3;
}

int main() {
    int *flag, seen = -1;
    cudaDeviceProp properties;
    cudaGetDeviceProperties(&properties, 0);
    cudaMalloc(&flag, sizeof *flag);
    set_flag<<<1, 1>>>(flag);
    cudaMemcpy(&seen, flag, sizeof seen, cudaMemcpyDeviceToHost);
    cudaFuncSetCacheConfig(set_flag, cudaFuncCachePreferL1);
    if (!only_a_small_grid_cooperates(flag) || !a_tagged_node_keeps_its_kernel(flag)) {
        return 1;
    }
    printf("%s %d %s\n", properties.name, seen, cudaGetErrorName(cudaGetLastError()));
}
