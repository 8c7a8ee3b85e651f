#include "cli/diff/outputs.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "cli/command.h"
#include "cli/json.h"
#include "cli/terminal.h"

enum {
    EXCERPT_BYTES = 120,
    EXCERPT_LEAD_BYTES = 80, /* at most this much of an excerpt comes before the difference */
};

struct reader {
    struct text whole, rest, line;
    size_t line_number, ignored;
};

static bool is_ignored(const struct subject *subject, struct text line) {
    for (size_t i = 0; i < subject->ignored_count; i++) {
        if (pattern_matches(&subject->ignored[i], line)) {
            return true;
        }
    }
    return false;
}

/* The line is empty at the end. */
static void advance(struct reader *reader, const struct subject *subject) {
    for (;; reader->ignored++) {
        reader->line = text_take_line(&reader->rest);
        reader->line_number++;
        if (reader->line.length == 0 || !is_ignored(subject, reader->line)) {
            return;
        }
    }
}

static json_t *excerpt(struct text line, size_t column) {
    size_t start = column > EXCERPT_LEAD_BYTES ? column - EXCERPT_LEAD_BYTES : 0;
    bool is_whole = line.length > 0 && line.bytes[line.length - 1] == '\n';
    size_t length = line.length - is_whole - start;
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    if (!out) {
        return NULL;
    }
    fputs(start > 0 ? "..." : "", out);
    print_escaped(out, line.bytes + start, MIN(length, EXCERPT_BYTES));
    fputs(length > EXCERPT_BYTES ? "..." : is_whole ? "" : "<end of output>", out);
    json_t *value = fclose(out) == 0 ? json_string(text) : NULL;
    free(text);
    return value;
}

static bool add(struct output_comparison *comparison, json_t *difference) {
    return json_array_append_new(comparison->differences, difference) == 0 ||
           complain("out of memory");
}

static json_t *describe_lines(const char *name, const struct reader *first,
                              const struct reader *second) {
    struct text a = first->line;
    struct text b = second->line;
    size_t column = 0;
    while (column < MIN(a.length, b.length) && a.bytes[column] == b.bytes[column]) {
        column++;
    }
    return json_pack("{ss so sI sI s[oo]}", "kind", "output", "file", json_text(name), "line",
                     (json_int_t)first->line_number, "byte",
                     (json_int_t)(a.bytes + column + 1 - first->whole.bytes), "values",
                     excerpt(a, column), excerpt(b, column));
}

/* `name` is NULL for standard output. */
static bool compare_texts(struct output_comparison *comparison, const struct subject *subject,
                          const char *name, int first, int second) {
    struct reader a = {0};
    struct reader b = {0};
    bool compared = text_map(&a.whole, first) && text_map(&b.whole, second);
    a.rest = a.whole;
    b.rest = b.whole;
    while (compared) {
        advance(&a, subject);
        advance(&b, subject);
        if (a.line.length != b.line.length ||
            memcmp(a.line.bytes, b.line.bytes, a.line.length) != 0) {
            compared = add(comparison, describe_lines(name, &a, &b));
            break;
        }
        if (a.line.length == 0) {
            break;
        }
    }
    comparison->output_bytes += name ? 0 : a.whole.length;
    comparison->ignored_lines += a.ignored;
    text_unmap(&a.whole);
    text_unmap(&b.whole);
    return compared;
}

static bool compare_files(struct output_comparison *comparison, const struct subject *subject,
                          const char *name, int first, int second) {
    if (first >= 0 && second >= 0) {
        return compare_texts(comparison, subject, name, first, second);
    }
    return first == second ||
           add(comparison, json_pack("{ss so s[ss]}", "kind", "written", "file", json_text(name),
                                     "values", first >= 0 ? "written" : "not written",
                                     second >= 0 ? "written" : "not written"));
}

bool outputs_compare(struct output_comparison *comparison, const struct subject *subject,
                     const struct run *first, const struct run *second) {
    *comparison = (struct output_comparison){.differences = json_array()};
    bool compared = compare_texts(comparison, subject, NULL, first->output, second->output);
    for (size_t i = 0; compared && i < subject->file_count; i++) {
        compared = compare_files(comparison, subject, subject->files[i], first->files.items[i].copy,
                                 second->files.items[i].copy);
    }
    struct ending_words a = run_ending(first);
    struct ending_words b = run_ending(second);
    return compared && (strcmp(a.text, b.text) == 0 ||
                        add(comparison, json_pack("{ss s[oo]}", "kind", "ending", "values",
                                                  json_text(a.text), json_text(b.text))));
}
