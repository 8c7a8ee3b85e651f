#include "policy/warnings.h"

#include <inttypes.h>
#include <limits.h>

#include "policy/cover.h"

static bool takes_batches(enum policy_entry entry) {
    return entry != POLICY_ENTRY_GEMM && entry != POLICY_ENTRY_GEMM_EX &&
           entry != POLICY_ENTRY_GEMV;
}

static const char *why_not_through(const struct policy_rule *rule, enum policy_entry entry) {
    bool is_gemv = entry == POLICY_ENTRY_GEMV || entry == POLICY_ENTRY_GEMV_BATCHED;
    if (!takes_batches(entry) && rule->batch.low > 1) {
        return "that entry point has a batch of 1";
    }
    if (is_gemv && rule->n.low > 1) {
        return "a gemv has n = 1";
    }
    if (is_gemv && !policy_set_has(rule->transposes, POLICY_TRANSPOSES_NN) &&
        !policy_set_has(rule->transposes, POLICY_TRANSPOSES_TN)) {
        return "a gemv is nn or tn";
    }
    return NULL;
}

static uint64_t weight_of(uint64_t outer, uint64_t k, uint64_t element_bits) {
    uint64_t bits = 0;
    bool overflows = __builtin_mul_overflow(outer, k, &bits) ||
                     __builtin_mul_overflow(bits, element_bits, &bits);
    return overflows ? UINT64_MAX : bits / CHAR_BIT;
}

static bool weight_can_fit(const struct policy_rule *rule) {
    static const struct policy_range element_bits[] = {
        [POLICY_DTYPE_F16] = {16, 16},   [POLICY_DTYPE_BF16] = {16, 16},
        [POLICY_DTYPE_F32] = {32, 32},   [POLICY_DTYPE_F64] = {64, 64},
        [POLICY_DTYPE_FP8] = {8, 8},     [POLICY_DTYPE_INT8] = {8, 8},
        [POLICY_DTYPE_OTHER] = {0, 128},
    };
    uint64_t longest = rule->m.high > rule->n.high ? rule->m.high : rule->n.high;
    for (uint32_t dtype = 0; dtype <= POLICY_DTYPE_OTHER; dtype++) {
        struct policy_range bits = element_bits[dtype];
        if (policy_set_has(rule->dtypes, dtype) &&
            weight_of(rule->m.low, rule->k.low, bits.low) <= rule->weight_bytes.high &&
            weight_of(longest, rule->k.high, bits.high) >= rule->weight_bytes.low) {
            return true;
        }
    }
    return false;
}

/* Why no GEMM passes the rule's tests, or NULL. */
static const char *why_empty(const struct policy_rule *rule) {
    if (rule->m.high == 0 || rule->n.high == 0 || rule->k.high == 0 || rule->batch.high == 0 ||
        rule->weight_bytes.high == 0) {
        return "a GEMM with a size of 0 does no work";
    }
    if (!weight_can_fit(rule)) {
        return "no GEMM with such an m, n, k and dtype has such a weight_bytes";
    }
    const char *reason = NULL;
    for (enum policy_entry entry = POLICY_ENTRY_GEMM; entry <= POLICY_ENTRY_LT; entry++) {
        if (policy_set_has(rule->entries, entry) && !(reason = why_not_through(rule, entry))) {
            return NULL;
        }
    }
    return reason;
}

static struct phrase title_of(const struct policy_rule *rule) {
    struct phrase title = {""};
    const char *name = rule->match.rule_name;
    phrase_append(&title, "[rule%s%s]", name[0] ? " " : "", name);
    return title;
}

/* Appends the rest of a sentence about the rule, or nothing. */
static void judge_tests(const struct policy *policy, size_t index, uint64_t *steps_left,
                        struct phrase *text) {
    const char *reason = why_empty(&policy->rules[index]);
    if (reason) {
        phrase_append(text, "can never match: %s", reason);
        return;
    }
    if (*steps_left == 0) {
        return;
    }
    struct cover cover = cover_find(policy, index, steps_left);
    if (cover.is_whole && cover.first == cover.last) {
        phrase_append(text, "can never match: %s, on line %" PRIu32 ", takes all its GEMMs first",
                      title_of(cover.first).text, cover.first->match.rule_line);
    } else if (cover.is_whole) {
        phrase_append(text,
                      "can never match: rules from line %" PRIu32 " to line %" PRIu32
                      " take all its GEMMs first",
                      cover.first->match.rule_line, cover.last->match.rule_line);
    } else if (*steps_left == 0) {
        phrase_append(
            text,
            "and those after it were not compared with earlier rules: it would take too long");
    }
}

void policy_find_warnings(const struct policy *policy, policy_warning_reader *reader,
                          void *context) {
    uint64_t steps_left = COVER_STEPS;
    for (size_t i = 0; i < policy->rule_count; i++) {
        const struct rule_match *match = &policy->rules[i].match;
        struct phrase remarks[3] = {0};
        judge_tests(policy, i, &steps_left, &remarks[0]);
        if (match->action == POLICY_ACTION_INLINE &&
            (match->lane || match->priority != POLICY_PRIORITY_NORMAL)) {
            phrase_append(&remarks[1], "has action = inline, so its %s has no effect",
                          match->lane ? "lane" : "priority");
        }
        if (match->prefetch == POLICY_SWITCH_OFF && match->prefetch_bytes != POLICY_BYTES_AUTO) {
            phrase_append(&remarks[2], "has prefetch = off, so its prefetch_bytes has no effect");
        }
        for (size_t j = 0; j < sizeof remarks / sizeof *remarks; j++) {
            if (remarks[j].text[0]) {
                struct phrase text = title_of(&policy->rules[i]);
                phrase_append(&text, " %s", remarks[j].text);
                reader(context, match->rule_line, text.text);
            }
        }
    }
}
