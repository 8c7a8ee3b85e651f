/* A context's one stock of cuBLAS handles, workspaces and windows, which twins, lanes and hints
 * draw on, and the budget that it keeps to. Nothing here waits for the device, unless it says so.
 * The stock's lock guards it, and a handle's own lock guards that handle's state. */
#pragma once

#include "shim/base/extents.h"
#include "shim/base/locks.h"
#include "shim/describe/gemm.h"

struct context;

/* Private memory that stands in for part of a bank. */
struct window {
    struct extent stands_for;
    CUdeviceptr address;
};

/* An address stays the same modulo this, since a kernel may sum in another order at another
 * alignment. */
enum {
    WINDOW_ALIGNMENT = 512
};

/* A handle, whose scratch is its default pool, or a workspace, which may be a block of windows. */
struct item {
    const struct library *library; /* NULL for a workspace */
    cublasHandle_t handle;
    CUdeviceptr address;
    uint64_t bytes;      /* of device memory */
    uint32_t holders;    /* with none it is spare, and the device has finished with it */
    uint32_t claimants;  /* those that use its scratch */
    uint64_t claim;      /* what they all use it for */
    bool is_reserved;    /* a handle for a hint's lane, or a block that is only to be freed */
    atomic_bool is_lent; /* to the program, for good */
    atomic_bool is_gone; /* a handle that was destroyed while it had holders */
    atomic_bool is_kept; /* the program's own graph may name it */
    uint64_t serial;     /* of a lent handle */
    struct lock lock;
    int32_t settings[SETTING_COUNT];
    ARRAY(struct window) windows;
    struct item *next;
};

/* An event that marks the end of some work, for all who need to know of it. */
struct fence {
    CUevent event;
    _Atomic uint32_t users;
};

/* In the current context. NULL if there can be none. Only a sole user may record it again. */
struct fence *fence_new(void);
/* NULL is no fence. */
void fence_release(const struct context *context, struct fence *fence);

/* What one twin, lane or loan has taken. NULL stands for nothing. */
struct holding;

struct stock {
    struct lock lock;
    struct item *items;
    struct holding *returning; /* put back, but perhaps still in use; the oldest first */
    _Atomic uint64_t spent;
    atomic_bool is_short; /* until the next safe point, so that not every GEMM asks again */
};

/* Those who make the same claim share a scratch, and so must never use it at once. */
struct need {
    const struct library *library; /* NULL for no handle */
    struct scratch scratch;        /* the program's */
    uint64_t claim;
};

/* What one GEMM uses in place of the program's handle and workspace. Either may be NULL. */
struct stand_in {
    struct item *handle, *workspace;
};

/* The context must be current. False if the stock cannot meet the need. */
bool stock_provide(struct context *context, struct holding **holding, const struct need *need,
                   struct stand_in *stand_in);
/* The same for windows, whose ends must be aligned. It gives an address for each. */
bool stock_provide_windows(struct context *context, struct holding **holding,
                           const extent_set *wanted, CUdeviceptr *addresses);
/* The largest new workspace that could be had. */
uint64_t stock_room(struct context *context);
/* Whether that need is met for someone already. */
bool stock_has_provided(struct context *context, const struct need *need);
/* A handle for the program itself to use. NULL if none is spare. */
struct item *stock_lend_handle(struct context *context, struct holding **holding,
                               const struct library *library);
/* Others may have it all once the fence has passed, or with no fence at once. */
void stock_put_back(struct context *context, struct holding **holding, struct fence *fence);
/* The same after the work that the stream has now. False if that cannot be marked. */
bool stock_put_back_after(struct context *context, struct holding **holding, CUstream stream);

/* Takes over a block of the program's, to free it where that waits for the device. */
bool stock_adopt(struct context *context, struct extent block);

/* For an executable graph. The context must be current. */
bool stock_book(struct context *context, uint64_t bytes);
void stock_refund(struct context *context, uint64_t bytes);
/* On the current device, beyond the reserve that stays free for the program. */
uint64_t device_room(void);

/* The bytes that the shim would give back, and that it knows to be taken. */
uint64_t stock_reclaimable(struct context *context);
bool stock_has_spare(struct context *context);
/* False while something that was put back is still in use. */
bool stock_collect(struct context *context);

/* These three block, and the context must be current. */
/* False if there is no room for another, among those of the library that may take `most_bytes`. */
bool stock_make_handle(struct context *context, const struct library *library, uint64_t most_bytes);
/* With NULL, all that are spare. With a library, of which the program has no handle left, also
 * those that twins hold: a graph that outlives the program's handle outlives ours. False if none.
 */
bool stock_destroy_handles(struct context *context, const struct library *library);
/* With a stream, which must be idle, it waits for no other. False if none was spare. */
bool stock_free_spare_workspaces(struct context *context, CUstream stream);

/* Those that are not lent. */
uint32_t stock_count_handles(struct context *context, const struct library *library);
/* Returns how many are reserved now, up to `count`. */
uint32_t stock_reserve_handles(struct context *context, const struct library *library,
                               uint32_t count);

/* Makes no CUDA call. */
void stock_forget(struct context *context);

/* Makes a GEMM with one of the shim's handles and workspaces, so that it gives the same bits. */

/* `settings` are the handle's own, and are kept true even if it fails. */
bool mirror_handle(cublasHandle_t handle, int32_t settings[SETTING_COUNT],
                   const struct handle_state *original, CUstream stream,
                   const struct scratch *scratch);

/* `original` is NULL for Lt, and `scratch` is the program's, which stays unless the stand-in has
 * one. False if the call has not been made, or has failed for the stand-in's sake. */
bool stand_in_issue(struct stand_in stand_in, const struct handle_state *original,
                    struct scratch scratch, const struct gemm_call *call, CUstream stream,
                    cublasStatus_t *status);
