#include "shim/graph/notes.h"
#include "shim/describe/memory.h"
#include "shim/graph/edits.h"

static struct lock lock = NEW_LOCK(RANK_GRAPH_TABLE);
static struct notes *by_graph;

/* Whoever takes notes out of the table frees them. With `notes`, it takes no others. */
static struct notes *take_out(CUgraph graph, const struct notes *notes) {
    HOLD(&lock);
    struct notes *found = TABLE_FIND(by_graph, graph);
    if (found == NULL || (notes != NULL && found != notes)) {
        return NULL;
    }
    HASH_DEL(by_graph, found);
    return found;
}

static void end(struct owned *owned) {
    notes_free(take_out(((struct notes *)owned)->graph, (struct notes *)owned));
}

struct notes *notes_new(struct context *context) {
    struct notes *notes = calloc(1, sizeof *notes);
    if (notes != NULL) {
        notes->owned = (struct owned){.end = end, .context = context};
        notes->memory_serial = memory_serial;
        notes->edits_seen = edits_now();
    }
    return notes;
}

static void release_call(const struct note *note) {
    saved_gemm_release(note->saved);
    free((void *)note->op.footprint);
}

void notes_free(struct notes *notes) {
    if (notes == NULL) {
        return;
    }
    for (uint32_t i = 0; i < notes->calls.count; i++) {
        release_call(&notes->calls.items[i]);
    }
    ARRAY_FREE(&notes->calls);
    ARRAY_FREE(&notes->hints);
    ARRAY_FREE(&notes->gemms);
    ARRAY_FREE(&notes->counted);
    ARRAY_FREE(&notes->children);
    free(notes);
}

void notes_discard(CUgraph graph) {
    struct notes *notes = take_out(graph, NULL);
    if (notes != NULL) {
        context_disown(&notes->owned);
        notes_free(notes);
    }
}

void notes_begin(CUgraph graph) {
    notes_discard(graph);
    struct notes *notes = notes_new(NULL);
    if (notes == NULL) {
        return;
    }
    notes->graph = graph;
    HOLD(&lock);
    if (!TABLE_ADD(by_graph, graph, notes)) {
        notes_free(notes);
    }
}

static struct notes *look_up(CUgraph graph) {
    HOLD(&lock);
    return TABLE_FIND(by_graph, graph);
}

bool notes_follow(CUgraph graph) {
    return look_up(graph) != NULL;
}

/* A node without a note is a barrier, whatever it has come to do. */
static void drop_edited_calls(struct notes *notes) {
    struct edited_nodes edited = edits_since(&notes->edits_seen);
    uint32_t kept = 0;
    for (uint32_t i = 0; i < notes->calls.count; i++) {
        const struct call_nodes *nodes = &notes->calls.items[i].nodes;
        uint32_t intact = 0;
        while (intact < nodes->count && !edits_include(&edited, nodes->from_last[intact])) {
            intact++;
        }
        if (intact != nodes->count) {
            release_call(&notes->calls.items[i]);
        } else if (kept++ != i) {
            notes->calls.items[kept - 1] = notes->calls.items[i];
        }
    }
    notes->edited |= kept != notes->calls.count;
    notes->calls.count = kept;
    kept = 0;
    for (uint32_t i = 0; i < notes->hints.count; i++) {
        if (!edits_include(&edited, notes->hints.items[i].after)) {
            notes->hints.items[kept++] = notes->hints.items[i];
        }
    }
    notes->hints.count = kept;
    free(edited.nodes);
}

struct note *notes_add_call(struct notes *notes, struct note note) {
    if (!ARRAY_RESERVE(&notes->calls) ||
        (note.op.footprint = footprint_clone(note.op.footprint)) == NULL) {
        return NULL;
    }
    if (note.saved != NULL) {
        note.saved->users++;
    }
    notes->calls.items[notes->calls.count] = note;
    return &notes->calls.items[notes->calls.count++];
}

static void merge(struct notes *into, struct notes *from) {
    drop_edited_calls(into);
    if (into->calls.count == 0) {
        ARRAY_FREE(&into->calls);
        into->calls = from->calls;
        from->calls = (__typeof__(from->calls)){0};
    }
    for (uint32_t i = 0; i < from->calls.count; i++) {
        notes_add_call(into, from->calls.items[i]);
    }
    for (uint32_t i = 0; i < from->hints.count; i++) {
        (void)ARRAY_PUSH(&into->hints, from->hints.items[i]);
    }
    into->forced |= from->forced;
    into->edited |= from->edited;
    into->edits_seen = from->edits_seen;
}

