/* The limits that `ulimit` sets, and how to tell the user that one stands in the way. */
#ifndef SIDESTREAM_CLI_ULIMITS_H
#define SIDESTREAM_CLI_ULIMITS_H

#include <stdint.h>

/* In bytes; UINT64_MAX for none. It holds for memory files too. */
uint64_t ulimit_file_size(void);

/* To follow strerror: such as "; see ulimit -n", or "" if no limit gives that error. */
const char *ulimit_advice(int error);

/* The limit in force that ends a process in this way, or a shell that ran one; else NULL. */
const char *ulimit_behind_ending(int wait_status);

#endif
