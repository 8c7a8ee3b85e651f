#include "shim/graph/notes.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct notes *by_graph;
static _Atomic uint64_t edits;

struct notes *notes_new(struct pool *pool) {
    struct notes *notes = calloc(1, sizeof *notes);
    if (notes != NULL) {
        notes->pool = pool;
        notes->edits_before = edits;
    }
    return notes;
}

void notes_free(struct notes *notes) {
    if (notes != NULL) {
        ARRAY_FREE(&notes->calls);
        free(notes);
    }
}

void notes_keep(CUgraph graph, struct notes *notes) {
    notes_discard(graph);
    if (notes == NULL || notes->gemms.amount[STAT_GEMMS_SEEN] == 0) {
        notes_free(notes);
        return;
    }
    notes->graph = graph;
    pthread_mutex_lock(&lock);
    HASH_ADD_PTR(by_graph, graph, notes);
    if (notes->hh.tbl == NULL) {
        notes_free(notes);
    }
    pthread_mutex_unlock(&lock);
}

struct notes *notes_find(CUgraph graph) {
    struct notes *notes = NULL;
    pthread_mutex_lock(&lock);
    HASH_FIND_PTR(by_graph, &graph, notes);
    pthread_mutex_unlock(&lock);
    return notes;
}

void notes_discard(CUgraph graph) {
    struct notes *notes = NULL;
    pthread_mutex_lock(&lock);
    HASH_FIND_PTR(by_graph, &graph, notes);
    if (notes != NULL) {
        HASH_DEL(by_graph, notes);
    }
    pthread_mutex_unlock(&lock);
    notes_free(notes);
}

void notes_forget_pool(const struct pool *pool) {
    pthread_mutex_lock(&lock);
    for (struct notes *notes = by_graph, *next; notes != NULL; notes = next) {
        next = notes->hh.next;
        if (notes->pool == pool) {
            /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it loses track of uthash's head */
            HASH_DEL(by_graph, notes);
            notes_free(notes);
        }
    }
    pthread_mutex_unlock(&lock);
}

void notes_void_all(void) {
    edits++;
}

bool notes_are_void(const struct notes *notes) {
    return notes->edits_before != edits;
}
