/* The [pool], [prefetch] and [graph] settings one by one, for commands that list or vary them. */
#ifndef SIDESTREAM_POLICY_SETTINGS_H
#define SIDESTREAM_POLICY_SETTINGS_H

#include <stdio.h>

#include "policy/policy.h"

enum policy_source {
    POLICY_SOURCE_DEFAULT,
    POLICY_SOURCE_FILE,
    POLICY_SOURCE_VARIABLE,
};

enum {
    POLICY_WORDS_SIZE = 64
};

struct policy_setting {
    const char *section, *key;
    const char *help;
    const char *default_value;
    char value[POLICY_WORDS_SIZE];
    char allowed[POLICY_WORDS_SIZE]; /* such as "1 to 16" */
    char variable[POLICY_WORDS_SIZE];
    enum policy_source source;
    uint32_t line;                    /* for POLICY_SOURCE_FILE */
    char origin[POLICY_MESSAGE_SIZE]; /* "default", "file:line", or the variable's name */
};

/* False once `index` is past the last setting. */
bool policy_setting(const struct policy *policy, size_t index, struct policy_setting *setting);

/* As the line `key = value` would in that section. On failure nothing changes. */
bool policy_set(struct policy *policy, const char *section, const char *key, const char *value,
                char message[POLICY_MESSAGE_SIZE]);

enum policy_style {
    POLICY_STYLE_PLAIN,     /* every setting */
    POLICY_STYLE_COMMENTED, /* each under its help, and commented out if it has its default */
};

/* As a file that loads to the same policy. */
void policy_write(const struct policy *policy, enum policy_style style, FILE *file);

#endif
