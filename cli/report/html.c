/* A page for a browser: one file, with no script and nothing to fetch. */
#include "cli/report/fields.h"
#include "cli/report/page.h"

static const char head[] =
    "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
    "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
    "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
    "style-src 'unsafe-inline'\">\n"
    "<style>\n"
    ":root { color-scheme: light dark; --paper: #fff; --ink: #1b1f24; --faint: #59636e;\n"
    "  --rule: #d8dee4; --work: #e9ecef; --gemm: #cfe3ff; --moved: #8fc0ff;\n"
    "  --kernels: #c5ecd0; --prefetch: #ffdf9e; --warning: #fff3d1; }\n"
    "@media (prefers-color-scheme: dark) { :root { --paper: #14181d; --ink: #e6eaee;\n"
    "  --faint: #9aa5b1; --rule: #333b45; --work: #2b323a; --gemm: #1f3a5f; --moved: #1f5cb0;\n"
    "  --kernels: #1d5231; --prefetch: #6b4c0e; --warning: #45350d; } }\n"
    "body { background: var(--paper); color: var(--ink); font: 15px/1.45 system-ui, sans-serif;\n"
    "  max-width: 1120px; margin: 2em auto; padding: 0 1em; overflow-wrap: anywhere; }\n"
    "h1 { font-size: 1.5em; } h2 { font-size: 1.1em; margin: 1.8em 0 .5em; }\n"
    "p { margin: .4em 0; } .key { color: var(--faint); font-size: .9em; }\n"
    ".warning { background: var(--warning); padding: .5em .8em; border-radius: 4px; }\n"
    ".opening { font-size: 1.1em; } .opening b { display: inline-block; width: 5.5em; }\n"
    ".wide { overflow-x: auto; }\n"
    "table { border-collapse: collapse; font-variant-numeric: tabular-nums; }\n"
    "th, td { padding: .25em 1.4em .25em 0; border-bottom: 1px solid var(--rule);\n"
    "  text-align: left; vertical-align: top; white-space: nowrap; }\n"
    "th { color: var(--faint); font-weight: 500; }\n"
    ".r { text-align: right; } .w { white-space: normal; min-width: 16em; }\n"
    "svg { display: block; margin: .6em 0; font-size: 11px; }\n"
    "svg text { fill: var(--ink); text-anchor: middle; }\n"
    "svg .track { fill: var(--faint); text-anchor: start; font-size: 12px; }\n"
    "svg line { stroke: var(--rule); }\n"
    ".work rect { fill: var(--work); } .gemm rect { fill: var(--gemm); }\n"
    ".kernels rect { fill: var(--kernels); }\n"
    ".moved rect { fill: var(--moved); } .prefetch rect { fill: var(--prefetch); }\n"
    "path { fill: none; stroke: var(--faint); stroke-width: 1.2; }\n"
    "path.fork { stroke-dasharray: 3 2; } path.tip { fill: var(--faint); stroke: none; }\n"
    "</style>\n";

void print_as_html(FILE *out, const char *text) {
    for (; *text; text++) {
        if (strchr("&<>\"'", *text)) {
            fprintf(out, "&#%d;", *text);
        } else {
            fputc(*text, out);
        }
    }
}

static void element(FILE *out, const char *name, const char *class, const char *text) {
    fprintf(out, class[0] ? "<%s class=\"%s\">" : "<%s%s>", name, class);
    print_as_html(out, text);
    fprintf(out, "</%s>\n", name);
}

static void begin(FILE *out, const char *title) {
    fputs(head, out);
    element(out, "title", "", title);
    fputs("</head>\n<body>\n", out);
    element(out, "h1", "", title);
}

static void opening(FILE *out, const char *label, const char *text) {
    fputs("<p class=\"opening\">", out);
    element(out, "b", "", label);
    print_as_html(out, text);
    fputs("</p>\n", out);
}

static void heading(FILE *out, const char *text) {
    element(out, "h2", "", text);
}

static void paragraph(FILE *out, const char *text, bool is_warning) {
    element(out, "p", is_warning ? "warning" : "", text);
}

static void table(FILE *out, const char *columns, const json_t *rows) {
    fputs("<div class=\"wide\"><table>\n", out);
    FOR_EACH(row, rows) {
        fputs("<tr>", out);
        FOR_EACH(cell, row) {
            element(out, row_index == 0 ? "th" : "td", (char[]){columns[cell_index], '\0'},
                    json_string_value(cell));
        }
        fputs("</tr>\n", out);
    }
    fputs("</table></div>\n", out);
}

static void layer(FILE *out, const json_t *steps) {
    element(out, "p", "key",
            "Dashed arrows are forks, and solid ones are joins. Nothing waits for a prefetch. "
            "Widths show order, and not time.");
    fputs("<div class=\"wide\">\n", out);
    draw_layer(out, steps);
    fputs("</div>\n", out);
}

static void end(FILE *out) {
    fputs("</body>\n</html>\n", out);
}

const struct page_style page_as_html = {begin, opening, heading, paragraph,
                                        table, layer,   end,     .most_layers = 8};
