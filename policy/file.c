/* The life of a policy: its defaults, reading its file, and freeing it. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "policy/parse.h"
#include "policy/rule.h"

void policy_init(struct policy *policy) {
    *policy = (struct policy){
        .version = 1,
        .lanes = POLICY_MAX_LANES,
        .workspace_budget = UINT64_C(512) << 20,
        .prefetch_max_bytes = POLICY_BYTES_AUTO,
    };
}

void policy_free(struct policy *policy) {
    for (size_t i = 0; i < policy->rule_count; i++) {
        free(policy->rules[i].name);
    }
    free(policy->rules);
    policy_init(policy);
}

static bool cannot_read(struct policy_mistake *mistake, const char *reason) {
    phrase_append(&mistake->cause, "cannot read the policy: %s", reason);
    return false;
}

static bool read_and_parse(struct policy *policy, int file, struct policy_mistake *mistake) {
    /* One byte past the limit is enough to tell that a file is too large. */
    size_t capacity = (size_t)POLICY_MAX_FILE_BYTES + 1;
    char *text = malloc(capacity);
    if (!text) {
        return cannot_read(mistake, "out of memory");
    }
    size_t length = 0;
    ssize_t count = 0;
    do {
        count = read(file, text + length, capacity - length);
        length += count > 0 ? (size_t)count : 0;
    } while (length < capacity && (count > 0 || (count < 0 && errno == EINTR)));
    bool loaded = count < 0 ? cannot_read(mistake, strerror(errno))
                            : policy_parse(policy, (struct span){text, text + length}, mistake);
    free(text);
    return loaded;
}

static bool load(struct policy *policy, const char *path, struct policy_mistake *mistake) {
    struct stat status;
    if (stat(path, &status) != 0) {
        return cannot_read(mistake, strerror(errno));
    }
    if (S_ISDIR(status.st_mode)) {
        return cannot_read(mistake, "it is a directory");
    }
    /* A pipe could block the program, and would be empty for the second process that read it. */
    if (!S_ISREG(status.st_mode) && strcmp(path, "/dev/null") != 0) {
        return cannot_read(mistake, "it is not a regular file");
    }
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (file < 0) {
        return cannot_read(mistake, strerror(errno));
    }
    bool loaded = read_and_parse(policy, file, mistake);
    close(file);
    return loaded;
}

static void describe(const char *path, const struct policy_mistake *mistake,
                     char message[POLICY_MESSAGE_SIZE]) {
    /* A long path loses its start, so that the line and the cause always fit. */
    const size_t path_room = POLICY_MESSAGE_SIZE - PHRASE_SIZE - sizeof "...:4294967295: ";
    size_t skipped = strlen(path) > path_room ? strlen(path) - path_room : 0;
    snprintf(message, POLICY_MESSAGE_SIZE, "%s%s:%" PRIu32 ": %s", skipped ? "..." : "",
             path + skipped, mistake->line, mistake->cause.text);
    /* The cause quotes the file, whose bytes must not steer a terminal. */
    for (char *byte = message; *byte; byte++) {
        if ((unsigned char)*byte < ' ' && *byte != '\t') {
            *byte = '?';
        }
    }
}

bool policy_load(struct policy *policy, const char *path, char message[POLICY_MESSAGE_SIZE]) {
    int saved_errno = errno;
    struct policy_mistake mistake = {0};
    policy_init(policy);
    message[0] = '\0';
    bool loaded = load(policy, path, &mistake);
    if (!loaded) {
        policy_free(policy);
        describe(path, &mistake, message);
    }
    errno = saved_errno;
    return loaded;
}
