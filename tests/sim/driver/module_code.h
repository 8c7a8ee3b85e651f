/* The code in a module's image, and each kernel's parameter table in it. Guarded by the driver
 * lock. */
#ifndef SIM_MODULE_CODE_H
#define SIM_MODULE_CODE_H

#include "driver/parameters.h"

/* The module's own copy, unpacked. Either part may be missing. */
struct module_code {
    char *cubin;
    char *ptx;
};

/* `image` is PTX, a cubin, a fat binary or the runtime's wrapper of one. Else there is no code. */
struct module_code module_code_read(const void *image);
void module_code_free(struct module_code *code);

/* NULL if the kernel is not found, or its parameters are too large. */
struct parameters *module_code_parameters(const struct module_code *code, const char *kernel);

#endif
