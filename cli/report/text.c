/* A page for a terminal. Its texts were cleaned of control characters when they were read. */

#include "cli/report/fields.h"
#include "cli/report/page.h"
#include "cli/report/phrases.h"
#include "cli/terminal.h"

enum {
    LINE_COLUMNS = 100,
    LEAST_PROSE_COLUMNS = 36,
    MOST_TABLE_COLUMNS = 12,
    INDENT = 2,
    LABEL_COLUMNS = 11,
};

void print_wrapped(FILE *out, const char *text, size_t column) {
    size_t room =
        column + LEAST_PROSE_COLUMNS < LINE_COLUMNS ? LINE_COLUMNS - column : LEAST_PROSE_COLUMNS;
    for (size_t used = 0; *(text += strspn(text, " "));) {
        size_t length = strcspn(text, " ");
        if (used > 0 && used + 1 + length > room) {
            fprintf(out, "\n%*s", (int)column, "");
            used = 0;
        }
        used += (size_t)fprintf(out, "%s%.*s", used > 0 ? " " : "", (int)length, text);
        text += length;
    }
    fputc('\n', out);
}

static void begin(FILE *out, const char *title) {
    print_coloured(out, COLOUR_BOLD, title);
    fputc('\n', out);
}

/* Not wrapped, so that each stays one line. */
static void opening(FILE *out, const char *label, const char *text) {
    fprintf(out, "%*s%-*s%s\n", INDENT, "", LABEL_COLUMNS, label, text);
}

static void heading(FILE *out, const char *text) {
    fputc('\n', out);
    begin(out, text);
}

static void paragraph(FILE *out, const char *text, bool is_warning) {
    fprintf(out, "%*s%s", INDENT, "", is_warning ? colour(out, COLOUR_WARNING) : "");
    print_wrapped(out, text, INDENT);
    fputs(is_warning ? colour(out, COLOUR_NONE) : "", out);
}

static void table(FILE *out, const char *columns, const json_t *rows) {
    size_t widths[MOST_TABLE_COLUMNS] = {0};
    FOR_EACH(row, rows) {
        FOR_EACH(cell, row) {
            size_t length = json_string_length(cell);
            widths[cell_index] = length > widths[cell_index] ? length : widths[cell_index];
        }
    }
    FOR_EACH(row, rows) {
        size_t column = 0;
        FOR_EACH(cell, row) {
            column += (size_t)fprintf(out, "%*s", INDENT, "");
            int width = (int)widths[cell_index];
            if (columns[cell_index] != 'r' && !columns[cell_index + 1]) {
                print_wrapped(out, json_string_value(cell), column);
            } else {
                column +=
                    (size_t)fprintf(out, "%*s%s", columns[cell_index] == 'r' ? width : -width,
                                    json_string_value(cell), columns[cell_index + 1] ? "" : "\n");
            }
        }
    }
}

/* Experts would otherwise take a line each. */
static bool continues_run(const json_t *step, const json_t *next) {
    return text_is(step, "step", "gemm") && json_equal(field(step, "gemm"), field(next, "gemm")) &&
           json_equal(field(step, "outcome"), field(next, "outcome"));
}

static void layer(FILE *out, const json_t *steps) {
    int64_t run = 0;
    uint32_t lanes = 0;
    FOR_EACH(step, steps) {
        const json_t *lane = field(step, "lane");
        lanes |= json_is_integer(lane) ? 1U << json_integer_value(lane) : 0;
        run++;
        if (continues_run(step, json_array_get(steps, step_index + 1))) {
            continue;
        }
        if (text_is(step, "step", "work")) {
            fprintf(out, "  home      %s\n",
                    phrase_count(integer_at(step, "calls"), "other call", "other calls").text);
        } else if (text_is(step, "step", "kernels")) {
            fprintf(out, "  lane %-7d%s\n", __builtin_ctz(lanes),
                    phrase_count(integer_at(step, "calls"), "kernel", "kernels").text);
        } else if (text_is(step, "step", "prefetch")) {
            fprintf(out, "  prefetch    %s, beside the next step\n",
                    words_for_bytes(number_at(step, "bytes")).text);
        } else {
            fprintf(out, "  %-10s%s%s %s\n",
                    lanes ? phrase_count(__builtin_popcount(lanes), "lane", "lanes").text : "home",
                    lanes ? "  " : "", phrase_count(run, "GEMM", "GEMMs").text,
                    phrase_shape(field(step, "gemm")).text);
        }
        run = 0;
        lanes = 0;
    }
}

static void end(FILE *out) {
    (void)out;
}

const struct page_style page_as_text = {begin, opening, heading, paragraph,
                                        table, layer,   end,     .most_layers = 1};
