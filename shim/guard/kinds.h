/* Graphs that are alike share the result of their search, which outlasts them. The module's lock
 * guards the table and each kind's list of guards; launches use only the atomics. */
#pragma once

#include "shim/base/table.h"
#include "shim/observe/plan_summary.h"
#include "shim/plan/search.h"

struct guard;

struct kind {
    uint64_t key;
    uint64_t family; /* the same for kinds whose winners may suit each other */
    struct kind_name name;
    _Atomic uint64_t launches; /* of all its graphs: the clock that searches go by */
    _Atomic uint64_t next_search;
    _Atomic uint32_t searches, results;
    _Atomic uint16_t winner[VARIANT_OPTIONS]; /* any mixture of two is a variant too */
    bool has_gained;
    struct guard *guards;
    struct kind *prev, *next; /* among those with no guard */
    UT_hash_handle hh;
};

/* Sets the guard's kind, unless memory is short. */
void kind_join(struct guard *guard);
void kind_leave(struct guard *guard);

struct variant kind_winner(const struct kind *kind);
/* Of the kind that is nearest in size and traffic, among those that have gained. */
bool kind_find_neighbours_winner(const struct kind *kind, struct variant *winner);
/* Calls each guard's `on_result`. */
void kind_announce_result(struct kind *kind, const struct variant *winner, bool has_gained);
