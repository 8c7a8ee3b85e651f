/* Finds CUDA functions that the program links but the table lacks. The shim cannot wrap those,
 * so it stops rerouting. No lock: two threads may at worst do the same audit. */
#ifndef SIDESTREAM_INTERCEPT_IMPORTS_H
#define SIDESTREAM_INTERCEPT_IMPORTS_H

/* Cheap unless an object has been loaded since the last audit. */
void imports_audit(void);

/* For use outside a visit. Does nothing, and calls nothing, while no lane is pending. */
void imports_audit_if_pending(void);

#endif
