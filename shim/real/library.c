#include "shim/real/library.h"

#include "shim/real/loader.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

static const struct library *_Atomic libraries;

static enum family family_of(const struct object *object) {
    static const char *const stems[FAMILY_NONE] = {
        [FAMILY_DRIVER] = "libcuda",
        [FAMILY_RUNTIME] = "libcudart",
        [FAMILY_CUBLAS] = "libcublas",
        [FAMILY_CUBLASLT] = "libcublasLt",
    };
    const char *soname = object_soname(object);
    /* Wheels rename their copies, as in libcudart-d0da41ae.so.12. */
    size_t length = strcspn(soname, ".-");
    enum family family = FAMILY_DRIVER;
    while (family < FAMILY_NONE &&
           (strlen(stems[family]) != length || strncmp(stems[family], soname, length) != 0)) {
        family++;
    }
    return family;
}

uint32_t library_major_in(const char *soname) {
    const char *suffix = strstr(soname, ".so.");
    return suffix != NULL ? (uint32_t)strtoul(suffix + strlen(".so."), NULL, 10) : ANY_MAJOR;
}

bool library_is_cuda(const struct object *object) {
    return family_of(object) != FAMILY_NONE;
}

bool library_is_known(const struct library *library) {
    return library->family == FAMILY_DRIVER || library->major == 12 || library->major == 13;
}

static const struct library *seen_library_at(uintptr_t address) {
    const struct library *library = libraries;
    while (library != NULL && (address < library->object.begin || address >= library->object.end)) {
        library = library->next;
    }
    return library;
}

static const struct library *add_library(const struct object *object) {
    struct library *library = calloc(1, sizeof *library);
    if (library == NULL) {
        return NULL;
    }
    char *error = loader_take_error();
    dlopen(object->path, RTLD_LAZY | RTLD_NOLOAD);
    loader_restore_error(error);

    library->object = *object;
    library->family = family_of(object);
    library->major = library_major_in(object_soname(object));
    blas_api_load(&library->blas, object);
    /* Handles are matched to libraries by pointer, so a race must not leave two. */
    library->next = libraries;
    do {
        const struct library *rival = seen_library_at(object->begin);
        if (rival != NULL) {
            free(library);
            return rival;
        }
    } while (!atomic_compare_exchange_weak(&libraries, &library->next, library));
    return library;
}

const struct library *library_at(const void *address) {
    const struct library *library = seen_library_at((uintptr_t)address);
    struct object object;
    if (library == NULL && object_at(address, &object) && library_is_cuda(&object)) {
        library = add_library(&object);
    }
    return library;
}

bool library_is_cublas_address(const void *address) {
    const struct library *library = seen_library_at((uintptr_t)address);
    return library != NULL && library->family == FAMILY_CUBLAS;
}

struct wanted {
    const char *name;
    uint32_t major;
    void *function;
};

static bool provides(const struct object *object, void *data) {
    struct wanted *wanted = data;
    if (library_is_cuda(object) &&
        (wanted->major == ANY_MAJOR || wanted->major == library_major_in(object_soname(object)))) {
        wanted->function = object_find(object, wanted->name);
    }
    return wanted->function != NULL;
}

const struct library *library_defining(const char *name, uint32_t major) {
    struct wanted wanted = {name, major, NULL};
    return objects_search(provides, &wanted) ? library_at(wanted.function) : NULL;
}

bool library_any_defines(const char *name) {
    return objects_search(provides, &(struct wanted){name, ANY_MAJOR, NULL});
}
