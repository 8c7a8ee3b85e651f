/* Which of `sidestream diff`'s runs this process is part of, if any. Atomic, so no lock. */
#ifndef SIDESTREAM_DIGEST_ROLE_H
#define SIDESTREAM_DIGEST_ROLE_H

#include "shim/digest/record.h"

#include <stdlib.h>
#include <string.h>

enum digest_role {
    DIGEST_UNREAD,
    DIGEST_NONE,
    DIGEST_PLAIN,   /* the shim hashes, and changes nothing else */
    DIGEST_SHIMMED, /* it hashes, and acts without asking the guard */
};

static inline enum digest_role digest_role(void) {
    static _Atomic enum digest_role role;
    if (role == DIGEST_UNREAD) {
        const char *value = secure_getenv(DIGEST_ROLE_VARIABLE);
        role = value == NULL                   ? DIGEST_NONE
               : strcmp(value, "plain") == 0   ? DIGEST_PLAIN
               : strcmp(value, "shimmed") == 0 ? DIGEST_SHIMMED
                                               : DIGEST_NONE;
    }
    return role;
}

static inline bool digest_bypasses_guard(void) {
    return digest_role() == DIGEST_SHIMMED;
}

#endif
