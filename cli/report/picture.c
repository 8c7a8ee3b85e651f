/* Draws a layer: the home stream, with prefetches above it and lanes below. A long layer is broken
 * into bands, at places where no lane is pending. */
#include "cli/report/fields.h"
#include "cli/report/page.h"
#include "cli/report/phrases.h"

/* In pixels. */
enum {
    LABELS_WIDTH = 64,
    BAND_WIDTH = 1110,
    LEAST_BOX_WIDTH = 60,
    LETTER_WIDTH = 7,
    BOX_HEIGHT = 32,
    TRACK_HEIGHT = 42,
    SPACE = 6,
    ARROW_SPACE = 30,
    TIP = 5,
};

enum {
    TRACK_PREFETCH,
    TRACK_HOME,
    TRACK_FIRST_LANE,
    TRACKS = TRACK_FIRST_LANE + RECORD_LANES,
};

struct box {
    const char *class;
    struct words name, detail;
    int track, left, right;
};

struct arrow {
    const char *class;
    int from_track, from, to_track, to;
};

struct band {
    struct box boxes[RECORD_LAYER_STEPS + 1];
    struct arrow arrows[(RECORD_LAYER_STEPS + 1) * TRACKS];
    int box_count, arrow_count;
    int end[TRACKS];  /* of the last box on each, or zero */
    uint32_t pending; /* a bit for each track that has yet to join */
};

static int larger(int a, int b) {
    return a > b ? a : b;
}

static struct box box_of(const json_t *step) {
    struct box box = {.class = "work", .track = TRACK_HOME};
    if (text_is(step, "step", "prefetch")) {
        box = (struct box){
            "prefetch", {"prefetch"}, words_for_bytes(number_at(step, "bytes")), TRACK_PREFETCH, 0,
            0};
    } else if (text_is(step, "step", "gemm")) {
        const json_t *lane = field(step, "lane");
        box.class = json_is_integer(lane) ? "moved" : "gemm";
        box.track =
            json_is_integer(lane) ? TRACK_FIRST_LANE + (int)json_integer_value(lane) : TRACK_HOME;
        box.name = phrase_shape(field(step, "gemm"));
        snprintf(box.detail.text, WORDS_SIZE, "%s", text_at(step, "outcome"));
    } else if (text_is(step, "step", "kernels")) {
        box.class = "kernels";
        box.track = TRACK_FIRST_LANE + (int)integer_at(step, "lane");
        box.name = phrase_number(integer_at(step, "calls"));
        snprintf(box.detail.text, WORDS_SIZE, "kernel%s",
                 integer_at(step, "calls") == 1 ? "" : "s");
    } else {
        box.name = (struct words){"other"};
        box.detail = phrase_count(integer_at(step, "calls"), "call", "calls");
    }
    return box;
}

static int width_of(const struct box *box) {
    int letters = larger((int)strlen(box->name.text), (int)strlen(box->detail.text));
    return larger(LEAST_BOX_WIDTH, LETTER_WIDTH * letters + 2 * SPACE);
}

static uint32_t tracks_awaited(const struct band *band, const json_t *step, int track) {
    uint32_t tracks = text_is(step, "step", "work") ? UINT32_MAX : 0;
    FOR_EACH(lane, field(step, "after")) {
        tracks |= 1U << (TRACK_FIRST_LANE + json_integer_value(lane));
    }
    return tracks & band->pending & ~(1U << track);
}

/* If the last box is a prefetch, lines the two up. Returns where `box` then starts. */
static int start_with_prefetch(struct band *band, const struct box *box) {
    struct box *last = band->box_count > 0 ? &band->boxes[band->box_count - 1] : NULL;
    if (!last || last->track != TRACK_PREFETCH || box->track == TRACK_PREFETCH) {
        return box->left;
    }
    last->left = larger(last->left, box->left);
    last->right = band->end[TRACK_PREFETCH] = last->left + width_of(last);
    band->arrows[band->arrow_count - 1].to = last->left;
    return last->left;
}

static void place(struct band *band, struct box box, uint32_t awaited) {
    int home_end = larger(band->end[TRACK_HOME], LABELS_WIDTH);
    /* A lane whose last step began after the home stream's last work needs no second arrow. */
    bool forks = box.track != TRACK_HOME &&
                 (!(band->pending >> box.track & 1) || band->end[box.track] <= home_end);
    box.left = larger(band->end[box.track] + SPACE, home_end + (forks ? ARROW_SPACE : SPACE));
    for (int track = 0; track < TRACKS; track++) {
        box.left =
            awaited >> track & 1 ? larger(box.left, band->end[track] + ARROW_SPACE) : box.left;
    }
    box.left = start_with_prefetch(band, &box);
    box.right = box.left + width_of(&box);
    for (int track = 0; track < TRACKS; track++) {
        if (awaited >> track & 1) {
            band->arrows[band->arrow_count++] =
                (struct arrow){"join", track, band->end[track], box.track, box.left};
        }
    }
    if (forks) {
        band->arrows[band->arrow_count++] =
            (struct arrow){"fork", TRACK_HOME, home_end, box.track, box.left};
    }
    band->pending &= box.track == TRACK_HOME ? ~awaited : UINT32_MAX;
    band->pending |= box.track >= TRACK_FIRST_LANE ? 1U << box.track : 0;
    band->end[box.track] = box.right;
    band->boxes[band->box_count++] = box;
}

