#include "tests/benchmarks/cpu_device.h"

#include <sys/mman.h>
#include <ucontext.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <list>
#include <map>
#include <mutex>

uint3 threadIdx, blockIdx, blockDim, gridDim;

namespace {

constexpr unsigned warp_size = 32, most_threads = 1024;
constexpr size_t page_bytes = 4096, alignment = 16;

enum class State {
    ready,
    at_shuffle,
    at_barrier,
    finished
};

// A ucontext starts a thread. The compiler's own jumps switch, since they take no system call;
// `noipa` keeps their callers from trusting any register that a call may change.
using Place = void *[5];

struct Thread {
    ucontext_t context;
    Place place;
    State state;
    uint64_t offered, published;
    alignas(16) char stack[1 << 16];
};

struct Launch {
    unsigned blocks, threads;
    std::function<void()> thread;
};

struct Allocation {
    char *pages;
    size_t bytes;
};

Thread threads[most_threads];
Place scheduler;
const Launch *running;
std::mutex allocations_lock;
std::map<const char *, Allocation> allocations; // by the program's address
uint64_t prefetched_bytes;

void insist(bool condition, const char *complaint) {
    if (!condition) {
        fprintf(stderr, "cpu device: %s\n", complaint);
        abort();
    }
}

__attribute__((noipa)) void jump_to(Place place) {
    __builtin_longjmp(place, 1);
}

__attribute__((noipa)) void pause_as(State state) {
    Thread &self = threads[threadIdx.x];
    self.state = state;
    if (__builtin_setjmp(self.place) == 0) {
        jump_to(scheduler);
    }
}

__attribute__((noipa)) void resume(Thread &thread) {
    if (__builtin_setjmp(scheduler) == 0) {
        if (thread.place[0] == nullptr && thread.place[1] == nullptr) {
            setcontext(&thread.context);
        }
        jump_to(thread.place);
    }
}

void thread_main() {
    for (;;) {
        running->thread();
        pause_as(State::finished);
    }
}

bool all_are(State state, unsigned first, unsigned count) {
    for (unsigned i = first; i < first + count; i++) {
        if (threads[i].state != state) {
            return false;
        }
    }
    return true;
}

void release(unsigned first, unsigned count) {
    for (unsigned i = first; i < first + count; i++) {
        threads[i].published = threads[i].offered;
        threads[i].state = State::ready;
    }
}

// A warp gets as far as it can before the next one starts, so a missing barrier shows.
void run_warp(unsigned first, bool backwards) {
    for (;; release(first, warp_size)) {
        for (unsigned lane = 0; lane < warp_size; lane++) {
            threadIdx.x = first + (backwards ? warp_size - 1 - lane : lane);
            resume(threads[threadIdx.x]);
        }
        if (!all_are(State::at_shuffle, first, warp_size)) {
            return;
        }
    }
}

void run_block(bool backwards) {
    const unsigned count = blockDim.x;
    do {
        for (unsigned first = 0; first < count; first += warp_size) {
            run_warp(backwards ? count - warp_size - first : first, backwards);
        }
    } while (all_are(State::at_barrier, 0, count));
    insist(all_are(State::finished, 0, count), "only some threads reached a barrier or a shuffle");
}

void run_launch(void *launch) {
    static bool backwards;
    running = static_cast<const Launch *>(launch);
    gridDim = {running->blocks, 1, 1};
    blockDim = {running->threads, 1, 1};
    for (blockIdx.x = 0; blockIdx.x < gridDim.x; blockIdx.x++) {
        run_block(backwards = !backwards);
    }
}

void create(Thread &thread) {
    getcontext(&thread.context);
    thread.context.uc_stack = {thread.stack, 0, sizeof thread.stack};
    makecontext(&thread.context, thread_main, 0);
}

__attribute__((constructor)) void create_threads() {
    for (Thread &thread : threads) {
        create(thread);
    }
}

__attribute__((destructor)) void report() {
    fprintf(stderr, "prefetched %zu bytes\n", prefetched_bytes);
}

} // namespace

void queue_on_cpu(cudaStream_t stream, size_t blocks, int count, std::function<void()> thread) {
    static std::list<Launch> launches; // a graph may run any of them again
    insist(blocks > 0 && count > 0 && count <= int{most_threads} && count % warp_size == 0,
           "a launch has a bad shape");
    launches.push_back({static_cast<unsigned>(blocks), static_cast<unsigned>(count), thread});
    CHECK(cudaLaunchHostFunc(stream, run_launch, &launches.back()));
}

void wait_for_block() {
    pause_as(State::at_barrier);
}

uint64_t exchange_in_warp(uint64_t value, int lane_mask) {
    threads[threadIdx.x].offered = value;
    pause_as(State::at_shuffle);
    return threads[threadIdx.x ^ lane_mask].published;
}

void prefetch_to_l2(const char *start, uint32_t bytes) {
    std::lock_guard<std::mutex> held(allocations_lock);
    auto found = allocations.upper_bound(start);
    insist(found-- != allocations.begin() && start + bytes <= found->first + found->second.bytes,
           "a prefetch leaves its allocation");
    insist(bytes > 0 && (reinterpret_cast<uintptr_t>(start) | bytes) % alignment == 0,
           "a prefetch is empty or misaligned");
    prefetched_bytes += bytes;
}

static size_t rounded(size_t bytes, size_t unit) {
    return (bytes + unit - 1) / unit * unit;
}

// Device memory is managed, so that the CPU can reach it. It starts as NaN, and an overrun faults.
extern "C" cudaError_t __wrap_cudaMalloc(void **address, size_t bytes) {
    const size_t usable = rounded(bytes, page_bytes);
    char *pages = nullptr;
    CHECK(cudaMallocManaged(&pages, usable + page_bytes));
    memset(pages, 0xff, usable);
    insist(mprotect(pages + usable, page_bytes, PROT_NONE) == 0, "cannot make a guard page");
    char *start = pages + usable - rounded(bytes, alignment);
    std::lock_guard<std::mutex> held(allocations_lock);
    allocations[start] = {pages, bytes};
    *address = start;
    return cudaSuccess;
}

extern "C" cudaError_t __real_cudaFree(void *address);

extern "C" cudaError_t __wrap_cudaFree(void *address) {
    cudaDeviceSynchronize();
    std::lock_guard<std::mutex> held(allocations_lock);
    auto gone = allocations.extract(static_cast<char *>(address));
    return __real_cudaFree(gone ? gone.mapped().pages : address);
}
