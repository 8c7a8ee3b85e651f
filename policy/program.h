/* The names that a process answers to in a rule's `program` test. */
#ifndef SIDESTREAM_POLICY_PROGRAM_H
#define SIDESTREAM_POLICY_PROGRAM_H

#include <limits.h>

#include "policy/policy.h"

struct policy_program {
    char command[NAME_MAX + 1]; /* the first word of its command line, without the folder */
    char script[NAME_MAX + 1];  /* what Python runs: a file's name or a module's; or empty */
    bool is_worker;             /* multiprocessing started it, so its script is its parent's */
};

/* `line` holds the words, each ended by a NUL, as /proc/PID/cmdline does. */
void policy_program_parse(struct policy_program *program, const char *line, size_t length);

/* Of this process, with errno untouched. */
void policy_program_find(struct policy_program *program);

bool policy_tests_program(const struct policy *policy);

/* Drops the rules that are for other programs. policy_match does not look at `program` itself. */
void policy_narrow_to(struct policy *policy, const struct policy_program *program);

#endif
