#include "cli/diff/hashes.h"

#include <string.h>
#include <sys/param.h>

#include "cli/command.h"
#include "cli/diff/results.h"
#include "cli/json.h"

/* One run's results, and those of the present place that the other run lacks. */
struct side {
    struct results results;
    size_t next;
    uint64_t left_over;
    const struct result *earliest;
};

static const struct result *next_at(const struct side *side, uint64_t place) {
    bool is_there =
        side->next < side->results.count && side->results.items[side->next].place == place;
    return is_there ? &side->results.items[side->next] : NULL;
}

static uint64_t next_place(const struct side *side) {
    return side->next < side->results.count ? side->results.items[side->next].place : UINT64_MAX;
}

static void leave_over(struct side *side) {
    const struct result *result = &side->results.items[side->next++];
    if (side->left_over++ == 0 || result->position < side->earliest->position) {
        side->earliest = result;
    }
}

/* Several workers may have a result at one place. Equal ones cancel, and the rest are left over. */
static void compare_place(struct hash_comparison *comparison, struct side *first,
                          struct side *second, uint64_t place) {
    first->left_over = second->left_over = 0;
    for (;;) {
        const struct result *a = next_at(first, place);
        const struct result *b = next_at(second, place);
        if (!a && !b) {
            break;
        }
        if (a && b && a->value == b->value) {
            *(a->gemm->node != 0 ? &comparison->equal_writes : &comparison->equal) += a->run != 0;
            first->next++;
            second->next++;
        } else {
            leave_over(!b || (a && a->value < b->value) ? first : second);
        }
    }
    uint64_t pairs = MIN(first->left_over, second->left_over);
    comparison->different += pairs;
    /* Whether a kernel is decoded can depend on stale padding, and so differ between runs. */
    const struct side *longer = first->left_over > pairs ? first : second;
    if (longer->left_over > pairs && longer->earliest->gemm->node == 0) {
        comparison->unpaired += longer->left_over - pairs;
    }
}

static json_t *name_json(const char name[DIGEST_NAME_SIZE]) {
    return json_text_of_length(name, strnlen(name, DIGEST_NAME_SIZE));
}

static json_t *shape_json(const struct policy_gemm *shape) {
    return json_pack("{sI sI sI sI ss ss ss}", "m", (json_int_t)shape->m, "n", (json_int_t)shape->n,
                     "k", (json_int_t)shape->k, "batch", (json_int_t)shape->batch, "dtype",
                     policy_dtype_name(shape->dtype), "transposes",
                     policy_transposes_name(shape->transposes), "entry",
                     policy_entry_name(shape->entry));
}

static json_t *describe_kernel(const struct result *result) {
    const struct digest_gemm *kernel = result->gemm;
    return json_pack("{ss so sI sI sI so so si si si}", "kind", "kernel", "name",
                     name_json(kernel->name), "bytes", (json_int_t)kernel->shape.m, "capture",
                     (json_int_t)kernel->call, "node", (json_int_t)kernel->node, "replay",
                     result->run ? json_integer(result->run) : json_null(), "program",
                     name_json(result->table->program), "pid", result->table->pid, "rank",
                     result->table->rank, "device", kernel->shape.device);
}

/* The second run's is the one to look into. */
static json_t *describe(const struct result *first, const struct result *second) {
    const struct digest_gemm *gemm = second->gemm;
    if (gemm->node != 0) {
        return describe_kernel(second);
    }
    bool is_captured = gemm->shape.mode == POLICY_MODE_GRAPH;
    json_t *rule = gemm->rule_line == 0 ? json_null()
                                        : json_pack("{so sI}", "name", name_json(gemm->name),
                                                    "line", (json_int_t)gemm->rule_line);
    return json_pack("{ss so so ss sI so so so si si si}", "kind", "gemm", "shape",
                     shape_json(&gemm->shape), "first_shape", shape_json(&first->gemm->shape),
                     "mode", is_captured ? "graph" : "eager", "call", (json_int_t)gemm->call,
                     "replay", is_captured && second->run ? json_integer(second->run) : json_null(),
                     "rule", rule, "program", name_json(second->table->program), "pid",
                     second->table->pid, "rank", second->table->rank, "device", gemm->shape.device);
}

static bool compare_sides(struct hash_comparison *comparison, struct side *first,
                          struct side *second) {
    const struct result *earliest = NULL;
    const struct result *its_pair = NULL;
    while (first->next < first->results.count || second->next < second->results.count) {
        compare_place(comparison, first, second, MIN(next_place(first), next_place(second)));
        if (first->left_over && second->left_over &&
            (!earliest || first->earliest->position < earliest->position)) {
            earliest = first->earliest;
            its_pair = second->earliest;
        }
    }
    comparison->difference = earliest ? describe(earliest, its_pair) : NULL;
    return !earliest || comparison->difference || complain("out of memory");
}

bool hashes_compare(struct hash_comparison *comparison, int first, int second,
                    enum pairing pairing) {
    struct side a = {0};
    struct side b = {0};
    bool read = results_read(&a.results, first, pairing);
    read = results_read(&b.results, second, pairing) && read;
    *comparison = (struct hash_comparison){
        .unhashed = MAX(a.results.unhashed, b.results.unhashed),
        .unlogged = MAX(a.results.unlogged, b.results.unlogged),
        .in_first = a.results.count,
        .has_several_threads = a.results.has_several_threads || b.results.has_several_threads,
    };
    bool compared = read && compare_sides(comparison, &a, &b);
    results_free(&a.results);
    results_free(&b.results);
    return compared;
}
