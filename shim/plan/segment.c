#include "shim/plan/segment.h"

void segment_add(struct segment *segment, uint32_t op) {
    const struct site *site = &segment->planner->sites[op];
    uint32_t index = segment->count++;
    struct step *step = &segment->steps[index];
    step->op = op;
    step->is_on_chain = false;
    step->to_end = step->waits.count = 0;
    step->follows = (struct step_set){0};
    for (uint32_t i = 0; i < site->wait_count; i++) {
        uint32_t back = segment->planner->input->waits.items[site->first_wait + i];
        if (back <= index) {
            step_wait_for(step, segment->steps, index - back);
        }
    }
}

static uint32_t first_not_followed(const struct step *step) {
    uint32_t word = 0;
    while (step->follows.word[word] == UINT64_MAX) {
        word++;
    }
    return 64 * word + (uint32_t)__builtin_ctzl(~step->follows.word[word]);
}

struct block segment_block_before(const struct segment *segment, uint32_t end) {
    uint32_t first = end - 1;
    for (uint32_t step = end; step-- > first;) {
        first = MIN(first, first_not_followed(&segment->steps[step]));
    }
    return (struct block){first, end};
}
