#include "shim/plan/segment.h"

void segment_add(struct segment *segment, uint32_t op, const wait_list *waits, uint32_t first_wait,
                 uint32_t wait_count) {
    uint32_t index = segment->count++;
    struct step *step = &segment->steps[index];
    step->op = op;
    step->is_on_chain = false;
    step->to_end = step->waits.count = 0;
    step->follows = (struct step_set){0};
    for (uint32_t i = 0; i < wait_count; i++) {
        uint32_t back = waits->items[first_wait + i];
        if (back <= index) {
            step_wait_for(step, segment->steps, index - back);
        }
    }
}

struct block segment_block_before(const struct segment *segment, uint32_t end) {
    uint32_t first = end - 1;
    for (uint32_t step = end; step-- > first;) {
        first = MIN(first, steps_first_missing(&segment->steps[step].follows));
    }
    return (struct block){first, end};
}
