#include "cli/policy_json.h"

#include <stdlib.h>

#include "cli/json.h"
#include "policy/rule.h"
#include "policy/values.h"
#include "policy/warnings.h"

/* These two take both references, and give NULL if anything is or goes missing. */
static json_t *with_item(json_t *array, json_t *item) {
    if (json_array_append_new(array, item) != 0) {
        json_decref(array);
        return NULL;
    }
    return array;
}

static json_t *with_member(json_t *object, const char *key, json_t *value) {
    if (json_object_set_new(object, key, value) != 0) {
        json_decref(object);
        return NULL;
    }
    return object;
}

static json_t *list_to_json(struct span list, bool of_numbers) {
    json_t *array = json_array();
    for (struct span item; span_take_item(&list, &item);) {
        array = with_item(array, of_numbers ? json_integer(strtol(item.start, NULL, 10))
                                            : json_text_of_length(item.start, span_length(item)));
    }
    return array;
}

static json_t *range_to_json(const struct policy_range *range) {
    return json_pack("{s:I, s:o}", "min", (json_int_t)range->low, "max",
                     range->high == UINT64_MAX ? json_null()
                                               : json_integer((json_int_t)range->high));
}

static json_t *value_to_json(const struct policy_option *option, const void *owner,
                             const char *text) {
    const void *field = (const char *)owner + option->offset;
    switch (option->kind) {
    case POLICY_KIND_VERSION:
    case POLICY_KIND_COUNT:
    case POLICY_KIND_COUNT_OR_AUTO:
    case POLICY_KIND_SHARE_OR_AUTO:
        return *(const uint32_t *)field == POLICY_NUMBER_AUTO
                   ? json_text(text)
                   : json_integer(*(const uint32_t *)field);
    case POLICY_KIND_SIZE:
    case POLICY_KIND_SIZE_OR_AUTO:
        return *(const uint64_t *)field == POLICY_BYTES_AUTO
                   ? json_text(text)
                   : json_integer((json_int_t) * (const uint64_t *)field);
    case POLICY_KIND_RANGE:
    case POLICY_KIND_SIZE_RANGE:
        return range_to_json(field);
    case POLICY_KIND_WORD_SET:
    case POLICY_KIND_NUMBER_SET:
    case POLICY_KIND_PATTERNS:
        return list_to_json(span_of(text), option->kind == POLICY_KIND_NUMBER_SET);
    default:
        return json_text(text);
    }
}

static json_t *with_keys(json_t *object, enum policy_section section, const void *owner) {
    for (size_t i = 0; i < POLICY_OPTION_COUNT; i++) {
        const struct policy_option *option = &policy_options[i];
        if (option->section != section) {
            continue;
        }
        struct phrase value = policy_value_format(option, owner);
        if (value.text[0]) {
            object = with_member(object, option->key, value_to_json(option, owner, value.text));
        }
    }
    return object;
}

static json_t *remark_to_json(uint32_t line, const char *text) {
    return json_pack("{s:I, s:o}", "line", (json_int_t)line, "message", json_text(text));
}

static void add_warning(void *context, uint32_t line, const char *text) {
    json_t **warnings = context;
    *warnings = with_item(*warnings, remark_to_json(line, text));
}

json_t *policy_to_json(const struct policy *policy) {
    json_t *object = json_pack("{s:o, s:b}", "file", json_text(policy->path), "valid", true);
    object = with_keys(object, POLICY_SECTION_TOP, policy);
    for (enum policy_section section = POLICY_SECTION_POOL; section < POLICY_SECTION_RULE;
         section++) {
        object = with_member(object, policy_section_names[section],
                             with_keys(json_object(), section, policy));
    }
    json_t *rules = json_array();
    for (size_t i = 0; i < policy->rule_count; i++) {
        const struct policy_rule *rule = &policy->rules[i];
        json_t *head = json_pack("{s:o, s:I}", "name", json_text(rule->match.rule_name), "line",
                                 (json_int_t)rule->match.rule_line);
        rules = with_item(rules, with_keys(head, POLICY_SECTION_RULE, rule));
    }
    json_t *warnings = json_array();
    policy_find_warnings(policy, add_warning, &warnings);
    return with_member(with_member(object, "rules", rules), "warnings", warnings);
}

json_t *policy_mistake_to_json(const char *path, const struct policy_mistake *mistake) {
    return json_pack("{s:o, s:b, s:o}", "file", json_text(path), "valid", false, "error",
                     remark_to_json(mistake->line, mistake->cause.text));
}

json_t *policy_keys_to_json(void) {
    json_t *keys = json_array();
    for (size_t i = 0; i < POLICY_OPTION_COUNT; i++) {
        const struct policy_option *option = &policy_options[i];
        struct phrase variable = policy_option_variable(option);
        keys = with_item(
            keys, json_pack("{s:s, s:s, s:b, s:s, s:s?, s:s?, s:s}", "section",
                            policy_section_names[option->section], "key", option->key, "is_test",
                            option->is_test, "values", policy_value_allowed(option).text, "default",
                            option->default_value, "variable",
                            variable.text[0] ? variable.text : NULL, "help", option->help));
    }
    return with_member(json_object(), "keys", keys);
}