/* For a join with no box to point at: at the end, or before a prefetch that starts with work. */
static void join_all(struct band *band) {
    int end = 0;
    for (int track = 0; track < TRACKS; track++) {
        end = band->pending >> track & 1 ? larger(end, band->end[track] + ARROW_SPACE) : end;
    }
    for (int track = 0; track < TRACKS; track++) {
        if (band->pending >> track & 1) {
            band->arrows[band->arrow_count++] =
                (struct arrow){"join", track, band->end[track], TRACK_HOME, end};
        }
    }
    band->end[TRACK_HOME] = larger(band->end[TRACK_HOME], end);
    band->pending = 0;
}

/* Places steps until a band may end: with no lane pending, and no prefetch parted from its work. */
static size_t place_group(struct band *band, const json_t *steps, size_t next) {
    for (bool may_end = false; !may_end && next < json_array_size(steps);) {
        const json_t *step = json_array_get(steps, next++);
        struct box box = box_of(step);
        bool is_prefetch = box.track == TRACK_PREFETCH;
        if (is_prefetch && text_is(json_array_get(steps, next), "step", "work")) {
            join_all(band);
        }
        place(band, box, tracks_awaited(band, step, box.track));
        may_end = band->pending == 0 && !is_prefetch;
    }
    if (band->pending != 0) {
        join_all(band);
    }
    return next;
}

static int width_of_band(const struct band *band) {
    int width = 0;
    for (int track = 0; track < TRACKS; track++) {
        width = larger(width, band->end[track] + SPACE);
    }
    return width;
}

static void draw_arrow(FILE *out, const struct arrow *arrow, const int middle[TRACKS]) {
    int from_y = middle[arrow->from_track];
    int to_y = middle[arrow->to_track];
    int bend = arrow->to - ARROW_SPACE / 2 - 2;
    fprintf(out, "<path class=\"%s\" d=\"M%d %dH%dV%dH%d\"/>", arrow->class, arrow->from, from_y,
            bend, to_y, arrow->to - TIP);
    fprintf(out, "<path class=\"tip\" d=\"M%d %dl-%d -3v6z\"/>\n", arrow->to, to_y, TIP + 1);
}

static void draw_text(FILE *out, int x, int y, const char *text) {
    fprintf(out, "<text x=\"%d\" y=\"%d\">", x, y);
    print_as_html(out, text);
    fputs("</text>", out);
}

static void draw_band(FILE *out, const struct band *band) {
    int middle[TRACKS] = {0};
    int height = 0;
    for (int track = 0; track < TRACKS; track++) {
        if (band->end[track] != 0 || track == TRACK_HOME) {
            middle[track] = height + TRACK_HEIGHT / 2;
            height += TRACK_HEIGHT;
        }
    }
    int width = width_of_band(band);
    fprintf(out,
            "<svg width=\"%d\" height=\"%d\" role=\"img\" aria-label=\"The home stream, its lanes "
            "and its prefetches\">\n",
            width, height);
    for (int track = 0; track < TRACKS; track++) {
        int y = middle[track];
        if (y == 0) {
            continue;
        }
        fprintf(out, "<line x1=\"%d\" x2=\"%d\" y1=\"%d\" y2=\"%d\"/>", LABELS_WIDTH, width, y, y);
        fprintf(out, "<text class=\"track\" y=\"%d\">", y + 4);
        if (track >= TRACK_FIRST_LANE) {
            fprintf(out, "lane %d</text>\n", track - TRACK_FIRST_LANE);
        } else {
            fprintf(out, "%s</text>\n", track == TRACK_HOME ? "home" : "prefetch");
        }
    }
    for (int i = 0; i < band->arrow_count; i++) {
        draw_arrow(out, &band->arrows[i], middle);
    }
    for (const struct box *box = band->boxes; box < band->boxes + band->box_count; box++) {
        int y = middle[box->track];
        fprintf(out,
                "<g class=\"%s\"><rect x=\"%d\" y=\"%d\" width=\"%d\" height=\"%d\" rx=\"4\"/>",
                box->class, box->left, y - BOX_HEIGHT / 2, box->right - box->left, BOX_HEIGHT);
        draw_text(out, (box->left + box->right) / 2, y - 2, box->name.text);
        draw_text(out, (box->left + box->right) / 2, y + 11, box->detail.text);
        fputs("</g>\n", out);
    }
    fputs("</svg>\n", out);
}

void draw_layer(FILE *out, const json_t *steps) {
    struct band band = {0};
    for (size_t next = 0; next < json_array_size(steps);) {
        struct band longer = band;
        size_t after = place_group(&longer, steps, next);
        if (band.box_count > 0 && width_of_band(&longer) > BAND_WIDTH) {
            draw_band(out, &band);
            fputs("<p class=\"key\">continued:</p>\n", out);
            band = (struct band){0};
        } else {
            band = longer;
            next = after;
        }
    }
    draw_band(out, &band);
}
