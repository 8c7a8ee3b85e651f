#include "policy/settings.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "policy/nearest.h"
#include "policy/parse.h"
#include "policy/values.h"

static void copy_words(char words[POLICY_WORDS_SIZE], struct phrase phrase) {
    snprintf(words, POLICY_WORDS_SIZE, "%.*s", POLICY_WORDS_SIZE - 1, phrase.text);
}

bool policy_setting(const struct policy *policy, size_t index, struct policy_setting *setting) {
    if (index >= POLICY_SETTING_COUNT) {
        return false;
    }
    const struct policy_option *option = &policy_options[POLICY_FIRST_SETTING + index];
    *setting = (struct policy_setting){
        .section = policy_section_names[option->section],
        .key = option->key,
        .help = option->help,
        .default_value = option->default_value,
        .origin = "default",
    };
    copy_words(setting->value, policy_value_format(option, policy));
    copy_words(setting->allowed, policy_value_allowed(option));
    copy_words(setting->variable, policy_option_variable(option));
    if (policy->origins[index] == POLICY_FROM_VARIABLE) {
        setting->source = POLICY_SOURCE_VARIABLE;
        memcpy(setting->origin, setting->variable, sizeof setting->variable);
    } else if (policy->origins[index] != 0) {
        setting->source = POLICY_SOURCE_FILE;
        setting->line = policy->origins[index];
        policy_place(policy->path, setting->line, setting->origin);
    }
    return true;
}

bool policy_set(struct policy *policy, const char *section, const char *key, const char *value,
                char message[POLICY_MESSAGE_SIZE]) {
    struct phrase cause = {"there is no such setting"};
    for (size_t i = 0; i < POLICY_SETTING_COUNT; i++) {
        const struct policy_option *option = &policy_options[POLICY_FIRST_SETTING + i];
        if (strcmp(section, policy_section_names[option->section]) == 0 &&
            strcmp(key, option->key) == 0) {
            cause.text[0] = '\0';
            if (policy_value_parse(option, span_of(value), policy, &cause)) {
                return true;
            }
        }
    }
    snprintf(message, POLICY_MESSAGE_SIZE, "[%.64s] %.64s = %.190s: %s", section, key, value,
             cause.text);
    return false;
}

/* What follows the prefix of a section, as SIDESTREAM_POOL_. False for any other variable. */
static bool find_key(struct span name, struct span *key) {
    if (strncmp(name.start, POLICY_VARIABLE_PREFIX, strlen(POLICY_VARIABLE_PREFIX)) != 0) {
        return false;
    }
    *key = (struct span){name.start + strlen(POLICY_VARIABLE_PREFIX), name.end};
    struct span section = span_take_until(key, "_");
    bool is_section = false;
    for (enum policy_section own = POLICY_SECTION_POOL; own < POLICY_SECTION_RULE; own++) {
        is_section |= span_equals(section, policy_section_names[own]);
    }
    return is_section && span_take_prefix(key, "_");
}

static bool override(struct policy *policy, struct span name, struct span key, struct span value,
                     struct phrase *cause) {
    struct nearest nearest = nearest_to(key);
    const struct policy_option *meant = NULL;
    for (size_t i = 0; i < POLICY_SETTING_COUNT; i++) {
        const struct policy_option *option = &policy_options[POLICY_FIRST_SETTING + i];
        if (span_equals(name, policy_option_variable(option).text)) {
            policy->origins[i] = POLICY_FROM_VARIABLE;
            return policy_value_parse(option, value, policy, cause);
        }
        nearest_offer(&nearest, option->key);
        meant = nearest.word == option->key ? option : meant;
    }
    phrase_append(cause, "there is no such setting");
    if (meant) {
        struct phrase variable = policy_option_variable(meant);
        nearest_suggest(&(struct nearest){.word = variable.text}, cause);
    }
    return false;
}

bool policy_override(struct policy *policy, char message[POLICY_MESSAGE_SIZE]) {
    /* As with secure_getenv, a privileged program takes no orders from its caller. */
    if (getauxval(AT_SECURE) != 0) {
        return true;
    }
    for (char **entry = environ; entry && *entry; entry++) {
        struct span value = span_of(*entry);
        struct span name = span_take_until(&value, "=");
        struct span key;
        struct phrase cause = {""};
        if (find_key(name, &key) && span_take_prefix(&value, "=") && !span_is_empty(value) &&
            !override(policy, name, key, value, &cause)) {
            snprintf(message, POLICY_MESSAGE_SIZE, "%.256s: %s", *entry, cause.text);
            text_make_printable(message);
            return false;
        }
    }
    return true;
}
