/* The second door: dlsym and dlvsym, and dlerror so that they leave no trace. */
#include "shim/intercept/binding.h"
#include "shim/intercept/bypass.h"
#include "shim/intercept/door.h"
#include "shim/intercept/imports.h"
#include "shim/intercept/loads.h"
#include "shim/intercept/relink.h"
#include "shim/process/process.h"
#include "shim/real/early.h"
#include "shim/real/loader.h"

#include <errno.h>
#include <string.h>

static void *wrap_found(void *found, void *handle, const char *name, const void *caller) {
    const struct library *library = library_at(found);
    if (library == NULL && loader_is_interposed_after(LOADER_DLSYM)) {
        /* It may have put its own function in place of CUDA's. */
        void *original = loader_find_as(caller, handle, name);
        library = original != NULL ? library_at(original) : NULL;
    }
    if (library != NULL && library->family == FAMILY_DRIVER) {
        bypass_saw_driver_look_up();
    }
    libraries_pin();
    return library != NULL ? binding_pointer(entry_find(name), name, found, library) : found;
}

/* Before glibc 2.36, RTLD_NEXT finds a hidden version too, and so stops at the shim's export. */
static void *find_past_export(const char *name, const void *caller) {
    void *real = loader_find_after_shim(name, NULL);
    /* The message of a failure names whoever asked, so the last failure should be the caller's. */
    if (real == NULL && loader_find_as(caller, RTLD_DEFAULT, name) != NULL) {
        loader_find_after_shim(name, NULL);
    }
    return real;
}

static struct door_result find_cuda(void *next, void *handle, const char *name, const char *version,
                                    const void *caller) {
    /* Such a child has nothing to wrap, and may have inherited the loader's list locked. */
    if (process_inert && version == NULL) {
        return (struct door_result){.forward = next};
    }
    void *found = NULL;
    if (!loader_call_as(caller, next, handle, name, version, &found)) {
        bypass_note("the shim cannot follow a look-up of", name);
        imports_audit_if_pending();
        return (struct door_result){.forward = next};
    }
    int errno_before = errno;
    if (found != NULL && version == NULL && handle == RTLD_NEXT && !binding_owns_pointer(found) &&
        object_is_shim(found)) {
        found = find_past_export(name, caller);
    }
    if (found != NULL && version != NULL && object_is_shim(found)) {
        /* dlvsym does see our exports, and must not offer one that no library stands behind. */
        void *real = loader_find_after_shim(name, version);
        if (real != NULL || library_defining(name, library_major_in(version)) == NULL) {
            found = real;
        }
    }
    if (found != NULL) {
        if (process_switched_on() && !binding_owns_pointer(found)) {
            found = wrap_found(found, handle, name, caller);
        }
        loader_clear_error();
    }
    errno = errno_before;
    return (struct door_result){.answer = found};
}

/* This is how a program gets into a plug-in that it has just loaded. */
static void before_entering_object(const char *name) {
    int errno_before = errno;
    loads_settle();
    if (strcmp(name, "dlopen") == 0 || strcmp(name, "dlmopen") == 0) {
        loads_lose_sight(); /* the answer may be libc's own */
    }
    if (!process_inert) {
        relink_new_objects();
    }
    imports_audit_if_pending();
    errno = errno_before;
}

EARLY static struct door_result look_up(void *next, void *handle, const char *name,
                                        const char *version, const void *caller) {
    if (name == NULL) {
        return (struct door_result){.forward = next};
    }
    if (handle != RTLD_DEFAULT && handle != RTLD_NEXT) {
        before_entering_object(name);
    } else {
        imports_audit_if_pending();
    }
    return name_looks_like_cuda(name) ? find_cuda(next, handle, name, version, caller)
                                      : (struct door_result){.forward = next};
}

EARLY struct door_result door_dlsym(void *handle, const char *name, const void *unused,
                                    const void *caller) {
    (void)unused;
    return look_up(loader_next(LOADER_DLSYM), handle, name, NULL, caller);
}

EARLY struct door_result door_dlvsym(void *handle, const char *name, const char *version,
                                     const void *caller) {
    return look_up(loader_next(LOADER_DLVSYM), handle, name, version, caller);
}

struct door_result door_dlerror(void) {
    loads_settle();
    return (struct door_result){.answer = loader_read_error()};
}
