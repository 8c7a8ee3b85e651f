#include "shim/eager/learner.h"
#include "shim/base/process.h"
#include "shim/eager/ragged.h"
#include "shim/plan/sequence.h"

enum {
    MOST_LOOPS = 4, /* of one thread; the one that was entered longest ago makes room */
};

/* A thread that ends may make no CUDA call, so its learner is kept for the next. */
struct learner {
    struct loop *current;
    struct loop *loops[MOST_LOOPS]; /* the one that was entered last comes first */
    struct ragged *ragged;          /* only under a rule that moves eager GEMMs */
    bool may_follow;                /* it has that, or has had a loop */
    bool has_thread;
    struct learner *next;
    struct sequence sequence;
};

_Thread_local struct learner_view learner_view;

static struct lock lock = NEW_LOCK(RANK_TABLE);
static struct learner *all;
static pthread_key_t thread_end;
static _Thread_local struct learner *own;

static void release(void *learner) {
    own = NULL;
    learner_view = (struct learner_view){0};
    HOLD(&lock);
    ((struct learner *)learner)->has_thread = false;
}

static void release_unless_inert(void *learner) {
    if (!process_inert) {
        release(learner);
    }
}

static struct learner *new_learner(void) {
    struct learner *learner = calloc(1, sizeof *learner);
    if (learner == NULL ||
        (all == NULL && pthread_key_create(&thread_end, release_unless_inert) != 0)) {
        free(learner);
        return NULL;
    }
    learner->ragged = process_moves_eager_gemms() ? ragged_new() : NULL;
    learner->may_follow = learner->ragged != NULL;
    learner->next = all;
    return all = learner;
}

static struct learner *adopt(void) {
    HOLD(&lock);
    struct learner *learner = all;
    while (learner != NULL && learner->has_thread) {
        learner = learner->next;
    }
    learner = learner != NULL ? learner : new_learner();
    if (learner != NULL && pthread_setspecific(thread_end, learner) == 0) {
        learner->has_thread = true;
        learner->current = NULL;
        learner->sequence.count = 0;
        ragged_interrupt(learner->ragged);
        own = learner;
    }
    return own;
}

static void move_to_front(struct learner *learner, uint32_t index, struct loop *loop) {
    memmove(&learner->loops[1], &learner->loops[0], index * sizeof(struct loop *));
    learner->loops[0] = loop;
}

static uint32_t find_loop(const struct learner *learner, uint64_t first_token) {
    uint32_t index = 0;
    while (index < MOST_LOOPS && (learner->loops[index] == NULL ||
                                  learner->loops[index]->steps[0].token != first_token)) {
        index++;
    }
    return index;
}

/* It replaces a loop that begins as it does, since that one has stopped coming true. */
__attribute__((noinline)) static void add_loop(struct learner *learner, uint32_t length) {
    struct loop *loop = loop_new(learner->sequence.tokens, length);
    if (loop == NULL) {
        return;
    }
    uint32_t index = find_loop(learner, loop->steps[0].token);
    index -= index == MOST_LOOPS;
    learner->may_follow = true;
    loop_free(learner->loops[index]);
    move_to_front(learner, index, loop);
}

/* At a GEMM that begins one of the loops. False if the loop turns out to begin elsewhere. */
static bool enter(struct learner *learner, uint32_t index, bool continues,
                  const struct gemm_call *call) {
    struct loop *loop = learner->loops[index];
    move_to_front(learner, index, loop);
    bool entered = loop_begin(loop, continues, call);
    if (loop->phase == LOOP_DEAD) {
        loop_free(loop);
        learner->loops[0] = NULL;
    }
    learner_view.is_awake = false;
    for (uint32_t i = 0; i < MOST_LOOPS; i++) {
        learner_view.is_awake |=
            learner->loops[i] != NULL && learner->loops[i]->phase != LOOP_RESTING;
    }
    return entered;
}

static inline void search(struct learner *learner, uint64_t token) {
    uint32_t length = sequence_add(&learner->sequence, token);
    if (length != 0) {
        add_loop(learner, length);
    }
}

/* While a loop comes true, the sequence is spared its tokens. It gets them if the loop breaks off.
 */
static void leave(struct learner *learner) {
    if (learner->current != NULL && learner_view.next == learner_view.end) {
        learner->sequence.count = 0;
    } else if (learner->current != NULL) {
        for (const struct loop_step *step = learner->current->steps; step < learner_view.next;
             step++) {
            sequence_add(&learner->sequence, step->token);
        }
    }
}

/* For a GEMM that is not the current loop's next. NULL unless it begins an iteration. */
static struct loop *begin_anew(struct learner *learner, uint64_t token,
                               const struct gemm_call *call) {
    struct loop *loop = learner->current;
    bool continues =
        loop != NULL && learner_view.next == learner_view.end && loop->steps[0].token == token;
    leave(learner);
    if (continues && loop_rests_on(loop)) {
        return loop;
    }
    uint32_t index = find_loop(learner, token);
    if (index != MOST_LOOPS && enter(learner, index, continues, call)) {
        return learner->loops[0];
    }
    search(learner, token);
    return NULL;
}

static struct gap_marks gap_since_last_gemm(void) {
    return (struct gap_marks){this_thread.barriers - learner_view.at_last_gemm.barriers,
                              this_thread.launches - learner_view.at_last_gemm.launches};
}

static bool follow_ragged(struct ragged *ragged, uint64_t token, const struct gemm_call *call) {
    const struct loop_step *step =
        ragged != NULL ? ragged_follow(ragged, token, gap_since_last_gemm(), call) : NULL;
    learner_view.next = step;
    learner_view.end = step != NULL ? step + 1 : NULL;
    return step != NULL;
}

__attribute__((noinline)) static bool follow(uint64_t token, const struct gemm_call *call) {
    struct learner *learner = own != NULL ? own : adopt();
    struct learner_view *view = &learner_view;
    if (learner == NULL) {
        return false;
    }
    if (view->next == view->end || view->next->token != token) {
        const struct loop *loop = learner->current = begin_anew(learner, token, call);
        view->has_chores = loop != NULL && loop->has_chores;
        if (loop == NULL) {
            return follow_ragged(learner->ragged, token, call);
        }
        ragged_interrupt(learner->ragged);
        view->next = loop->steps;
        view->end = loop->steps + loop->length;
        view->why_inline = loop->why_inline;
    }
    if (view->has_chores && learner->current != NULL) {
        loop_before(learner->current, (uint32_t)(view->next - learner->current->steps),
                    gap_since_last_gemm(), call);
    }
    return true;
}

bool learner_follow(uint64_t token, const struct gemm_call *call) {
    /* A thread that never repeats itself takes this way for every GEMM. */
    if (own != NULL && !own->may_follow) {
        search(own, token);
        return false;
    }
    return follow(token, call);
}

void learner_do_chores_after(const struct gemm_call *call) {
    loop_after(own->current, learner_view.next - 1, call);
}
