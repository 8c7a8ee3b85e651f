/* What the stock's own files share. Its lock must be held. */
#pragma once

#include "shim/context/context.h"

#define FOR_EACH_ITEM(each, context)                                                               \
    for (struct item * (each) = (context)->stock.items; (each) != NULL; (each) = (each)->next)

/* Passes the item on, or NULL if there is none or memory is short. */
struct item *stock_hold(struct holding **holding, struct item *item, bool claims, uint64_t claim);

/* A spare or new workspace with little more than that size, or NULL. */
struct item *stock_find_block(struct context *context, uint64_t size);
