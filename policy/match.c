/* Matches a GEMM against the rules. */
#include "policy/rule.h"

static bool in_range(struct policy_range range, uint64_t value) {
    return range.low <= value && value <= range.high;
}

static bool on_device(const struct policy_rule *rule, const struct policy_gemm *gemm) {
    return rule->devices == POLICY_SET_ANY ||
           ((uint32_t)gemm->device <= POLICY_MAX_DEVICE &&
            policy_set_has(rule->devices, (uint32_t)gemm->device));
}

static bool matches(const struct policy_rule *rule, const struct policy_gemm *gemm) {
    return policy_set_has(rule->modes, gemm->mode) && in_range(rule->m, gemm->m) &&
           in_range(rule->n, gemm->n) && in_range(rule->k, gemm->k) &&
           in_range(rule->batch, gemm->batch) && in_range(rule->weight_bytes, gemm->weight_bytes) &&
           policy_set_has(rule->entries, gemm->entry) &&
           policy_set_has(rule->dtypes, gemm->dtype) &&
           policy_set_has(rule->transposes, gemm->transposes) && on_device(rule, gemm);
}

struct policy_verdict policy_match(const struct policy *policy, const struct policy_gemm *gemm) {
    for (size_t i = 0; i < policy->rule_count; i++) {
        if (matches(&policy->rules[i], gemm)) {
            return policy->rules[i].verdict;
        }
    }
    return (struct policy_verdict){.prefetch_bytes = POLICY_BYTES_AUTO};
}

bool policy_forces_reroute(const struct policy *policy, enum policy_mode mode) {
    for (size_t i = 0; i < policy->rule_count; i++) {
        const struct policy_rule *rule = &policy->rules[i];
        if (rule->verdict.action == POLICY_ACTION_REROUTE && policy_set_has(rule->modes, mode)) {
            return true;
        }
    }
    return false;
}

bool policy_forces_prefetch(const struct policy *policy, enum policy_mode mode) {
    for (size_t i = 0; i < policy->rule_count; i++) {
        const struct policy_rule *rule = &policy->rules[i];
        if (rule->verdict.prefetch == POLICY_PREFETCH_ON && policy_set_has(rule->modes, mode)) {
            return true;
        }
    }
    return false;
}
