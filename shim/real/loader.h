/* The real dlsym, dlvsym and dlerror, which the shim's own exports hide. No lock: every thread
 * finds the same functions. */
#ifndef SIDESTREAM_REAL_LOADER_H
#define SIDESTREAM_REAL_LOADER_H

#include <stdbool.h>

/* What the program would have called: libc's, or those of an interposer loaded after the shim.
 * They call no library function, and so work before any constructor has run. */
void *loader_next_dlsym(void);
void *loader_next_dlvsym(void);
bool loader_has_other_interposer(void);

/* Calls a dlsym or dlvsym as if from `caller`: RTLD_NEXT and RTLD_DEFAULT depend on that. */
void *loader_call_as(const void *caller, void *function, void *handle, const char *name,
                     const char *version);

/* libc's answer to `caller`. */
void *loader_find_as(const void *caller, void *handle, const char *name);

/* libc's answer from the global scope, past the shim. `version` may be NULL. */
void *loader_find_after_shim(const char *name, const char *version);

/* Any loader call overwrites the message that the program has yet to read. Take it before such
 * calls and restore it after them. */
char *loader_take_error(void);
void loader_restore_error(char *message);

void loader_clear_error(void);

/* dlerror, as the program would have seen it. */
char *loader_read_error(void);

#endif
