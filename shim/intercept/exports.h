/* The first door: finds the function that a caller of an exported symbol would have reached. */
#ifndef SIDESTREAM_INTERCEPT_EXPORTS_H
#define SIDESTREAM_INTERCEPT_EXPORTS_H

#include "shim/intercept/binding.h"

/* Sets the call's binding. Called from assembly. */
void export_resolve(struct call *call, struct export_slot *slot);

#endif
