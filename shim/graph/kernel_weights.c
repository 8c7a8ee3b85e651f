/* Guesses the weights of a graph's kernels that have no footprint. A weight is large, was uploaded
 * or lies apart from the graph's working memory, and is named by one op alone: an activation has a
 * writer and a reader. A wrong guess only costs time. */
#include "shim/base/process.h"
#include "shim/describe/memory.h"
#include "shim/describe/uploads.h"
#include "shim/graph/arguments.h"
#include "shim/graph/outline.h"

enum {
    FEWEST_ROUTERS = 2, /* one may be a sampler's */
    RECENT_BITS = 9,
};

struct search {
    struct outline *outline;
    struct kernel_facts *kernels; /* for each op */
    struct arguments arguments;
    uint32_t routers;
    extent_set working; /* the allocations that hold activations or caches */
};

static bool mention_footprints(struct search *search) {
    bool mentioned = true;
    for (uint32_t i = 0; mentioned && i < search->outline->topology.count; i++) {
        const struct op *op = &search->outline->ops[i];
        uint32_t spans = op->footprint != NULL ? op->footprint->count : 0;
        for (uint32_t j = 0; j < spans + outline_has_workspace(search->outline, i); j++) {
            struct mention mention = {
                .tensor.address = j == spans ? op->scratch.begin : op->footprint->span[j].begin,
                .node = i,
                .is_written = j == spans || footprint_writes(op->footprint, j)};
            mentioned &= ARRAY_PUSH(&search->arguments.mentions, mention);
        }
    }
    return mentioned;
}

static bool has_tail(struct outline *outline, uint32_t op) {
    const struct op_nodes *nodes = &outline->nodes[op];
    CUDA_KERNEL_NODE_PARAMS launch;
    const struct signature *last = outline->ops[op].kind == OP_GEMM && nodes->note->nodes.count > 1
                                       ? signatures_read(&outline->signatures, nodes->last, &launch)
                                       : NULL;
    return last != NULL && last->kind == KERNEL_TAIL;
}

static bool read_kernels(struct search *search) {
    struct outline *outline = search->outline;
    for (uint32_t i = 0; i < outline->topology.count; i++) {
        struct op *op = &outline->ops[i];
        if (op->kind == OP_KERNEL && op->footprint == NULL &&
            !arguments_read(&search->arguments, outline->nodes[i].first, i, &search->kernels[i])) {
            return false;
        }
        search->routers += search->kernels[i].kind == KERNEL_ROUTER;
        op->kind = search->kernels[i].kind == KERNEL_COLLECTIVE  ? OP_COLLECTIVE
                   : search->kernels[i].kind == KERNEL_ATTENTION ? OP_ATTENTION
                                                                 : op->kind;
        op->has_tail = has_tail(outline, i);
        outline->has_collectives |= op->kind == OP_COLLECTIVE;
    }
    return true;
}

/* Merges neighbours with one address, and most others. One that two nodes name counts as written.
 */
static void merge_repeats(struct arguments *arguments) {
    struct mention *mentions = arguments->mentions.items;
    struct mention *recent[1 << RECENT_BITS] = {0};
    uint32_t count = 0;
    for (uint32_t i = 0; i < arguments->mentions.count; i++) {
        struct mention **slot = &recent[hash_place(mentions[i].tensor.address, RECENT_BITS)];
        struct mention *last = *slot;
        if (last == NULL || last->tensor.address != mentions[i].tensor.address) {
            *slot = &mentions[count++];
            **slot = mentions[i];
        } else {
            last->is_written |= mentions[i].is_written || last->node != mentions[i].node;
            last->tensor = last->tensor.bytes != 0 ? last->tensor : mentions[i].tensor;
        }
    }
    arguments->mentions.count = count;
}

/* Leaves one mention of each address, in order. Activations come often, so few are left to sort. */
static bool merge_mentions(struct search *search) {
    struct mention *mentions = search->arguments.mentions.items;
    merge_repeats(&search->arguments);
    qsort(mentions, search->arguments.mentions.count, sizeof *mentions, compare_addresses);
    merge_repeats(&search->arguments);
    for (uint32_t i = 0; i < search->arguments.mentions.count; i++) {
        struct allocation_facts facts;
        if (mentions[i].is_written && memory_describe(mentions[i].tensor.address, &facts) &&
            !extents_add(&search->working, facts.extent)) {
            return false;
        }
    }
    return true;
}

/* Where the weights from `address` on could end. */
static uint64_t end_of_weights(const struct search *search, uint64_t address, uint64_t limit) {
    struct allocation_facts facts;
    if (!memory_describe(address, &facts) || facts.context != search->outline->context->cuda) {
        return address;
    }
    uint64_t uploaded = uploads_end(address);
    bool is_lasting = facts.serial <= search->outline->notes->memory_serial &&
                      extents_find(&search->working, facts.extent) == NULL;
    return MIN(MIN(facts.extent.end, limit),
               uploaded == address && is_lasting ? UINT64_MAX : uploaded);
}

