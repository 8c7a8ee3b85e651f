#include "shim/intercept/exports.h"

#include "shim/real/loader.h"

#include <cublas_api.h>
#include <cuda.h>
#include <dlfcn.h>
#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>

struct caller_binding {
    uintptr_t begin, end; /* the calling object */
    const struct binding *binding;
    const struct caller_binding *next;
};

static const uint32_t major_of_version[EXPORT_VERSIONS] = {ANY_MAJOR, 12, 13};

/* Reached through a weak reference, when no CUDA library is loaded. */
static CUresult missing_cuda_function(void) {
    return CUDA_ERROR_NOT_FOUND; /* the runtime's cudaErrorSymbolNotFound has the same value */
}

static cublasStatus_t missing_cublas_function(void) {
    return CUBLAS_STATUS_NOT_INITIALIZED;
}

/* Without a version, dlsym may have found another release than the caller linked. */
static void *unless_other_major(void *function, uint32_t major) {
    const struct library *library = function != NULL ? library_at(function) : NULL;
    return library != NULL && major != ANY_MAJOR && library->major != major ? NULL : function;
}

/* Serves one call when there is no room for another binding. */
static _Thread_local struct binding unwrapped;

static const struct binding *bind(const struct entry_point *entry, void *target,
                                  const struct library *library) {
    const struct binding *binding = binding_make(entry, &entry_names[entry->name], target, library);
    if (binding != NULL) {
        return binding;
    }
    unwrapped = (struct binding){.dispatch = dispatch_direct, .target = target};
    return &unwrapped;
}

/* CUDA's libraries are pinned. Any other object may be unloaded. */
static bool may_remember(const struct binding *binding) {
    return binding->library != NULL;
}

static const struct binding *find_in_global_scope(const struct entry_point *entry, uint32_t major) {
    const char *name = &entry_names[entry->name];
    void *target = unless_other_major(loader_find_after_shim(name, NULL), major);
    if (target == NULL) {
        return NULL;
    }
    const struct library *library = library_at(target);
    /* Another interposer stands between us and the library. */
    return bind(entry, target, library != NULL ? library : library_defining(name, major));
}

static const struct binding *find_for_caller(const struct entry_point *entry, uint32_t major,
                                             const void *caller) {
    const char *name = &entry_names[entry->name];
    void *target = unless_other_major(loader_find_as(caller, RTLD_DEFAULT, name), major);
    /* A non-PIE program that takes the function's address offers its own jump back to us. */
    if (target != NULL && !object_is_program(target)) {
        return bind(entry, target, library_at(target));
    }
    /* The caller made a tail call, or another release shadows its own. */
    const struct library *library = library_defining(name, major);
    return library != NULL ? bind(entry, object_find(&library->object, name), library) : NULL;
}

static void remember_caller(struct export_slot *slot, const void *caller,
                            const struct binding *binding) {
    struct object object;
    struct caller_binding *known = object_at(caller, &object) ? malloc(sizeof *known) : NULL;
    if (known == NULL) {
        return;
    }
    *known = (struct caller_binding){object.begin, object.end, binding, slot->by_caller};
    while (!atomic_compare_exchange_weak(&slot->by_caller, &known->next, known)) {
    }
}

static const struct binding *resolve_and_remember(struct export_slot *slot, const void *caller) {
    static const struct binding missing_cuda = {.dispatch = dispatch_direct,
                                                .target = (void *)missing_cuda_function};
    static const struct binding missing_cublas = {.dispatch = dispatch_direct,
                                                  .target = (void *)missing_cublas_function};
    size_t index = (size_t)(slot - &export_slots[0][0]);
    const struct entry_point *entry = &entry_points[index / EXPORT_VERSIONS];
    uint32_t major = major_of_version[index % EXPORT_VERSIONS];

    const struct binding *binding = find_in_global_scope(entry, major);
    if (binding != NULL) {
        if (may_remember(binding)) {
            slot->for_everyone = binding;
        }
        return binding;
    }
    binding = find_for_caller(entry, major, caller);
    if (binding == NULL) {
        bool cublas = entry->family == FAMILY_CUBLAS || entry->family == FAMILY_CUBLASLT;
        return cublas ? &missing_cublas : &missing_cuda;
    }
    if (may_remember(binding)) {
        remember_caller(slot, caller, binding);
    }
    return binding;
}

void export_resolve(struct call *call, struct export_slot *slot) {
    uintptr_t caller = (uintptr_t)call->return_address;
    for (const struct caller_binding *known = slot->by_caller; known != NULL; known = known->next) {
        if (caller >= known->begin && caller < known->end) {
            call->binding = known->binding;
            return;
        }
    }
    int errno_before = errno;
    char *error = loader_take_error();
    call->binding = resolve_and_remember(slot, call->return_address);
    loader_restore_error(error);
    errno = errno_before;
}
