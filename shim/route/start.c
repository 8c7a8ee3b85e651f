#include "policy/program.h"
#include "shim/base/process.h"
#include "shim/formats/hashes.h"
#include "shim/observe/files.h"
#include "shim/observe/record.h"
#include "shim/observe/trace.h"
#include "shim/route/lifecycle.h"

static enum digest_role read_role(void) {
    const char *value = secure_getenv(DIGEST_ROLE_VARIABLE);
    return value == NULL                   ? DIGEST_NONE
           : strcmp(value, "plain") == 0   ? DIGEST_PLAIN
           : strcmp(value, "shimmed") == 0 ? DIGEST_SHIMMED
                                           : DIGEST_NONE;
}

static void become_inert(void) {
    process_inert = true;
    process_started = false;
}

static void drop_other_programs_rules(void) {
    struct policy_program program;
    size_t written = process.policy.rule_count;
    policy_program_find(&program);
    policy_narrow_to(&process.policy, &program);
    log_message(LOG_INFO, "%zu of %zu rules are for this program, whose names are %s%s%s",
                process.policy.rule_count, written, program.command,
                program.script[0] != '\0' ? " and " : "", program.script);
}

static void start(void) {
    if (pthread_atfork(NULL, NULL, become_inert) != 0) {
        process_disable("there is no memory for", "a fork handler");
    }
    live_switch_open();
    counts_open();
    record_open();
    process_show_cause_in(record->process.disabled, sizeof record->process.disabled);

    char message[POLICY_MESSAGE_SIZE];
    if (!policy_resolve(&process.policy, NULL, message)) {
        process_disable_quietly(message, "");
        log_message(LOG_ERROR, "%s; every call passes through unchanged", message);
    } else if (process.policy.path != NULL) {
        log_message(LOG_INFO, "policy %s", process.policy.path);
    } else {
        log_message(LOG_INFO, "no policy file: acting where it pays");
    }
    if (policy_tests_program(&process.policy)) {
        drop_other_programs_rules();
    }
    RECORD_TEXT(record->process.policy, process.policy.path != NULL ? process.policy.path : "");
    process.role = read_role();
    if (process.role == DIGEST_PLAIN) {
        process.disabled = true;
    }
    process.reroutes_eagerly = policy_moves_eager_gemms(&process.policy, POLICY_ACTION_REROUTE);
    process.tries_eager_lanes = policy_moves_eager_gemms(&process.policy, POLICY_ACTION_AUTO);
    process_started = true;
}

void process_start(void) {
    static pthread_once_t start_once = PTHREAD_ONCE_INIT;
    pthread_once(&start_once, start);
    TRACE(trace_attach_profiler()); /* outside the once, since it may dlopen */
}