/* A step reads few of a stack's experts, and only the device knows which. */
static bool is_stack(const struct search *search, const struct mention *mention, uint64_t bytes) {
    const struct kernel_facts *facts = &search->kernels[mention->node];
    return mention->tensor.is_stack || facts->kind == KERNEL_EXPERTS ||
           (search->routers >= FEWEST_ROUTERS &&
            (facts->has_layers || bytes > search->outline->context->costs.l2_bytes));
}

/* Its size goes into the mention, or zero if it is no weight. */
static void measure(struct search *search, struct mention *mention, uint64_t next_address) {
    const struct context *context = search->outline->context;
    struct tensor *tensor = &mention->tensor;
    uint64_t limit = tensor->bytes != 0 ? tensor->address + tensor->bytes : next_address;
    tensor->bytes = 0;
    if (!mention->may_be_weight || mention->is_written ||
        limit < tensor->address + context->costs.least_guessed_weight) {
        return;
    }
    struct memory_claim claim = {tensor->address, end_of_weights(search, tensor->address, limit),
                                 USE_GUESS};
    if (claim.end < claim.begin + context->costs.least_guessed_weight ||
        !memory_allows(claim, context->device)) {
        return;
    }
    tensor->bytes = claim.end - claim.begin;
    if (is_stack(search, mention, tensor->bytes)) {
        search->outline->ops[mention->node].kind = OP_READS_UNKNOWN;
    }
}

static bool is_weight(const struct search *search, const struct mention *mention) {
    return mention->tensor.bytes != 0 && search->outline->ops[mention->node].kind == OP_KERNEL;
}

static bool list_by_op(const struct search *search) {
    struct outline *outline = search->outline;
    const struct mention *first = search->arguments.mentions.items;
    const struct mention *end = first + search->arguments.mentions.count;
    bool is_forced = process.policy.prefetch_kernels == POLICY_SWITCH_ON;
    struct weight *next = outline->kernel_weights =
        calloc((size_t)search->arguments.mentions.count + 1, sizeof *next);
    if (next == NULL) {
        return false;
    }
    for (const struct mention *mention = first; mention < end; mention++) {
        outline->ops[mention->node].weight_count += is_weight(search, mention);
    }
    for (uint32_t i = 0; i < outline->topology.count; i++) {
        struct op *op = &outline->ops[i];
        if (op->weight_count != 0) {
            outline->name.likeness = hash_mix(outline->name.likeness, search->kernels[i].blocks);
            outline->forced |= is_forced ? FEATURE_PREFETCHES : 0;
            op->weights = next;
            next += op->weight_count;
            op->weight_count = 0;
        }
    }
    for (const struct mention *mention = first; mention < end; mention++) {
        const struct tensor *tensor = &mention->tensor;
        struct op *op = &outline->ops[mention->node];
        if (is_weight(search, mention)) {
            outline->name.traffic += tensor->bytes;
            outline->kernel_weights[op->weights - outline->kernel_weights + op->weight_count++] =
                (struct weight){tensor->address,
                                tensor->bytes,
                                .wanted = tensor->bytes,
                                .rows = tensor->rows != 0 ? tensor->rows
                                                          : search->kernels[mention->node].blocks,
                                .is_forced = is_forced,
                                .is_guess = true};
        }
    }
    return true;
}

static bool guess_weights(struct search *search, uint32_t known_mentions) {
    if (process.policy.prefetch_kernels == POLICY_SWITCH_OFF ||
        search->outline->context->prefetch_kernel == NULL ||
        search->arguments.mentions.count == known_mentions) {
        return true;
    }
    if (!merge_mentions(search)) {
        return false;
    }
    struct mention *mentions = search->arguments.mentions.items;
    uint32_t count = search->arguments.mentions.count;
    for (uint32_t i = 0; i < count; i++) {
        measure(search, &mentions[i], i + 1 < count ? mentions[i + 1].tensor.address : UINT64_MAX);
    }
    return list_by_op(search);
}

bool kernel_weights_find(struct outline *outline) {
    struct search search = {
        .outline = outline,
        .kernels = calloc(outline->topology.count, sizeof *search.kernels),
        .arguments = {memory_hull(), .signatures = &outline->signatures},
    };
    bool found = search.kernels != NULL && mention_footprints(&search);
    uint32_t known_mentions = search.arguments.mentions.count;
    found = found && read_kernels(&search) && guess_weights(&search, known_mentions);
    ARRAY_FREE(&search.arguments.mentions);
    ARRAY_FREE(&search.working);
    free(search.kernels);
    return found;
}
