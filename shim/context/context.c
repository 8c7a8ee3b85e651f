#include "shim/context/context.h"
#include "shim/base/process.h"
#include "shim/context/home.h"
#include "shim/describe/errata.h"
#include "shim/observe/record.h"
#include "shim/real/driver.h"

struct context *_Atomic all_contexts;

static struct shared_lock table_lock = NEW_SHARED_LOCK(RANK_CONTEXT_TABLE);
static struct context *by_cuda;

struct context *context_find(CUcontext cuda) {
    static _Thread_local struct context *last;
    if (last == NULL || last->cuda != cuda || cuda == NULL) {
        HOLD_SHARED(&table_lock);
        last = TABLE_FIND(by_cuda, cuda);
    }
    return last;
}

static struct device_facts read_facts(CUdevice device) {
    uint64_t kilohertz = driver_attribute(device, CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE);
    uint64_t bus_bits = driver_attribute(device, CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH);
    return (struct device_facts){
        .l2_bytes = driver_attribute(device, CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE),
        .bytes_per_microsecond = 2 * kilohertz * bus_bits / 8 / 1000, /* two transfers a clock */
        .multiprocessors =
            (uint32_t)driver_attribute(device, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
        .cycles_per_microsecond =
            (uint32_t)driver_attribute(device, CU_DEVICE_ATTRIBUTE_CLOCK_RATE) / 1000,
    };
}

static void end_own_parts(struct owned *owned) {
    struct context *context = owned->context;
    lanes_put_back(context, first_lanes(LANE_COUNT), NULL);
    homes_forget_context(context);
    prefetch_streams_forget(context);
    stock_forget(context);
    context->idle_stream = context->private_capture_stream = NULL;
    context->prefetch_kernel = NULL;
    context->tried_prefetch_kernel = false;
}

static void give_up_own_parts(struct owned *owned, enum sacrifice sacrifice,
                              const struct timespec *deadline) {
    (void)sacrifice;
    lanes_put_back(owned->context, first_lanes(LANE_COUNT), deadline);
}

static struct context *find_spare(void) {
    struct context *context = all_contexts;
    while (context != NULL && context->cuda != NULL) {
        context = context->next;
    }
    if (context != NULL || (context = malloc(sizeof *context)) == NULL) {
        return context;
    }
    *context = (struct context){
        .owned_lock = NEW_LOCK(RANK_OWNED),
        .own_parts = {end_own_parts, give_up_own_parts, .context = context},
        .homes_lock = NEW_LOCK(RANK_HOME_TABLE),
        .stock.lock = NEW_LOCK(RANK_STOCK),
        .safe_point_lock = NEW_LOCK(RANK_SAFE_POINT),
        .private_capture_lock = NEW_LOCK(RANK_PRIVATE_CAPTURE),
        .whole_device = NEW_SHARED_LOCK(RANK_WHOLE_DEVICE),
        .prefetches = NEW_SHARED_LOCK(RANK_PREFETCHES),
        .next = all_contexts,
    };
    for (uint32_t i = 0; i < PREFETCH_STREAMS; i++) {
        context->prefetch_streams[i].lock = (struct lock)NEW_LOCK(RANK_PREFETCH_STREAM);
    }
    /* It stays in the list, and is the last to end. */
    DL_PREPEND(context->owned, &context->own_parts);
    all_contexts = context;
    return context;
}

static struct context *add(CUcontext cuda) {
    CUdevice device = driver_current_device();
    struct context *context = device != ANY_DEVICE ? find_spare() : NULL;
    if (context == NULL) {
        return NULL;
    }
    context->key = cuda;
    context->device = device;
    context->costs = cost_model_of(read_facts(device), &process.policy);
    context->errata = errata_of_device(device);
    context->is_going = false;
    record_device(device);
    if (!TABLE_ADD(by_cuda, key, context)) {
        return NULL;
    }
    /* Last, since a thread that remembers this context takes no lock. */
    context->cuda = cuda;
    return context;
}

struct context *context_current(void) {
    CUcontext cuda = driver_current_context();
    struct context *context = context_find(cuda);
    if (context == NULL && cuda != NULL) {
        HOLD_ALONE(&table_lock);
        context = TABLE_FIND(by_cuda, cuda);
        context = context != NULL ? context : add(cuda);
    }
    return context;
}

static void end_listed(struct owned *owned) {
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): the list holds this item */
    DL_DELETE(owned->context->owned, owned);
    owned->prev = owned->next = NULL;
    owned->end(owned);
}

void context_forget(struct context *context) {
    HOLD(&context->owned_lock);
    context->is_going = true;
    while (context->owned != &context->own_parts) {
        end_listed(context->owned);
    }
    end_own_parts(&context->own_parts);
    HOLD_ALONE(&table_lock);
    HASH_DEL(by_cuda, context);
    context->cuda = NULL;
}

void context_own(struct context *context, struct owned *owned) {
    HOLD(&context->owned_lock);
    owned->context = context;
    DL_PREPEND(context->owned, owned);
}

void context_disown(struct owned *owned) {
    if (owned->context != NULL) {
        HOLD(&owned->context->owned_lock);
        if (owned->prev != NULL) {
            end_listed(owned);
        }
    }
}

void context_give_up(struct context *context, enum sacrifice sacrifice,
                     const struct timespec *deadline) {
    HOLD(&context->owned_lock);
    for (struct owned *owned = context->owned; owned != NULL; owned = owned->next) {
        if (owned->give_up != NULL) {
            owned->give_up(owned, sacrifice, deadline);
        }
    }
}

void context_destroy_event(const struct context *context, CUevent event) {
    if (event != NULL && !context->is_going) {
        driver.cuEventDestroy_v2(event);
    }
}

CUstream context_idle_stream(struct context *context) {
    HOLD(&context->homes_lock);
    return driver_provide_stream(&context->idle_stream) ? context->idle_stream : NULL;
}

struct shared_lock *context_enter_whole_device(struct context *context) {
    return context != NULL ? shared_lock_take(&context->whole_device, false) : NULL;
}
