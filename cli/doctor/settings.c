#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#include "cli/doctor/checks.h"
#include "cli/report/fields.h"
#include "policy/settings.h"
#include "policy/warnings.h"

static bool starts_with(const char *text, const char *start) {
    return strncmp(text, start, strlen(start)) == 0;
}

static bool matters(const char *variable) {
    static const char *const starts[] = {"SIDESTREAM",
                                         "LD_PRELOAD=",
                                         "CUDA_VISIBLE_DEVICES=",
                                         "CUDA_DEVICE_MAX_CONNECTIONS=",
                                         "CUDA_LAUNCH_BLOCKING=",
                                         "PYTORCH_CUDA_ALLOC_CONF=",
                                         "PYTORCH_ALLOC_CONF="};
    bool found = false;
    for (size_t i = 0; i < sizeof starts / sizeof *starts; i++) {
        found |= starts_with(variable, starts[i]);
    }
    return found && !starts_with(variable, "SIDESTREAM_SIM") &&
           !starts_with(variable, "SIDESTREAM_BUILD_DIR=");
}

static json_t *check_variables(json_t *findings) {
    const char *value = getenv("SIDESTREAM");
    if (value && value[0] && strcasecmp(value, "on") != 0) {
        find(findings, LEVEL_PROBLEM, "switched_off", "Unset SIDESTREAM, or set it to on.",
             "SIDESTREAM=%s passes every call through.", value);
    }
    value = getenv("CUDA_LAUNCH_BLOCKING");
    if (value && strcmp(value, "1") == 0) {
        find(findings, LEVEL_NOTE, "launch_blocking", "Unset it.",
             "With CUDA_LAUNCH_BLOCKING=1, no two eager calls can overlap.");
    }
    json_t *variables = json_array();
    for (char **variable = environ; *variable; variable++) {
        if (matters(*variable)) {
            json_array_append_new(variables, clean_text(*variable));
        }
    }
    return variables;
}

static void note_warning(void *findings, uint32_t line, const char *text) {
    find(findings, LEVEL_NOTE, "policy_warning", "Mend or remove the rule.",
         "Line %u of the policy: %s", line, text);
}

static const char *chosen_by(const char *path) {
    const char *variable = getenv("SIDESTREAM_POLICY");
    return path ? "--policy" : variable && variable[0] ? "SIDESTREAM_POLICY" : "a default place";
}

static json_t *list_settings(const struct policy *policy) {
    json_t *settings = json_array();
    struct policy_setting setting;
    for (size_t i = 0; policy_setting(policy, i, &setting); i++) {
        json_array_append_new(settings, json_pack("{ss ss ss so}", "section", setting.section,
                                                  "key", setting.key, "value", setting.value,
                                                  "origin", clean_text(setting.origin)));
    }
    return settings;
}

json_t *check_settings(json_t *findings, const char *path) {
    json_t *variables = check_variables(findings);
    struct policy policy;
    char message[POLICY_MESSAGE_SIZE];
    bool is_valid = policy_resolve(&policy, path, message);
    if (!is_valid) {
        find(findings, LEVEL_PROBLEM, "bad_policy",
             "Mend it: `sidestream check --keys` lists the keys and their values.",
             "The shim would pass every call through: %s", message);
    } else if (policy.path) {
        find(findings, LEVEL_OK, "policy", NULL, "Policy %s, from %s, with %zu rule%s.",
             policy.path, chosen_by(path), policy.rule_count, policy.rule_count == 1 ? "" : "s");
        policy_find_warnings(&policy, note_warning, findings);
    } else {
        find(findings, LEVEL_OK, "policy", NULL,
             "No policy file, so the shim acts where it pays. It looks at SIDESTREAM_POLICY, then "
             "for sidestream/policy.ini in your config folder and in /etc.");
    }
    json_t *facts =
        json_pack("{sb so so so}", "valid", is_valid, "policy", clean_text(policy.path), "values",
                  is_valid ? list_settings(&policy) : json_array(), "variables", variables);
    policy_free(&policy);
    return facts;
}
