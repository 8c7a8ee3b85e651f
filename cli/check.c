/* sidestream check: validates a policy, and prints it as it was understood. */
#include <stdio.h>
#include <stdlib.h>

#include "cli/command.h"
#include "policy/rule.h"
#include "policy/values.h"

static void print_keys(enum policy_section section, const void *owner) {
    for (size_t i = 0; i < POLICY_OPTION_COUNT; i++) {
        const struct policy_option *option = &policy_options[i];
        if (option->section == section) {
            struct phrase value = policy_value_format(option, owner);
            if (value.text[0]) {
                printf("%s = %s\n", option->key, value.text);
            }
        }
    }
}

static void print_policy(const struct policy *policy) {
    print_keys(POLICY_SECTION_TOP, policy);
    for (enum policy_section section = POLICY_SECTION_POOL; section < POLICY_SECTION_RULE;
         section++) {
        printf("\n[%s]\n", policy_section_names[section]);
        print_keys(section, policy);
    }
    for (size_t i = 0; i < policy->rule_count; i++) {
        const struct policy_rule *rule = &policy->rules[i];
        printf("\n[rule%s%s]\n", rule->name[0] ? " " : "", rule->name);
        print_keys(POLICY_SECTION_RULE, rule);
    }
}

static int check(const struct arguments *arguments) {
    struct policy policy;
    char message[POLICY_MESSAGE_SIZE];
    if (!policy_load(&policy, arguments->operands[0], message)) {
        fprintf(stderr, "%s\n", message);
        return EXIT_TROUBLE;
    }
    print_policy(&policy);
    policy_free(&policy);
    return EXIT_SUCCESS;
}

static struct command check_command = {
    .name = "check",
    .rank = 60,
    .summary = "validate a policy file, and print it as understood",
    .synopsis = "FILE",
    .details = "Prints the policy as the shim understands it, with the defaults filled in.\n",
    .exit_status = "0 if it is valid, or 2 with `file:line: cause` on standard error.\n",
    .operand = "file",
    .main = check,
};
REGISTER_COMMAND(check_command)
