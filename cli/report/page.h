/* A report is written once, as headings, paragraphs and tables. A page lays them out, for a
 * terminal or for a browser. All text is plain: it is the page that escapes it. */
#ifndef SIDESTREAM_CLI_REPORT_PAGE_H
#define SIDESTREAM_CLI_REPORT_PAGE_H

#include <stdio.h>

#include "cli/json.h"

struct page_style {
    void (*begin)(FILE *out, const char *title);
    void (*opening)(FILE *out, const char *label, const char *text);
    void (*heading)(FILE *out, const char *text);
    void (*paragraph)(FILE *out, const char *text, bool is_warning);
    /* `rows` are arrays of strings, and the first is the header. `columns` has an l or an r for
     * the alignment of each, or a w for prose that may be wrapped. */
    void (*table)(FILE *out, const char *columns, const json_t *rows);
    void (*layer)(FILE *out, const json_t *steps);
    void (*end)(FILE *out);
    size_t most_layers; /* a server's kinds differ mostly in their batch size */
};

extern const struct page_style page_as_text, page_as_html;

/* Shows the `most` largest shapes and busiest kinds. */
void page_write(const struct page_style *style, FILE *out, const json_t *report, size_t most);

/* Prints the words in lines that fit a terminal, the first from `column` and the rest indented as
 * far. Ends the last line. */
void print_wrapped(FILE *out, const char *text, size_t column);

void print_as_html(FILE *out, const char *text);

/* An SVG picture, or several if the layer is too long for one line. */
void draw_layer(FILE *out, const json_t *steps);

#endif
