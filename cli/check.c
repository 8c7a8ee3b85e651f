/* sidestream check: validates a policy, and prints it as it was understood. */
#include <stdio.h>
#include <stdlib.h>

#include "cli/command.h"
#include "cli/json.h"
#include "cli/policy_json.h"
#include "cli/terminal.h"
#include "policy/parse.h"
#include "policy/settings.h"
#include "policy/values.h"
#include "policy/warnings.h"

static void list_key(const struct policy_option *option) {
    printf("  %s: %s", option->key, policy_value_allowed(option).text);
    if (option->default_value) {
        printf(" (default %s)", option->default_value);
    }
    printf("\n      %s\n", option->help);
    if (policy_option_is_setting(option)) {
        printf("      %s\n", policy_option_variable(option).text);
    }
}

static void list_keys(void) {
    for (size_t i = 0; i < POLICY_OPTION_COUNT; i++) {
        const struct policy_option *option = &policy_options[i];
        if (option->section == POLICY_SECTION_TOP) {
            puts("above the first section");
        } else if (option->is_test != option[-1].is_test) {
            printf("\n[rule NAME] %s\n", option->is_test ? "tests" : "sets");
        } else if (option->section != option[-1].section) {
            printf("\n[%s]\n", policy_section_names[option->section]);
        }
        list_key(option);
    }
}

static void print_warning(void *path, uint32_t line, const char *text) {
    char place[POLICY_MESSAGE_SIZE];
    policy_place(path, line, place);
    fprintf(stderr, "%s: ", place);
    print_coloured(stderr, COLOUR_WARNING, "warning:");
    fprintf(stderr, " %s\n", text);
}

static int check_file(const char *path, bool as_json) {
    struct policy policy;
    struct policy_mistake mistake;
    if (!policy_read(&policy, path, &mistake)) {
        char message[POLICY_MESSAGE_SIZE];
        policy_explain(path, &mistake, message);
        fprintf(stderr, "%s\n", message);
        if (as_json) {
            json_print(policy_mistake_to_json(path, &mistake));
        }
        return EXIT_TROUBLE;
    }
    bool printed = true;
    if (as_json) {
        printed = json_print(policy_to_json(&policy));
    } else {
        policy_write(&policy, POLICY_STYLE_PLAIN, stdout);
        fflush(stdout); /* the warnings come last, where they are seen */
        policy_find_warnings(&policy, print_warning, policy.path);
    }
    policy_free(&policy);
    return printed ? EXIT_SUCCESS : EXIT_TROUBLE;
}

static int check(const struct arguments *arguments) {
    const char *path = arguments->operands[0];
    bool as_json = option_given(arguments, "--json");
    if (option_given(arguments, "--keys") == (path != NULL)) {
        refuse_usage(arguments, path ? "--keys takes no file" : "no file was given");
        return EXIT_TROUBLE;
    }
    if (path) {
        return check_file(path, as_json);
    }
    if (as_json) {
        return json_print(policy_keys_to_json()) ? EXIT_SUCCESS : EXIT_TROUBLE;
    }
    list_keys();
    return EXIT_SUCCESS;
}

static struct command check_command = {
    .name = "check",
    .rank = 60,
    .summary = "validate a policy file, and print it as understood",
    .synopsis = "[--json] FILE | --keys",
    .details = "Prints the policy as the shim understands it, with the defaults filled in, and\n"
               "warns of each rule that can never match. The environment's overrides are not\n"
               "applied: `sidestream doctor` shows the settings in force.\n",
    .exit_status = "0 if it is valid, or 2 with `file:line: cause` on standard error.\n",
    .options =
        (const struct command_option[]){
            JSON_OPTION,
            {.name = "--keys", .help = "list every key, with its values, default and variable"},
            {0}},
    .main = check,
};
REGISTER_COMMAND(check_command)
