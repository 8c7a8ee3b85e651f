/* Reads and writes the value of one option. `owner` is the policy or the rule that holds it. */
#ifndef SIDESTREAM_POLICY_VALUES_H
#define SIDESTREAM_POLICY_VALUES_H

#include "policy/options.h"
#include "policy/text.h"

/* Gives every key of the section its default. */
void policy_values_init(enum policy_section section, void *owner);

/* On failure, appends the reason to `cause`. */
bool policy_value_parse(const struct policy_option *option, struct span text, void *owner,
                        struct phrase *cause);

/* The usual spelling, which parses to the same value. Empty for a test that matches anything. */
struct phrase policy_value_format(const struct policy_option *option, const void *owner);

/* What may be written, such as "1 to 16". */
struct phrase policy_value_allowed(const struct policy_option *option);

#endif
