/* What the policy tests share: cmocka, and loading a policy from text. */
#ifndef SIDESTREAM_TESTS_POLICY_SUPPORT_H
#define SIDESTREAM_TESTS_POLICY_SUPPORT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "policy/settings.h"

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

/* policy_load on a temporary file. The file's name is taken off the front of the message. */
bool load_bytes(struct policy *policy, const char *bytes, size_t length,
                char message[POLICY_MESSAGE_SIZE]);

/* Fails the test unless the text is a valid policy. */
struct policy load_valid(const char *text);

/* What policy_write gives. The caller frees it. */
char *written(const struct policy *policy, enum policy_style style);

#endif
