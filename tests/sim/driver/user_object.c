#include "driver/user_object.h"

#include "driver/graph.h"

#include <limits.h>

struct CUuserObject_st {
    struct object object;
    struct host_work destructor;
    uint64_t held_by_program, held_by_graphs;
    VECTOR(struct op *) launches;
};

/* The destructor is no work of a stream's, so nothing can wait for it and no trace shows it. */
static void destroy_if_unheld(CUuserObject object) {
    if (object->held_by_program || object->held_by_graphs) {
        return;
    }
    struct op *op = op_create();
    for (size_t i = 0; i < object->launches.count; i++) {
        op_after(op, object->launches.items[i]);
        op_release(object->launches.items[i]);
    }
    op_submit_unseen(op,
                     &(struct work){.type = CU_GRAPH_NODE_TYPE_HOST, .host = object->destructor});
    op_release(op);
    VECTOR_FREE(object->launches);
    object_destroy(object);
}

void holdings_release(struct holdings *holdings) {
    for (size_t i = 0; i < holdings->list.count; i++) {
        struct holding holding = holdings->list.items[i];
        holding.object->held_by_graphs -= holding.count;
        destroy_if_unheld(holding.object);
    }
    VECTOR_FREE(holdings->list);
}

void holdings_assign(struct holdings *to, const struct holdings *from) {
    holdings_release(to);
    for (size_t i = 0; i < from->list.count; i++) {
        struct holding holding = from->list.items[i];
        holding.object->held_by_graphs += holding.count;
        VECTOR_PUSH(to->list, holding);
    }
}

void holdings_outlive(const struct holdings *holdings, struct op *op) {
    for (size_t i = 0; i < holdings->list.count; i++) {
        CUuserObject object = holdings->list.items[i].object;
        for (size_t j = object->launches.count; j-- > 0;) {
            struct op *earlier = object->launches.items[j];
            if (earlier->done || op_follows(op, earlier->stamp)) {
                op_release(earlier);
                VECTOR_ERASE(object->launches, j);
            }
        }
        op->references++;
        VECTOR_PUSH(object->launches, op);
    }
}

static bool is_valid_count(unsigned int count) {
    return count && count <= INT_MAX;
}

static CUresult check(CUuserObject object, unsigned int count) {
    return object_is(object, OBJECT_USER) && is_valid_count(count) ? CUDA_SUCCESS
                                                                   : CUDA_ERROR_INVALID_VALUE;
}

CUresult model_cuUserObjectCreate(CUuserObject *object, void *data, CUhostFn destructor,
                                  unsigned int count, unsigned int flags) {
    REQUIRE(object && destructor && is_valid_count(count) &&
                flags == CU_USER_OBJECT_NO_DESTRUCTOR_SYNC,
            CUDA_ERROR_INVALID_VALUE);
    *object = object_create(OBJECT_USER, sizeof **object);
    (*object)->destructor = (struct host_work){.function = destructor, .data = data};
    (*object)->held_by_program = count;
    return CUDA_SUCCESS;
}

CUresult model_cuUserObjectRetain(CUuserObject object, unsigned int count) {
    TRY(check(object, count));
    object->held_by_program += count;
    return CUDA_SUCCESS;
}

static void take_from_program(CUuserObject object, unsigned int count) {
    if (count > object->held_by_program) {
        fault("use-after-free", "%s gives up references that the program does not own",
              caller.function);
    }
    object->held_by_program -= count;
}

CUresult model_cuUserObjectRelease(CUuserObject object, unsigned int count) {
    TRY(check(object, count));
    take_from_program(object, count);
    destroy_if_unheld(object);
    return CUDA_SUCCESS;
}

static size_t holding_index(const struct holdings *holdings, CUuserObject object) {
    size_t index = 0;
    while (index < holdings->list.count && holdings->list.items[index].object != object) {
        index++;
    }
    return index;
}

CUresult model_cuGraphRetainUserObject(CUgraph graph, CUuserObject object, unsigned int count,
                                       unsigned int flags) {
    TRY(check(object, count));
    REQUIRE(object_is(graph, OBJECT_GRAPH) && flags <= CU_GRAPH_USER_OBJECT_MOVE,
            CUDA_ERROR_INVALID_VALUE);
    if (flags == CU_GRAPH_USER_OBJECT_MOVE) {
        take_from_program(object, count);
    }
    size_t index = holding_index(&graph->holdings, object);
    if (index == graph->holdings.list.count) {
        VECTOR_PUSH(graph->holdings.list, (struct holding){.object = object});
    }
    graph->holdings.list.items[index].count += count;
    object->held_by_graphs += count;
    return CUDA_SUCCESS;
}

CUresult model_cuGraphReleaseUserObject(CUgraph graph, CUuserObject object, unsigned int count) {
    TRY(check(object, count));
    REQUIRE(object_is(graph, OBJECT_GRAPH), CUDA_ERROR_INVALID_VALUE);
    struct holdings *holdings = &graph->holdings;
    size_t index = holding_index(holdings, object);
    REQUIRE(index < holdings->list.count && count <= holdings->list.items[index].count,
            CUDA_ERROR_INVALID_VALUE);
    holdings->list.items[index].count -= count;
    if (!holdings->list.items[index].count) {
        VECTOR_ERASE(holdings->list, index);
    }
    object->held_by_graphs -= count;
    destroy_if_unheld(object);
    return CUDA_SUCCESS;
}
