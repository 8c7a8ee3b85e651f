/* Matches a GEMM against the rules. */
#include "policy/rule.h"

static bool in_range(struct policy_range range, uint64_t value) {
    return range.low <= value && value <= range.high;
}

static bool in_set(uint32_t set, uint32_t member) {
    return (set & (1U << member)) != 0;
}

static bool matches(const struct policy_rule *rule, const struct policy_gemm *gemm) {
    return in_set(rule->modes, gemm->mode) && in_set(rule->dtypes, gemm->dtype) &&
           in_range(rule->m, gemm->m) && in_range(rule->n, gemm->n) && in_range(rule->k, gemm->k);
}

struct policy_verdict policy_match(const struct policy *policy, const struct policy_gemm *gemm) {
    for (size_t i = 0; i < policy->rule_count; i++) {
        const struct policy_rule *rule = &policy->rules[i];
        if (matches(rule, gemm)) {
            return (struct policy_verdict){(enum policy_action)rule->action,
                                           (enum policy_prefetch)rule->prefetch};
        }
    }
    return (struct policy_verdict){POLICY_ACTION_AUTO, POLICY_PREFETCH_AUTO};
}

bool policy_forces_reroute(const struct policy *policy, enum policy_mode mode) {
    for (size_t i = 0; i < policy->rule_count; i++) {
        const struct policy_rule *rule = &policy->rules[i];
        if (rule->action == POLICY_ACTION_REROUTE && in_set(rule->modes, mode)) {
            return true;
        }
    }
    return false;
}
