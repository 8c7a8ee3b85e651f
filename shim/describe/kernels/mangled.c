#include "shim/describe/kernels/mangled.h"

enum {
    MOST_DEPTH = 48,
    MOST_ARGUMENTS = 16,
    MOST_DIGITS = 18,
};

static const struct term other = {.kind = TERM_OTHER};
static const struct term standard = {TERM_NAME, 3, .text = "std"};

static const struct term *read_type(struct mangled *from);
static const struct term *read_name(struct mangled *from, const struct term *scope);

static bool take(struct mangled *from, const char *text) {
    size_t length = strlen(text);
    bool is_next = strncmp(from->at, text, length) == 0;
    from->at += is_next ? length : 0;
    return is_next;
}

static bool next_is_one_of(const struct mangled *from, const char *letters) {
    return *from->at != '\0' && strchr(letters, *from->at) != NULL;
}

static bool next_is_digit(const struct mangled *from) {
    return *from->at >= '0' && *from->at <= '9';
}

/* -1 if there is none. */
static int64_t read_number(struct mangled *from) {
    int64_t number = next_is_digit(from) ? 0 : -1;
    for (uint32_t digits = 0; digits < MOST_DIGITS && next_is_digit(from); digits++) {
        number = 10 * number + (*from->at++ - '0');
    }
    return number;
}

static struct term *keep(struct mangled *from, struct term term) {
    return from->term_count < MOST_TERMS
               ? memcpy(&from->terms[from->term_count++], &term, sizeof term)
               : NULL;
}

/* Later parts of the name refer to such terms by their number. */
static const struct term *remember(struct mangled *from, const struct term *term) {
    return term != NULL && from->substitution_count < MOST_TERMS
               ? from->substitutions[from->substitution_count++] = term
               : NULL;
}

/* After the S. */
static const struct term *read_substitution(struct mangled *from) {
    if (next_is_one_of(from, "tabsiod")) {
        return *from->at++ == 't' ? &standard : &other;
    }
    uint32_t index = 0;
    bool has_number = *from->at != '_';
    for (; index < MOST_TERMS && (next_is_digit(from) || (*from->at >= 'A' && *from->at <= 'Z'));
         from->at++) {
        index =
            36 * index + (uint32_t)(next_is_digit(from) ? *from->at - '0' : *from->at - 'A' + 10);
    }
    index += has_number;
    return take(from, "_") && index < from->substitution_count ? from->substitutions[index] : NULL;
}

static const struct term *read_argument(struct mangled *from) {
    if (!take(from, "L")) {
        return read_type(from);
    }
    const struct term *type = read_type(from);
    int64_t sign = take(from, "n") ? -1 : 1;
    int64_t number = read_number(from);
    return type != NULL && number >= 0 && take(from, "E")
               ? keep(from, (struct term){TERM_LITERAL, .value = sign * number})
               : NULL;
}

/* Up to an E. Returns a copy of `owner` that has them. */
static struct term *read_list(struct mangled *from, const struct term *owner) {
    const struct term *items[MOST_ARGUMENTS];
    uint32_t count = 0;
    while (owner != NULL && !take(from, "E")) {
        if (count == MOST_ARGUMENTS || (items[count++] = read_argument(from)) == NULL) {
            return NULL;
        }
    }
    struct term *term =
        owner != NULL && from->list_length + count <= MOST_TERMS ? keep(from, *owner) : NULL;
    if (term != NULL) {
        term->arguments = &from->lists[from->list_length];
        term->argument_count = count;
        for (uint32_t i = 0; i < count; i++) {
            from->lists[from->list_length++] = items[i];
        }
    }
    return term;
}

static const struct term *read_component(struct mangled *from, const struct term *scope) {
    if (take(from, "Ul")) {
        struct term *lambda = read_list(from, &(struct term){TERM_LAMBDA, .scope = scope});
        if (lambda != NULL) {
            lambda->value = read_number(from) + 2;
        }
        return take(from, "_") ? lambda : NULL;
    }
    if (take(from, "cl")) {
        return keep(from, (struct term){TERM_OTHER, .scope = scope});
    }
    (void)take(from, "L"); /* static */
    int64_t length = read_number(from);
    if (length <= 0 || strnlen(from->at, (size_t)length) != (size_t)length) {
        return NULL;
    }
    const struct term *name =
        keep(from, (struct term){TERM_NAME, (uint32_t)length, from->at, .scope = scope});
    from->at += length;
    from->last_name = from->depth == 0 && name != NULL ? name : from->last_name;
    return name;
}

