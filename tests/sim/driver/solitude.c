#include "driver/solitude.h"

#include "common/books.h"
#include "driver/context.h"
#include "driver/judge.h"
#include "driver/module.h"

#include <inttypes.h>
#include <stdio.h>

struct user {
    struct op *op; /* counted */
    const char *name;
    const char *erratum; /* NULL if it can bear company */
};

/* The users of each device's Tensor Memory that the host has not seen finish. */
static VECTOR(struct user) users[MAX_DEVICES];

static void accuse(const struct user *victim, const struct user *other) {
    char message[400];
    snprintf(message, sizeof message,
             "%s: %.100s (#%" PRIu64 ") may run beside %.100s (#%" PRIu64
             "), which uses Tensor Memory",
             victim->erratum, victim->name, victim->op->id, other->name, other->op->id);
    judge_unless_ordered(victim->op, other->op, "erratum", message);
}

/* A foreign kernel's code is not read, but those that are built for Tensor Memory tend to say so.
 * Counting the rest would fault PyTorch, which fills a generator's state beside a graph's replay.
 */
static bool uses_tensor_memory(const struct kernel_work *kernel) {
    const char *name = kernel->function->name;
    return kernel->function->kind == FUNCTION_NATIVE
               ? kernel->argument.native.uses_tensor_memory
               : strcasestr(name, "sm100") || strcasestr(name, "tcgen05");
}

void solitude_judge(struct op *op) {
    const struct kernel_work *kernel = &op->work->kernel;
    if (op->work->type != CU_GRAPH_NODE_TYPE_KERNEL ||
        !capability_has_tensor_memory(device_capability(kernel->context->device)) ||
        !uses_tensor_memory(kernel)) {
        return;
    }
    bool is_native = kernel->function->kind == FUNCTION_NATIVE;
    struct user fresh = {.name = work_name(op->work),
                         .erratum = is_native ? kernel->argument.native.needs_solitude : NULL};
    op_assign(&fresh.op, op);

    __auto_type list = &users[kernel->context->device];
    size_t kept = 0;
    for (size_t i = 0; i < list->count; i++) {
        struct user old = list->items[i];
        bool follows = op_follows(op, old.op->stamp);
        if (!follows && (fresh.erratum || old.erratum)) {
            accuse(fresh.erratum ? &fresh : &old, fresh.erratum ? &old : &fresh);
        }
        if (host_has_observed(old.op->stamp) || (follows && (fresh.erratum || !old.erratum))) {
            op_release(old.op);
        } else {
            list->items[kept++] = old;
        }
    }
    list->count = kept;
    VECTOR_PUSH(*list, fresh);
}
