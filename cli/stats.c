#include "cli/stats.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/command.h"
#include "cli/paths.h"

bool stats_request(const char *folder) {
    char pattern[PATH_MAX];
    return path_format(pattern, "%s/stats-%%p.json", folder) &&
           setenv("SIDESTREAM_STATS", pattern, 1) == 0;
}

static int64_t count_of(const json_t *counts, const char *key) {
    return json_integer_value(json_object_get(counts, key));
}

static bool add_integers(json_t *totals, json_t *counts) {
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(counts, key, value) {
        if (!json_is_integer(value)) {
            continue;
        }
        int64_t total = count_of(totals, key);
        int64_t count = json_integer_value(value);
        /* Each process has lanes of its own, so their sum would mislead. */
        if (strcmp(key, "lanes_used") == 0) {
            total = count > total ? count : total;
        } else if (__builtin_add_overflow(total, count, &total)) {
            total = INT64_MAX;
        }
        if (json_object_set_new(totals, key, json_integer(total)) != 0) {
            return false;
        }
    }
    return true;
}

static bool add_reasons(json_t *totals, const json_t *counts, const char *key) {
    return add_integers(json_object_get(totals, key), json_object_get(counts, key));
}

static bool add_file(struct stats *stats, const char *path) {
    json_error_t error;
    json_t *counts = json_load_file(path, 0, &error);
    if (!counts) {
        return complain("cannot read the shim's statistics: %s", error.text);
    }
    bool added = add_integers(stats->totals, counts) &&
                 add_reasons(stats->totals, counts, "inline") &&
                 add_reasons(stats->totals, counts, "graphs_left_plain");
    json_decref(counts);
    stats->processes++;
    return added || complain("out of memory");
}

bool stats_collect(struct stats *stats, const char *folder) {
    *stats = (struct stats){.totals = json_pack("{s{}s{}}", "inline", "graphs_left_plain")};
    DIR *listing = opendir(folder);
    if (!listing) {
        return complain("cannot list %s: %s", folder, strerror(errno));
    }
    bool collected = true;
    for (const struct dirent *entry; collected && (entry = readdir(listing));) {
        char path[PATH_MAX];
        if (fnmatch("stats-*.json", entry->d_name, 0) == 0) {
            collected = path_format(path, "%s/%s", folder, entry->d_name) && add_file(stats, path);
        }
    }
    closedir(listing);
    return collected;
}

void stats_free(struct stats *stats) {
    json_decref(stats->totals);
}

bool stats_show_a_change(const struct stats *stats) {
    return count_of(stats->totals, "gemms_rerouted") > 0 ||
           count_of(stats->totals, "prefetches") > 0;
}

static void print_reasons(const char *title, json_t *reasons) {
    bool any = false;
    const char *reason = NULL;
    json_t *count = NULL;
    json_object_foreach(reasons, reason, count) {
        if (json_integer_value(count) > 0) {
            printf("%s%s %" PRId64, any ? ", " : title, reason, count_of(reasons, reason));
            any = true;
        }
    }
    if (any) {
        putchar('\n');
    }
}

void stats_print(const struct stats *stats) {
    const json_t *totals = stats->totals;
    if (stats->processes > 1) {
        printf("  processes:  %" PRIu32 " used CUDA\n", stats->processes);
    }
    printf("  GEMMs:      %" PRId64 " seen, %" PRId64 " rerouted, on %" PRId64
           " lanes, with %" PRId64 " joins\n",
           count_of(totals, "gemms_seen"), count_of(totals, "gemms_rerouted"),
           count_of(totals, "lanes_used"), count_of(totals, "joins"));
    printf("  prefetches: %" PRId64 ", of %" PRId64 " bytes in all\n",
           count_of(totals, "prefetches"), count_of(totals, "prefetch_bytes"));
    printf("  twins:      %" PRId64 " built, %" PRId64 " replays\n", count_of(totals, "twins"),
           count_of(totals, "twin_replays"));
    print_reasons("  GEMMs left inline: ", json_object_get(totals, "inline"));
    print_reasons("  graphs left plain: ", json_object_get(totals, "graphs_left_plain"));
}
