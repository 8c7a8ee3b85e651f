#include "shim/learn/learner.h"

#include "shim/hash.h"
#include "shim/intercept/visit.h"
#include "shim/learn/loop.h"
#include "shim/schedule/sequence.h"

enum {
    MOST_LOOPS = 4, /* of one thread; the one that was entered longest ago makes room */
};

/* A thread that ends may make no CUDA call, so its learner is kept for the next. */
struct learner {
    struct loop *current;
    uint32_t next_step;
    struct gap_marks at_last_gemm;
    struct loop *loops[MOST_LOOPS]; /* the one that was entered last comes first */
    pthread_mutex_t lock;
    bool has_thread;
    struct learner *next;
    struct sequence sequence;
};

_Thread_local bool learner_is_awake;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct learner *all;
static pthread_key_t thread_end;
static _Thread_local struct learner *own;

static void release(void *learner) {
    own = NULL;
    pthread_mutex_lock(&lock);
    ((struct learner *)learner)->has_thread = false;
    pthread_mutex_unlock(&lock);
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
    pthread_mutex_init(&learner->lock, NULL);
    learner->next = all;
    return all = learner;
}

__attribute__((noinline)) static struct learner *adopt(void) {
    pthread_mutex_lock(&lock);
    struct learner *learner = all;
    while (learner != NULL && learner->has_thread) {
        learner = learner->next;
    }
    learner = learner != NULL ? learner : new_learner();
    if (learner != NULL && pthread_setspecific(thread_end, learner) == 0) {
        learner->has_thread = true;
        learner->current = NULL;
        learner->sequence.count = 0;
        own = learner;
    }
    pthread_mutex_unlock(&lock);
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
static void add_loop(struct learner *learner, uint32_t length) {
    struct loop *loop = loop_new(learner->sequence.tokens, length);
    if (loop == NULL) {
        return;
    }
    uint32_t index = find_loop(learner, loop->steps[0].token);
    index -= index == MOST_LOOPS;
    pthread_mutex_lock(&learner->lock);
    loop_free(learner->loops[index]);
    move_to_front(learner, index, loop);
    pthread_mutex_unlock(&learner->lock);
}

/* At a GEMM that begins one of the loops. False if the loop turns out to begin elsewhere. */
static bool enter(struct learner *learner, uint32_t index, bool continues,
                  const struct gemm_call *call) {
    struct loop *loop = learner->loops[index];
    pthread_mutex_lock(&learner->lock);
    move_to_front(learner, index, loop);
    bool entered = loop_begin(loop, continues, call);
    if (loop->phase == LOOP_DEAD) {
        loop_free(loop);
        learner->loops[0] = NULL;
    }
    learner_is_awake = false;
    for (uint32_t i = 0; i < MOST_LOOPS; i++) {
        learner_is_awake |= learner->loops[i] != NULL && learner->loops[i]->phase != LOOP_RESTING;
    }
    pthread_mutex_unlock(&learner->lock);
    return entered;
}

/* While a loop comes true, the sequence is spared its tokens. It gets them if the loop breaks off.
 */
static void leave(struct learner *learner) {
    const struct loop *loop = learner->current;
    if (loop != NULL && learner->next_step == loop->length) {
        learner->sequence.count = 0;
        return;
    }
    for (uint32_t step = 0; loop != NULL && step < learner->next_step; step++) {
        sequence_add(&learner->sequence, loop->steps[step].token);
    }
}

/* For a GEMM that is not the current loop's next. NULL unless it begins an iteration. */
__attribute__((noinline)) static struct loop *begin_anew(struct learner *learner, uint64_t token,
                                                         const struct gemm_call *call) {
    struct loop *loop = learner->current;
    bool continues =
        loop != NULL && learner->next_step == loop->length && loop->steps[0].token == token;
    leave(learner);
    learner->next_step = 0;
    if (continues && loop_rests_on(loop)) {
        return loop;
    }
    uint32_t index = find_loop(learner, token);
    if (index != MOST_LOOPS && enter(learner, index, continues, call)) {
        return learner->current = learner->loops[0];
    }
    learner->current = NULL;
    uint32_t length = sequence_add(&learner->sequence, token);
    if (length != 0) {
        add_loop(learner, length);
    }
    return NULL;
}

__attribute__((noinline)) static void do_chores(struct learner *learner,
                                                const struct gemm_call *call) {
    struct gap_marks gap = {this_thread.barriers - learner->at_last_gemm.barriers,
                            this_thread.launches - learner->at_last_gemm.launches};
    pthread_mutex_lock(&learner->lock);
    loop_before(learner->current, learner->next_step, gap, call);
    pthread_mutex_unlock(&learner->lock);
}

enum stat_counter learner_before(const struct gemm_call *call, const struct policy_gemm *shape) {
    struct learner *learner = own != NULL ? own : adopt();
    if (learner == NULL) {
        return STAT_INLINE_EAGER;
    }
    /* Activations move between iterations, and weights do not. */
    uint64_t token = (uintptr_t)gemm_likely_weight(call, shape) * HASH_MULTIPLIER +
                     (shape->m << 42 ^ shape->n << 21 ^ shape->k);
    const struct loop *loop = learner->current;
    if ((loop == NULL || learner->next_step == loop->length ||
         loop->steps[learner->next_step].token != token) &&
        (loop = begin_anew(learner, token, call)) == NULL) {
        return STAT_INLINE_EAGER;
    }
    if (loop->has_chores) {
        do_chores(learner, call);
    }
    enum stat_counter why_inline = loop->steps[learner->next_step++].why_inline;
    return why_inline != STAT_NONE ? why_inline : loop->why_inline;
}

void learner_after(const struct gemm_call *call) {
    struct learner *learner = own;
    if (learner == NULL) {
        return;
    }
    if (learner->current != NULL && learner->current->has_chores) {
        loop_after(learner->current, learner->next_step - 1, call);
    }
    /* Last, so that cuBLAS's launches and the shim's are no part of the gap. */
    learner->at_last_gemm = (struct gap_marks){this_thread.barriers, this_thread.launches};
}

void learners_forget_pool(const struct pool *pool) {
    pthread_mutex_lock(&lock);
    for (struct learner *learner = all; learner != NULL; learner = learner->next) {
        pthread_mutex_lock(&learner->lock);
        for (uint32_t i = 0; i < MOST_LOOPS; i++) {
            if (learner->loops[i] != NULL) {
                loop_forget_pool(learner->loops[i], pool);
            }
        }
        pthread_mutex_unlock(&learner->lock);
    }
    pthread_mutex_unlock(&lock);
}
