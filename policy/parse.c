/* inih splits each `key = value`. The reader that feeds it takes out comments, indentation and
 * section headers first, because inih would miss an empty section, cut a long name short, and take
 * an indented key for the rest of the value above it. */
#include "policy/parse.h"

#include <ini.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "policy/nearest.h"
#include "policy/rule.h"
#include "policy/values.h"

struct parser {
    struct policy *policy;
    struct policy_mistake *mistake;
    struct span unread;
    uint32_t line;
    enum policy_section section;
    bool semicolon_touches_value;
    uint32_t line_of_key[POLICY_OPTION_COUNT]; /* 0 until it is set */
    size_t rule_capacity;
};

/* Notes a mistake on the current line, and is false. */
#define FAIL(parser, ...)                                                                          \
    ((parser)->mistake->line = (parser)->line,                                                     \
     phrase_append(&(parser)->mistake->cause, __VA_ARGS__), false)

static bool reserve_rule(struct parser *parser) {
    struct policy *policy = parser->policy;
    if (policy->rule_count == parser->rule_capacity) {
        size_t capacity = parser->rule_capacity ? 2 * parser->rule_capacity : 8;
        struct policy_rule *rules = realloc(policy->rules, capacity * sizeof *rules);
        if (!rules) {
            return false;
        }
        policy->rules = rules;
        parser->rule_capacity = capacity;
    }
    return true;
}

static uint32_t hash_of(struct span name) {
    uint32_t hash = 0;
    for (const char *letter = name.start; letter != name.end; letter++) {
        hash = hash * 257 + (uint8_t)ascii_lower(*letter);
    }
    return hash;
}

static bool begin_rule(struct parser *parser, struct span name) {
    struct policy *policy = parser->policy;
    if (policy->rule_count == POLICY_MAX_RULES) {
        return FAIL(parser, "more than %d rules", POLICY_MAX_RULES);
    }
    if (!span_is_printable(name)) {
        return FAIL(parser, "the rule's name has a control character");
    }
    uint32_t hash = hash_of(name);
    /* Some INI readers merge two sections of one name, so neither reading is a safe guess. */
    for (size_t i = 0; i < policy->rule_count && !span_is_empty(name); i++) {
        const struct rule_match *other = &policy->rules[i].match;
        if (policy->rules[i].name_hash == hash && span_equals(name, other->rule_name)) {
            return FAIL(parser, "there is already a rule '%s', on line %" PRIu32, other->rule_name,
                        other->rule_line);
        }
    }
    char *name_copy = reserve_rule(parser) ? strndup(name.start, span_length(name)) : NULL;
    if (!name_copy) {
        return FAIL(parser, "out of memory");
    }
    struct policy_rule *rule = &policy->rules[policy->rule_count++];
    *rule = (struct policy_rule){.match = {.rule_name = name_copy, .rule_line = parser->line},
                                 .name_hash = hash};
    policy_values_init(POLICY_SECTION_RULE, rule);
    for (size_t i = 0; i < POLICY_OPTION_COUNT; i++) {
        if (policy_options[i].section == POLICY_SECTION_RULE) {
            parser->line_of_key[i] = 0;
        }
    }
    return true;
}

static bool refuse_section(struct parser *parser, struct span title) {
    struct span rest = title;
    struct nearest nearest = nearest_to(span_take_until(&rest, " \t"));
    for (enum policy_section section = POLICY_SECTION_POOL; section < POLICY_SECTION_COUNT;
         section++) {
        nearest_offer(&nearest, policy_section_names[section]);
    }
    struct phrase hint = {""};
    if (nearest.word && !span_equals(nearest.typed, nearest.word)) {
        nearest_suggest(&nearest, &hint);
    }
    return FAIL(parser,
                "unknown section [" SPAN_FORMAT
                "]; expected [pool], [prefetch], [graph] or [rule NAME]%s",
                SPAN_ARGUMENTS(title), hint.text);
}

