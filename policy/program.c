#include "policy/program.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "policy/rule.h"
#include "policy/text.h"

enum {
    LINE_BYTES = 4096,
    MOST_ANCESTORS = 8
};

static struct span take_word(struct span *line) {
    const char *end = memchr(line->start, '\0', span_length(*line));
    struct span word = {line->start, end ? end : line->end};
    line->start = end ? end + 1 : line->end;
    return word;
}

static void keep_name(char name[NAME_MAX + 1], struct span path) {
    while (span_take_suffix(&path, "/")) {
    }
    const char *slash = memrchr(path.start, '/', span_length(path));
    path.start = slash ? slash + 1 : path.start;
    snprintf(name, NAME_MAX + 1, SPAN_FORMAT, SPAN_ARGUMENTS(path));
}

/* `line` is what follows the interpreter. Of its short options, only these four take a value. */
static void find_script(struct policy_program *program, struct span line) {
    while (!span_is_empty(line)) {
        struct span word = take_word(&line);
        if (span_equals(word, "--")) {
            keep_name(program->script, take_word(&line));
            return;
        }
        if (span_take_prefix(&word, "--")) {
            if (span_equals(word, "check-hash-based-pycs")) {
                take_word(&line);
            }
            continue;
        }
        if (!span_take_prefix(&word, "-")) {
            keep_name(program->script, word);
            return;
        }
        if (span_is_empty(word)) {
            return; /* the script is standard input */
        }
        span_take_until(&word, "cmWX");
        if (span_is_empty(word)) {
            continue;
        }
        char option = *word.start++;
        struct span value = span_is_empty(word) ? take_word(&line) : word;
        if (option == 'm') {
            keep_name(program->script, value);
            return;
        }
        if (option == 'c') {
            program->is_worker = span_take_prefix(&value, "from multiprocessing.") ||
                                 span_take_prefix(&value, "import sys; from multiprocessing.");
            return;
        }
    }
}

void policy_program_parse(struct policy_program *program, const char *line, size_t length) {
    *program = (struct policy_program){0};
    struct span rest = {line, line + length};
    keep_name(program->command, take_word(&rest));
    if (span_matches(span_of(program->command), span_of("python*"))) {
        find_script(program, rest);
    }
}

/* Leaves a string in `bytes`, which is empty if the file cannot be read. */
static size_t read_about(long process, const char *file, char bytes[LINE_BYTES]) {
    char path[64];
    if (process == 0) {
        snprintf(path, sizeof path, "/proc/self/%s", file);
    } else {
        snprintf(path, sizeof path, "/proc/%ld/%s", process, file);
    }
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t count = descriptor >= 0 ? read(descriptor, bytes, LINE_BYTES - 1) : 0;
    if (descriptor >= 0) {
        close(descriptor);
    }
    size_t length = count > 0 ? (size_t)count : 0;
    bytes[length] = '\0';
    return length;
}

/* 0 stands for this process, and as an answer for none. */
static long parent_of(long process, char bytes[LINE_BYTES]) {
    static const char label[] = "\nPPid:";
    read_about(process, "status", bytes);
    const char *field = strstr(bytes, label);
    return field ? strtol(field + strlen(label), NULL, 10) : 0;
}

void policy_program_find(struct policy_program *program) {
    int saved_errno = errno;
    char bytes[LINE_BYTES];
    long process = 0;
    size_t length = read_about(process, "cmdline", bytes);
    if (length > 0) {
        policy_program_parse(program, bytes, length);
    } else {
        policy_program_parse(program, program_invocation_name, strlen(program_invocation_name));
    }
    struct policy_program ancestor = *program;
    for (int i = 0; i < MOST_ANCESTORS && ancestor.is_worker; i++) {
        process = parent_of(process, bytes);
        policy_program_parse(&ancestor, bytes, process ? read_about(process, "cmdline", bytes) : 0);
    }
    memcpy(program->script, ancestor.script, sizeof program->script);
    errno = saved_errno;
}

bool policy_tests_program(const struct policy *policy) {
    for (size_t i = 0; i < policy->rule_count; i++) {
        if (policy->rules[i].programs) {
            return true;
        }
    }
    return false;
}

static bool is_for(const struct policy_rule *rule, const struct policy_program *program) {
    struct span script = span_of(program->script);
    struct span stem = script;
    span_take_suffix(&stem, ".py");
    return policy_rule_names(rule, span_of(program->command)) ||
           (!span_is_empty(script) &&
            (policy_rule_names(rule, script) || policy_rule_names(rule, stem)));
}

bool policy_rule_names(const struct policy_rule *rule, struct span name) {
    if (!rule->programs) {
        return true;
    }
    struct span patterns = span_of(rule->programs);
    while (!span_is_empty(patterns)) {
        if (span_matches(name, span_take_until(&patterns, ","))) {
            return true;
        }
        span_take_prefix(&patterns, ", ");
    }
    return false;
}

void policy_narrow_to(struct policy *policy, const struct policy_program *program) {
    size_t kept = 0;
    for (size_t i = 0; i < policy->rule_count; i++) {
        if (is_for(&policy->rules[i], program)) {
            policy->rules[kept++] = policy->rules[i];
        } else {
            policy_rule_free(&policy->rules[i]);
        }
    }
    policy->rule_count = kept;
}
