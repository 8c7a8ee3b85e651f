#include "cli/tune/choice.h"

#include <stdlib.h>
#include <string.h>

#include "cli/command.h"
#include "policy/rule.h"

/* A rule that names both modes matches as one that names none, and also asks for eager GEMMs. */
static const uint64_t both_modes = 1U << POLICY_MODE_EAGER | 1U << POLICY_MODE_GRAPH;

const struct knob knobs[KNOB_COUNT] = {
    {"rule", "mode", {{"eager, graph"}}},
    {"pool", "lanes", {{"2", "4", "8", "16"}, {"1", "3", "6", "12"}}},
    {"prefetch",
     "max_bytes",
     {{"auto", "4MiB", "8MiB", "32MiB"}, {"1MiB", "2MiB", "12MiB", "16MiB", "24MiB"}}},
    {"rule", "action", {{"auto", "reroute", "inline"}}},
    {"rule", "prefetch", {{"auto", "on", "off"}}},
    {"pool",
     "branch_max_bytes",
     {{"auto", "32MiB", "512MiB"}, {"8MiB", "16MiB", "64MiB", "256MiB"}}},
    {"prefetch", "part", {{"rows", "slices"}}},
    {"prefetch", "kernel_ns", {{"1000", "2000", "4000"}, {"500", "3000", "8000"}}},
    {"prefetch", "blocks", {{"4", "16", "64"}, {"1", "2", "8", "32", "128"}}},
    {"prefetch", "min_gap", {{"1", "2", "4"}, {"3", "6", "8"}}},
    {"prefetch", "kernels", {{"auto", "on", "off"}}},
    {"graph", "kernels", {{"auto", "on", "off"}}},
    {"graph", "rename", {{"auto", "on", "off"}}},
    {"prefetch", "threads", {{"32", "128", "512"}, {"64", "256", "1024"}}},
    /* The guard searches these itself. They take its winner's values. */
    {"graph", "branches", {{NULL}}},
    {"prefetch", "short_gap", {{NULL}}},
    {"prefetch", "long_gap", {{NULL}}},
    {"prefetch", "attention_gap", {{NULL}}},
    {"prefetch", "collective_gap", {{NULL}}},
    {"prefetch", "pace", {{NULL}}},
    {"prefetch", "hint", {{NULL}}},
};

bool knob_moves_eager_gemms(const struct knob *knob, const char *value) {
    return strcmp(knob->key, "mode") == 0 || strcmp(value, "reroute") == 0;
}

bool choice_load_start(struct policy *start, const char *path) {
    char message[POLICY_MESSAGE_SIZE];
    if (!policy_resolve(start, path, message)) {
        return complain("%s", message);
    }
    if (start->tests_device) {
        complain("%s has a rule that names a device, and a tuned policy must serve every rank. "
                 "Start from a copy without it",
                 start->path);
        policy_free(start);
        return false;
    }
    struct policy_setting setting;
    for (size_t i = 0; policy_setting(start, i, &setting); i++) {
        unsetenv(setting.variable);
    }
    return true;
}

static bool is_in_rule(const struct knob *knob) {
    return strcmp(knob->section, "rule") == 0;
}

static const char *value_in_rule(const struct choice *choice, const char *key) {
    for (size_t i = 0; i < KNOB_COUNT; i++) {
        if (is_in_rule(&knobs[i]) && strcmp(knobs[i].key, key) == 0) {
            return choice->values[i];
        }
    }
    return NULL;
}

/* Its one rule has no test, and the chosen match. */
static bool load_general_rule(struct policy *general, const struct choice *choice,
                              char message[POLICY_MESSAGE_SIZE]) {
    const char *action = value_in_rule(choice, "action");
    const char *prefetch = value_in_rule(choice, "prefetch");
    char text[128];
    snprintf(text, sizeof text, "[rule tuned]\naction = %s\nprefetch = %s\n",
             action ? action : "auto", prefetch ? prefetch : "auto");
    return policy_load_text(general, "tune", text, strlen(text), message);
}

static bool matches_every_gemm(struct policy_rule rule, const struct policy_rule *general) {
    rule.modes = rule.modes == both_modes ? POLICY_SET_ANY : rule.modes;
    return memcmp(&rule, general, offsetof(struct policy_rule, match)) == 0;
}

static void ask_for_eager_gemms(struct policy *policy) {
    for (struct policy_rule *rule = policy->rules; rule < policy->rules + policy->rule_count;
         rule++) {
        if (rule->modes == POLICY_SET_ANY && rule->match.action == POLICY_ACTION_AUTO) {
            rule->modes = both_modes;
        }
    }
}

/* If the policy has a rule with no test, one after it would never match. There is room for it. */
static void apply_general_rule(struct policy *policy, const struct choice *choice,
                               const struct policy_rule *general) {
    for (size_t i = 0; i < policy->rule_count; i++) {
        struct rule_match *match = &policy->rules[i].match;
        if (matches_every_gemm(policy->rules[i], general)) {
            if (value_in_rule(choice, "action")) {
                match->action = general->match.action;
            }
            if (value_in_rule(choice, "prefetch")) {
                match->prefetch = general->match.prefetch;
            }
            return;
        }
    }
    if (general->match.action != POLICY_ACTION_AUTO ||
        general->match.prefetch != POLICY_SWITCH_AUTO || value_in_rule(choice, "mode")) {
        policy->rules[policy->rule_count++] = *general;
    }
}

static bool apply_settings(struct policy *policy, const struct choice *choice,
                           char message[POLICY_MESSAGE_SIZE]) {
    for (size_t i = 0; i < KNOB_COUNT; i++) {
        if (choice->values[i] && !is_in_rule(&knobs[i]) &&
            !policy_set(policy, knobs[i].section, knobs[i].key, choice->values[i], message)) {
            return false;
        }
    }
    return true;
}

static char *write_to_memory(const struct policy *policy, enum policy_style style) {
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    if (out) {
        policy_write(policy, style, out);
        if (fclose(out) == 0) {
            return text;
        }
    }
    free(text);
    return NULL;
}

char *choice_text(const struct choice *choice, const struct policy *start,
                  enum policy_style style) {
    char message[POLICY_MESSAGE_SIZE] = "out of memory";
    char *text = NULL;
    struct policy general;
    struct policy chosen = *start; /* it borrows the strings */
    chosen.rules = calloc(start->rule_count + 1, sizeof *chosen.rules);
    if (chosen.rules && apply_settings(&chosen, choice, message) &&
        load_general_rule(&general, choice, message)) {
        for (size_t i = 0; i < start->rule_count; i++) {
            chosen.rules[i] = start->rules[i];
        }
        apply_general_rule(&chosen, choice, &general.rules[0]);
        if (value_in_rule(choice, "mode")) {
            ask_for_eager_gemms(&chosen);
        }
        text = write_to_memory(&chosen, style);
        policy_free(&general);
    }
    free(chosen.rules);
    if (!text) {
        complain("cannot make a policy to try: %s", message[0] ? message : "out of memory");
    }
    return text;
}
