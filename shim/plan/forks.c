/* Finds the spans that another of the program's own branches could touch meanwhile. A part is the
 * ops between two that are in order with all others, and any two of its regions may run at once. */
#include "shim/plan/planner.h"

struct touch {
    struct extent extent;
    uint32_t region;
};

/* By rank. */
struct place {
    uint32_t first_successor; /* the count, if it has none */
    uint32_t region;
    bool is_in_part;
};

/* An op follows all earlier ones if each of those has a successor no later than it, and precedes
 * all later ones likewise. */
static void find_parts(const struct plan_input *input, struct place *places) {
    const struct topology *topology = input->topology;
    for (uint32_t rank = 0; rank < topology->count; rank++) {
        places[rank].first_successor = topology->count;
    }
    for (uint32_t rank = topology->count, reach = rank; rank-- > 0;) {
        const struct vertex *vertex = &topology->vertices[topology->order[rank]];
        uint32_t after_latest = 0;
        for (uint32_t i = 0; i < vertex->predecessor_count; i++) {
            uint32_t earlier = topology->vertices[vertex->predecessors[i]].rank;
            places[earlier].first_successor = rank;
            after_latest = MAX(after_latest, earlier + 1);
        }
        places[rank].is_in_part = reach <= rank;
        places[rank].region = after_latest - 1;
        reach = MIN(reach, after_latest);
    }
    for (uint32_t rank = 0, reach = 0; rank < topology->count; rank++) {
        uint32_t op = topology->order[rank];
        struct place *own = &places[rank];
        bool continues = input->ops[op].footprint != NULL && !input->sites[op].starts_region;
        own->region = continues ? places[own->region].region : rank;
        own->is_in_part |= reach > rank;
        reach = MAX(reach, own->first_successor);
    }
}

/* Adds what two regions touch. The touches are sorted. */
static bool find_shared(const struct touch *touches, uint32_t count, extent_set *shared) {
    struct touch furthest = {0};
    uint64_t others_end = 0; /* the furthest of any other region than that one's */
    bool found = true;
    for (const struct touch *own = touches; own < touches + count; own++) {
        bool is_same = own->region == furthest.region;
        uint64_t end = MIN(own->extent.end, is_same ? others_end : furthest.extent.end);
        found &= end <= own->extent.begin ||
                 extents_add(shared, (struct extent){own->extent.begin, end});
        others_end =
            is_same ? others_end : MAX(others_end, MIN(own->extent.end, furthest.extent.end));
        furthest = own->extent.end > furthest.extent.end ? *own : furthest;
    }
    return found;
}

static bool mark_part(const struct plan_input *input, const struct place *places, uint32_t first,
                      uint32_t end) {
    ARRAY(struct touch) touches = {0};
    extent_set shared = {0};
    bool marked = true;
    bool has_barrier = false;
    for (uint32_t rank = first; rank < end; rank++) {
        const struct op *op = &input->ops[input->topology->order[rank]];
        uint32_t spans = op->footprint != NULL ? op->footprint->count : 0;
        has_barrier |= op->footprint == NULL;
        for (uint32_t i = 0; i < spans + op_has_scratch(op); i++) {
            struct extent extent = i < spans ? span_extent(&op->footprint->span[i]) : op->scratch;
            marked &= ARRAY_PUSH(&touches, ((struct touch){extent, places[rank].region}));
        }
    }
    if (!has_barrier && touches.count != 0) {
        qsort(touches.items, touches.count, sizeof *touches.items, compare_addresses);
        marked &= find_shared(touches.items, touches.count, &shared);
    }
    for (uint32_t rank = first; rank < end; rank++) {
        uint32_t op = input->topology->order[rank];
        const struct footprint *footprint = input->ops[op].footprint;
        for (uint32_t i = 0; footprint != NULL && i < footprint->count; i++) {
            bool is_shared =
                has_barrier || extents_find(&shared, span_extent(&footprint->span[i])) != NULL;
            input->sites[op].shared |= (uint16_t)(is_shared << i);
        }
    }
    ARRAY_FREE(&touches);
    ARRAY_FREE(&shared);
    return marked;
}

bool plan_forks(const struct plan_input *input) {
    uint32_t count = input->topology->count;
    struct place *places = calloc((size_t)count + 1, sizeof *places);
    bool marked = places != NULL;
    if (marked) {
        find_parts(input, places);
    }
    for (uint32_t first = 0, end = 0; marked && first < count; first = ++end) {
        while (places[end].is_in_part) {
            end++;
        }
        marked = end == first || mark_part(input, places, first, end);
    }
    free(places);
    return marked;
}
