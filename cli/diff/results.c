#include "cli/diff/results.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/command.h"
#include "cli/ulimits.h"

/* The program could write anything here, so no count is trusted beyond the capacity. */
struct table_view {
    const struct digest_table *table;
    const struct digest_slot *slots;
    const struct digest_entry *log;
    const struct digest_gemm *gemms;
    uint32_t gemm_count, log_length;
    bool is_full;
};

static struct table_view view_table(const struct results *results, uint32_t capacity,
                                    uint32_t index) {
    const char *start = (const char *)results->mapping + digest_table_offset(capacity, index);
    const struct digest_table *table = (const struct digest_table *)start;
    struct digest_layout layout = digest_layout(capacity);
    return (struct table_view){
        .table = table,
        .slots = (const struct digest_slot *)(start + layout.slots),
        .log = (const struct digest_entry *)(start + layout.log),
        .gemms = (const struct digest_gemm *)(start + layout.gemms),
        .gemm_count = (uint32_t)MIN(table->gemm_count, capacity),
        .log_length = (uint32_t)MIN(table->log_length, capacity),
        .is_full = table->log_length > capacity,
    };
}

static uint64_t mix_all(const uint64_t *words, size_t count) {
    uint64_t hash = 0;
    for (size_t i = 0; i < count; i++) {
        hash = digest_mix(hash ^ words[i], i);
    }
    return hash;
}

#define MIX(...)                                                                                   \
    mix_all((const uint64_t[]){__VA_ARGS__}, sizeof((uint64_t[]){__VA_ARGS__}) / sizeof(uint64_t))

static void add(struct results *results, enum pairing pairing, struct result result, uint32_t runs,
                uint64_t hash) {
    const struct policy_gemm *shape = &result.gemm->shape;
    uint64_t kind = MIX(shape->m, shape->n, shape->k, shape->batch, shape->dtype);
    uint64_t node = result.gemm->node != 0 ? MIX(result.gemm->node, shape->n) : 0;
    result.place = pairing == PAIR_BY_CALL ? MIX((uint64_t)result.table->rank, result.gemm->call,
                                                 node, result.run, runs)
                                           : MIX(kind, result.run == 0);
    result.value = MIX(kind, hash);
    const struct result *first = &results->items[0];
    results->items[results->count++] = result;
    results->has_several_threads |=
        result.table->pid != first->table->pid || result.gemm->thread != first->gemm->thread;
}

static void add_table(struct results *results, enum pairing pairing, struct table_view view) {
    for (uint32_t position = 0; position < view.log_length; position++) {
        const struct digest_entry *entry = &view.log[position];
        if (entry->run != 0 && entry->gemm < view.gemm_count) {
            struct result result = {
                .table = view.table, &view.gemms[entry->gemm], position, entry->run};
            add(results, pairing, result, 0, entry->hash);
        }
    }
    /* Which replays found room depends on the order of the lanes, but the chains do not. */
    for (uint32_t gemm = 0; view.is_full && gemm < view.gemm_count; gemm++) {
        const struct digest_slot *slot = &view.slots[gemm];
        if (slot->runs != 0) {
            struct result result = {.table = view.table, &view.gemms[gemm], view.log_length + gemm};
            add(results, pairing, result, slot->runs, slot->chain);
        }
    }
    results->unlogged += view.table->log_length - view.log_length;
}

static int compare_results(const void *first, const void *second) {
    const struct result *a = first;
    const struct result *b = second;
    return a->place != b->place   ? (a->place > b->place) - (a->place < b->place)
           : a->value != b->value ? (a->value > b->value) - (a->value < b->value)
                                  : (a->position > b->position) - (a->position < b->position);
}

bool results_read(struct results *results, int record, enum pairing pairing) {
    *results = (struct results){.mapping = MAP_FAILED};
    struct digest_header header;
    struct stat status;
    if (pread(record, &header, sizeof header, 0) != sizeof header || fstat(record, &status) != 0 ||
        digest_table_offset(header.capacity,
                            digest_tables_in(header.capacity, (uint64_t)status.st_size)) !=
            (uint64_t)status.st_size) {
        return complain("the record of the GEMMs' hashes is damaged");
    }
    uint32_t tables =
        MIN(header.tables, digest_tables_in(header.capacity, (uint64_t)status.st_size));
    results->unhashed = header.unhashed;
    results->mapped_bytes = digest_table_offset(header.capacity, tables);
    results->mapping = mmap(NULL, results->mapped_bytes, PROT_READ, MAP_SHARED, record, 0);
    if (results->mapping == MAP_FAILED) {
        return complain("cannot read the GEMMs' hashes: %s%s", strerror(errno),
                        ulimit_advice(errno));
    }
    for (uint32_t i = 0; i < tables; i++) {
        struct table_view view = view_table(results, header.capacity, i);
        size_t room = results->count + view.log_length + (view.is_full ? view.gemm_count : 0) + 1;
        struct result *items = realloc(results->items, room * sizeof *items);
        if (!items) {
            return complain("out of memory for the GEMMs' hashes; --hashes takes fewer");
        }
        results->items = items;
        add_table(results, pairing, view);
    }
    if (results->count > 0) {
        qsort(results->items, results->count, sizeof *results->items, compare_results);
    }
    return true;
}

void results_free(struct results *results) {
    free(results->items);
    if (results->mapping != MAP_FAILED) {
        munmap(results->mapping, results->mapped_bytes);
    }
}