/* `header` is what follows the opening bracket. */
static bool begin_section(struct parser *parser, struct span header) {
    struct span title = span_trim(span_take_until(&header, "]"));
    if (!span_take_prefix(&header, "]")) {
        return FAIL(parser, "the section header has no closing ]");
    }
    if (!span_is_empty(span_trim(span_take_until(&header, ";#")))) {
        return FAIL(parser, "only a comment may follow a section header on its line");
    }
    if (span_length(title) > POLICY_MAX_LINE_BYTES) {
        return FAIL(parser, "the section header is longer than %d bytes", POLICY_MAX_LINE_BYTES);
    }
    for (enum policy_section section = POLICY_SECTION_POOL; section < POLICY_SECTION_COUNT;
         section++) {
        struct span name = title;
        if (!span_take_prefix(&name, policy_section_names[section])) {
            continue;
        }
        bool blank_before_name = span_trim(name).start != name.start;
        if (span_is_empty(name) || (section == POLICY_SECTION_RULE && blank_before_name)) {
            parser->section = section;
            return section != POLICY_SECTION_RULE || begin_rule(parser, span_unquote(name));
        }
    }
    return refuse_section(parser, title);
}

static const struct policy_option *find_option(enum policy_section section, struct span key) {
    for (size_t i = 0; i < POLICY_OPTION_COUNT; i++) {
        if (policy_options[i].section == section && span_equals(key, policy_options[i].key)) {
            return &policy_options[i];
        }
    }
    return NULL;
}

static bool refuse_key(struct parser *parser, struct span key) {
    struct phrase keys_here = {""};
    struct nearest here = nearest_to(key);
    const struct policy_option *elsewhere = NULL;
    for (size_t i = 0; i < POLICY_OPTION_COUNT; i++) {
        const struct policy_option *option = &policy_options[i];
        if (option->section == parser->section) {
            phrase_append_item(&keys_here, option->key);
            nearest_offer(&here, option->key);
        } else if (span_equals(key, option->key)) {
            elsewhere = option;
        }
    }
    struct phrase hint = {""};
    bool suggested = nearest_suggest(&here, &hint);
    if (elsewhere) {
        return elsewhere->section == POLICY_SECTION_TOP
                   ? FAIL(parser, "'%s' belongs above the first section%s", elsewhere->key,
                          hint.text)
                   : FAIL(parser, "'%s' belongs in a [%s] section%s", elsewhere->key,
                          policy_section_names[elsewhere->section], hint.text);
    }
    return FAIL(parser, "unknown key '" SPAN_FORMAT "'%s%s", SPAN_ARGUMENTS(key),
                suggested ? hint.text : "; the keys here are: ", suggested ? "" : keys_here.text);
}

static bool set_key(struct parser *parser, struct span key, const char *value) {
    const struct policy_option *option = find_option(parser->section, key);
    if (!option) {
        return refuse_key(parser, key);
    }
    uint32_t *line_of_key = &parser->line_of_key[option - policy_options];
    if (*line_of_key != 0) {
        return FAIL(parser, "'%s' is already set, on line %" PRIu32, option->key, *line_of_key);
    }
    *line_of_key = parser->line;
    if (policy_option_is_setting(option)) {
        parser->policy->origins[option - policy_options - POLICY_FIRST_SETTING] = parser->line;
    }
    /* `dtype = f16; bf16` may be a list, and dropping its tail as a comment would be silent. */
    bool is_list = option->kind == POLICY_KIND_WORD_SET || option->kind == POLICY_KIND_NUMBER_SET ||
                   option->kind == POLICY_KIND_PATTERNS;
    if (is_list && parser->semicolon_touches_value) {
        return FAIL(parser, "%s: put commas between the items, and a space before a comment",
                    option->key);
    }
    void *owner = parser->policy;
    if (option->section == POLICY_SECTION_RULE) {
        owner = &parser->policy->rules[parser->policy->rule_count - 1];
    }
    struct phrase cause = {""};
    return policy_value_parse(option, span_of(value), owner, &cause) ||
           FAIL(parser, "%s = %s: %s", option->key, value, cause.text);
}

