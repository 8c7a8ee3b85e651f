#include "policy/nearest.h"

#include <stdint.h>
#include <string.h>

enum {
    LONGEST_WORD = 63,
    SHORTEST_PART = 3,
    MOST_EDITS = 4,
    EDIT = 2, /* so that a part of a word can rank between one edit and two */
    PART = 3,
};

static size_t least(size_t a, size_t b) {
    return a < b ? a : b;
}

static bool same_letter(char a, char b) {
    return ascii_lower(a) == ascii_lower(b);
}

/* Insertions, deletions, replacements and swaps of neighbours. */
static size_t count_edits(struct span from, struct span to) {
    const char *a = from.start;
    const char *b = to.start;
    uint8_t edits[LONGEST_WORD + 1][LONGEST_WORD + 1] = {{0}};
    for (size_t i = 0; i <= span_length(from); i++) {
        for (size_t j = 0; j <= span_length(to); j++) {
            size_t best = i + j;
            if (i > 0 && j > 0) {
                best = least(least(edits[i - 1][j], edits[i][j - 1]) + 1,
                             edits[i - 1][j - 1] + (size_t)!same_letter(a[i - 1], b[j - 1]));
            }
            if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) &&
                same_letter(a[i - 2], b[j - 1])) {
                best = least(best, edits[i - 2][j - 2] + 1U);
            }
            edits[i][j] = (uint8_t)best;
        }
    }
    return edits[span_length(from)][span_length(to)];
}

static bool is_part_of(struct span part, struct span whole) {
    if (span_length(part) < SHORTEST_PART) {
        return false;
    }
    for (; span_length(whole) >= span_length(part); whole.start++) {
        size_t same = 0;
        while (same < span_length(part) && same_letter(part.start[same], whole.start[same])) {
            same++;
        }
        if (same == span_length(part)) {
            return true;
        }
    }
    return false;
}

struct nearest nearest_to(struct span typed) {
    return (struct nearest){typed, NULL, SIZE_MAX};
}

void nearest_offer(struct nearest *nearest, const char *word) {
    struct span typed = nearest->typed;
    struct span offered = span_of(word);
    if (span_length(typed) > LONGEST_WORD || span_length(offered) > LONGEST_WORD) {
        return;
    }
    size_t edits = count_edits(typed, offered);
    size_t longer =
        span_length(typed) + span_length(offered) - least(span_length(typed), span_length(offered));
    size_t distance = edits <= least((longer + 1) / 3, MOST_EDITS) ? EDIT * edits : SIZE_MAX;
    if (is_part_of(typed, offered) || is_part_of(offered, typed)) {
        distance = least(distance, PART);
    }
    if (distance < nearest->distance) {
        nearest->word = word;
        nearest->distance = distance;
    }
}

bool nearest_suggest(const struct nearest *nearest, struct phrase *cause) {
    if (nearest->word) {
        phrase_append(cause, "; did you mean '%s'?", nearest->word);
    }
    return nearest->word != NULL;
}