/* After the T. */
static const struct term *read_template_parameter(struct mangled *from) {
    read_number(from);
    return take(from, "_") ? &other : NULL;
}

/* After the N. Each prefix can be referred to, but not the whole. */
static const struct term *read_nested_name(struct mangled *from, const struct term *scope) {
    while (next_is_one_of(from, "rVKRO")) {
        from->at++;
    }
    const struct term *name = scope;
    do {
        if (take(from, "S")) {
            name = read_substitution(from);
            continue;
        }
        name = take(from, "I")   ? read_list(from, name)
               : take(from, "T") ? read_template_parameter(from)
                                 : read_component(from, name);
        name = *from->at != 'E' ? remember(from, name) : name;
    } while (name != NULL && !take(from, "E"));
    return name;
}

/* After the Z: a function, and something inside it. */
static const struct term *read_local_name(struct mangled *from) {
    if (++from->depth > MOST_DEPTH) {
        return NULL;
    }
    const struct term *function = read_name(from, NULL);
    const struct term *name =
        function != NULL && read_list(from, &other) != NULL ? read_name(from, function) : NULL;
    if (*from->at == '_' && from->at[1] >= '0' && from->at[1] <= '9') {
        from->at += 2;
    }
    from->depth--;
    return name;
}

static const struct term *read_name(struct mangled *from, const struct term *scope) {
    if (take(from, "N")) {
        return read_nested_name(from, scope);
    }
    if (take(from, "Z")) {
        return read_local_name(from);
    }
    const struct term *name = read_component(from, take(from, "St") ? &standard : scope);
    return take(from, "I") ? read_list(from, remember(from, name)) : name;
}

static const struct term *read_compound_type(struct mangled *from) {
    if (next_is_one_of(from, "rVK")) {
        while (next_is_one_of(from, "rVK")) {
            from->at++;
        }
        return read_type(from);
    }
    if (take(from, "R") || take(from, "O")) {
        return read_type(from);
    }
    if (take(from, "P")) {
        return read_type(from) != NULL ? &other : NULL;
    }
    if (take(from, "F")) {
        return read_list(from, &other);
    }
    if (take(from, "T")) {
        const struct term *parameter = read_template_parameter(from);
        return take(from, "I") ? read_list(from, remember(from, parameter)) : parameter;
    }
    return read_name(from, NULL);
}

static const struct term *read_type(struct mangled *from) {
    if (next_is_one_of(from, "vwbcahstijlmxynofdegz")) {
        return keep(from, (struct term){TERM_BUILTIN, 1, .text = from->at++});
    }
    if (++from->depth > MOST_DEPTH) {
        return NULL;
    }
    const struct term *type = NULL;
    if (strncmp(from->at, "St", 2) != 0 && take(from, "S")) {
        type = read_substitution(from);
        type = take(from, "I") ? remember(from, read_list(from, type)) : type;
    } else {
        type = remember(from, read_compound_type(from));
    }
    from->depth--;
    return type;
}

const struct term *mangled_read(struct mangled *mangled, const char *name) {
    mangled->term_count = mangled->list_length = mangled->substitution_count = mangled->depth = 0;
    mangled->last_name = NULL;
    mangled->at = name;
    return take(mangled, "_Z") ? read_name(mangled, NULL) : NULL;
}

const struct term *term_argument(const struct term *term, uint32_t index) {
    return index < term->argument_count ? term->arguments[index] : &other;
}

bool term_is(const struct term *term, const char *name) {
    return term->kind == TERM_NAME && strncmp(term->text, name, term->length) == 0 &&
           name[term->length] == '\0';
}

bool term_is_within(const struct term *term, const char *name) {
    while (term->scope != NULL) {
        term = term->scope;
    }
    return term_is(term, name);
}

const struct term *term_enclosing(const struct term *lambda) {
    const struct term *scope = lambda->kind == TERM_LAMBDA ? lambda : NULL;
    while (scope != NULL && scope->kind != TERM_NAME) {
        scope = scope->scope;
    }
    return scope != NULL ? scope : &other;
}

int64_t term_number(const struct term *term, uint32_t index, int64_t otherwise) {
    const struct term *argument = term_argument(term, index);
    return argument->kind == TERM_LITERAL ? argument->value : otherwise;
}