void notes_add(CUgraph graph, struct notes *captured) {
    struct notes *notes = look_up(graph);
    if (notes != NULL) {
        notes->is_declined |= captured == NULL || captured->is_declined;
    }
    if (notes != NULL && captured != NULL) {
        if (notes->owned.context == NULL && captured->owned.context != NULL) {
            notes->memory_serial = captured->memory_serial;
            context_own(captured->owned.context, &notes->owned);
        }
        if (notes->owned.context == captured->owned.context) {
            merge(notes, captured);
        }
        tally_merge(&notes->gemms, &captured->gemms);
        tally_merge(&notes->counted, &captured->counted);
        tally_merge(&notes->children, &captured->children);
    }
    notes_free(captured);
}

struct notes *notes_find(CUgraph graph) {
    struct notes *notes = look_up(graph);
    if (notes == NULL) {
        return NULL;
    }
    drop_edited_calls(notes);
    struct context *context = notes->owned.context == NULL ? context_current() : NULL;
    if (context != NULL) {
        notes->memory_serial = memory_serial;
        context_own(context, &notes->owned);
    }
    return notes->owned.context != NULL ? notes : NULL;
}

void notes_add_child(CUgraph graph, CUgraph child) {
    struct notes *parents = look_up(graph);
    const struct notes *notes = look_up(child);
    if (parents == NULL || notes == NULL || parents == notes) {
        return;
    }
    tally_merge(&parents->children, &notes->children);
    FOR_EACH_IN (row, &notes->gemms) {
        tally_add(&parents->children, row->shape, INLINE_CAPTURE, row->count);
    }
}

static bool find_in_clone(struct call_nodes *nodes, CUgraph clone) {
    for (uint32_t i = 0; i < nodes->count; i++) {
        if ((nodes->from_last[i] = driver_node_in_clone(clone, nodes->from_last[i])) == NULL) {
            return false;
        }
    }
    return true;
}

/* NULL if memory is short. */
static struct notes *copy_for(CUgraph clone, const struct notes *notes) {
    struct notes *copy = notes_new(notes->owned.context);
    if (copy == NULL) {
        return NULL;
    }
    for (uint32_t i = 0; i < notes->calls.count; i++) {
        struct note note = notes->calls.items[i];
        if (find_in_clone(&note.nodes, clone)) {
            notes_add_call(copy, note);
        }
    }
    for (uint32_t i = 0; i < notes->hints.count; i++) {
        struct noted_prefetch hint = notes->hints.items[i];
        hint.after = hint.after != NULL ? driver_node_in_clone(clone, hint.after) : NULL;
        (void)ARRAY_PUSH(&copy->hints, hint);
    }
    tally_merge(&copy->gemms, &notes->gemms);
    tally_merge(&copy->children, &notes->children);
    copy->memory_serial = notes->memory_serial;
    copy->is_declined = notes->is_declined;
    copy->forced = notes->forced;
    copy->edited = notes->edited;
    return copy;
}

void notes_cloned(CUgraph clone, CUgraph original) {
    notes_begin(clone);
    struct notes *notes = look_up(original);
    if (notes != NULL) {
        drop_edited_calls(notes);
    }
    struct notes *copy = notes != NULL ? copy_for(clone, notes) : NULL;
    if (copy != NULL) {
        /* The clone is the likelier of the two to be instantiated. */
        copy->counted = notes->counted;
        notes->counted = (gemm_tally){0};
    }
    notes_add(clone, copy);
}

struct notes *notes_copy_privately(const struct notes *notes) {
    CUgraph clone = NULL;
    if (driver.cuGraphClone(&clone, notes->graph) != CUDA_SUCCESS) {
        return NULL;
    }
    struct notes *copy = copy_for(clone, notes);
    if (copy == NULL) {
        driver.cuGraphDestroy(clone);
        return NULL;
    }
    copy->graph = clone;
    return copy;
}

void notes_free_private(struct notes *notes) {
    if (notes != NULL && !notes->owned.context->is_going) {
        driver.cuGraphDestroy(notes->graph);
    }
    notes_free(notes);
}
