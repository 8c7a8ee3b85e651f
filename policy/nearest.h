/* Finds the valid word that a wrong one was probably meant to be. */
#ifndef SIDESTREAM_POLICY_NEAREST_H
#define SIDESTREAM_POLICY_NEAREST_H

#include "policy/text.h"

struct nearest {
    struct span typed;
    const char *word; /* NULL while nothing offered is near enough */
    size_t distance;
};

struct nearest nearest_to(struct span typed);

/* Of words that are equally near, the first one wins. */
void nearest_offer(struct nearest *nearest, const char *word);

/* Appends "; did you mean 'word'?", or nothing if it returns false. */
bool nearest_suggest(const struct nearest *nearest, struct phrase *cause);

#endif
