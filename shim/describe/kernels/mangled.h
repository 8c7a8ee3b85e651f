/* Reads a C++ kernel's name, as the Itanium ABI mangles it, up to its parameter list. Pure. */
#pragma once

#include "shim/base/basics.h"

enum term_kind {
    TERM_OTHER, /* a pointer, a function's type, an operator or a template's parameter */
    TERM_NAME,
    TERM_BUILTIN, /* its text is the ABI's letter */
    TERM_LITERAL,
    TERM_LAMBDA, /* its arguments are its parameters, and its value counts from 1 in its scope */
};

/* A name or a type, without const and references. */
struct term {
    enum term_kind kind;
    uint32_t length;
    const char *text;
    int64_t value;
    const struct term *scope; /* a namespace, class, function or lambda; or NULL */
    const struct term *const *arguments;
    uint32_t argument_count;
};

enum {
    MOST_TERMS = 384
};

/* The terms of one name, which point into its text. */
struct mangled {
    const struct term
        *last_name; /* of the kernel or its scope, even if the rest is not understood */
    struct term terms[MOST_TERMS];
    const struct term *lists[MOST_TERMS], *substitutions[MOST_TERMS];
    uint32_t term_count, list_length, substitution_count, depth;
    const char *at;
};

/* NULL if the name is not mangled, is too long, or has a construct that is not needed here. */
const struct term *mangled_read(struct mangled *mangled, const char *name);

/* A missing argument reads as a TERM_OTHER, so that patterns need no tests for NULL. */
const struct term *term_argument(const struct term *term, uint32_t index);
bool term_is(const struct term *term, const char *name);
/* Whether its outermost scope has that name. */
bool term_is_within(const struct term *term, const char *name);
/* The nearest scope of a lambda that has a name: a function, or the class of a call operator. */
const struct term *term_enclosing(const struct term *lambda);
/* Of an argument that is a literal, or else `otherwise`. */
int64_t term_number(const struct term *term, uint32_t index, int64_t otherwise);
