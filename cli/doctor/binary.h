/* Looks into a program's or a library's file. It may hold anything. */
#ifndef SIDESTREAM_CLI_DOCTOR_BINARY_H
#define SIDESTREAM_CLI_DOCTOR_BINARY_H

#include <limits.h>
#include <stdbool.h>

#include "cli/running/pattern.h"

/* As the shell would find it. */
bool binary_find_program(const char *name, char path[PATH_MAX]);

/* Empty if it cannot be read. It needs text_unmap. */
struct text binary_map(const char *path);

bool binary_is_elf(struct text file);

/* Whether it is for the processor and word size that the shim is for. */
bool binary_is_native(struct text file);

/* The loader that it asks for. NULL if it is static. */
const char *binary_loader(struct text file);

/* The first symbol that it exports and `matches` accepts, or NULL. */
const char *binary_find_export(struct text file, bool (*matches)(const char *name));

bool binary_holds_cublas(struct text file);

#endif