static int on_key(void *parser, const char *section, const char *key, const char *value) {
    (void)section;
    return set_key(parser, span_unquote(span_of(key)), value);
}

static struct span take_line(struct parser *parser) {
    struct span line = span_take_until(&parser->unread, "\r\n");
    span_take_prefix(&parser->unread, "\r");
    span_take_prefix(&parser->unread, "\n");
    parser->line++;
    return line;
}

/* Deals with everything on the line but a `key = value`, which it leaves in `setting`. */
static bool read_line(struct parser *parser, size_t room, struct span *setting) {
    struct span line = span_trim(take_line(parser));
    *setting = span_of("");
    if (memchr(line.start, '\0', span_length(line))) {
        return FAIL(parser, "a NUL byte; a policy is UTF-8 text");
    }
    if (span_take_prefix(&line, "[")) {
        return begin_section(parser, line);
    }
    *setting = span_trim(span_take_until(&line, ";#"));
    parser->semicolon_touches_value =
        setting->end == line.start && span_take_prefix(&line, ";") && !span_is_empty(line);
    if (span_length(*setting) > POLICY_MAX_LINE_BYTES || span_length(*setting) >= room) {
        return FAIL(parser, "the line is longer than %d bytes, not counting its comment",
                    POLICY_MAX_LINE_BYTES);
    }
    return true;
}

/* Gives inih one line for each line of the file, so that both count alike. */
static char *feed_inih(char *buffer, int size, void *context) {
    struct parser *parser = context;
    struct span setting;
    if (parser->mistake->line != 0 || span_is_empty(parser->unread) ||
        !read_line(parser, (size_t)size, &setting)) {
        return NULL;
    }
    memcpy(buffer, setting.start, span_length(setting));
    buffer[span_length(setting)] = '\0';
    return buffer;
}

static bool is_utf16(struct span text) {
    if (span_take_prefix(&text, "\xff\xfe") || span_take_prefix(&text, "\xfe\xff")) {
        return true;
    }
    /* With no byte order mark, every other byte of ASCII text is zero. */
    const char *bytes = text.start;
    return span_length(text) >= 4 && !bytes[0] == !bytes[2] && !bytes[1] == !bytes[3] &&
           !bytes[0] != !bytes[1];
}

static bool check_whole_text(struct parser *parser) {
    if (is_utf16(parser->unread)) {
        parser->line = 1;
        return FAIL(parser, "the file is UTF-16; save it as UTF-8");
    }
    if (span_length(parser->unread) > POLICY_MAX_FILE_BYTES) {
        parser->unread.end = parser->unread.start + POLICY_MAX_FILE_BYTES + 1;
        while (!span_is_empty(parser->unread)) {
            take_line(parser);
        }
        return FAIL(parser, "the file is larger than %d MiB", POLICY_MAX_FILE_BYTES >> 20);
    }
    return true;
}

bool policy_parse(struct policy *policy, struct span text, struct policy_mistake *mistake) {
    *mistake = (struct policy_mistake){0};
    struct parser parser = {.policy = policy, .mistake = mistake, .unread = text};
    if (!check_whole_text(&parser)) {
        return false;
    }
    int bad_line = ini_parse_stream(feed_inih, &parser, on_key, &parser);
    if (bad_line < 0) {
        return FAIL(&parser, "out of memory");
    }
    /* inih reads on past a line that it cannot split, so a mistake noted here may be later. */
    if (bad_line > 0 && (uint32_t)bad_line != mistake->line) {
        *mistake = (struct policy_mistake){
            (uint32_t)bad_line, {"expected `key = value`, a [section], or a comment after ; or #"}};
    }
    return mistake->cause.text[0] == '\0';
}
