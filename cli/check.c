/* sidestream check: validates a policy, and prints it as it was understood. */
#include <stdio.h>
#include <stdlib.h>

#include "cli/command.h"
#include "policy/settings.h"

static int check(const struct arguments *arguments) {
    struct policy policy;
    char message[POLICY_MESSAGE_SIZE];
    if (!policy_load(&policy, arguments->operands[0], message)) {
        fprintf(stderr, "%s\n", message);
        return EXIT_TROUBLE;
    }
    policy_write(&policy, POLICY_STYLE_PLAIN, stdout);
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
