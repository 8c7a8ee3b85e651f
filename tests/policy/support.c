#include "tests/policy/support.h"

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

bool load_bytes(struct policy *policy, const char *bytes, size_t length,
                char message[POLICY_MESSAGE_SIZE]) {
    int file = memfd_create("policy", 0);
    assert_int_equal(write(file, bytes, length), length);
    char path[64];
    size_t path_length = (size_t)snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    bool loaded = policy_load(policy, path, message);
    close(file);
    if (!loaded) {
        assert_memory_equal(message, path, path_length);
        memmove(message, message + path_length, strlen(message + path_length) + 1);
    }
    return loaded;
}

struct policy load_valid(const char *text) {
    struct policy policy;
    char message[POLICY_MESSAGE_SIZE];
    if (!load_bytes(&policy, text, strlen(text), message)) {
        fail_msg("%s\nwas refused%s", text, message);
    }
    return policy;
}

char *written(const struct policy *policy, enum policy_style style) {
    char *text = NULL;
    size_t length = 0;
    FILE *file = open_memstream(&text, &length);
    assert_non_null(file);
    policy_write(policy, style, file);
    assert_int_equal(fclose(file), 0);
    return text;
}
