/* What `sidestream check --json` prints. Each gives a new reference, or NULL for want of memory. */
#ifndef SIDESTREAM_CLI_POLICY_JSON_H
#define SIDESTREAM_CLI_POLICY_JSON_H

#include <jansson.h>

#include "policy/parse.h"

json_t *policy_to_json(const struct policy *policy);
json_t *policy_mistake_to_json(const char *path, const struct policy_mistake *mistake);
json_t *policy_keys_to_json(void);

#endif
