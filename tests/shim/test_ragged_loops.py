"""Eager experts whose counts of tokens change at every step. The simulator's times drive the guard,
and say nothing about a GPU."""

import pytest
from harness import run_both

EAGER = "[rule]\nmode = eager\naction = auto\n"
GPU_BOUND = {"SIDESTREAM_SIM_KERNEL_NS": "30000"}
STEPS = 300


def stats_of(policy=EAGER, **env):
    return run_both("ragged_experts", STEPS, policy=policy, env=env).stats


def test_they_are_rerouted_and_guarded():
    stats = stats_of(**GPU_BOUND)
    assert (stats["eager_loops"], stats["guard_trials"], stats["guard_wins"]) == (1, 1, 1)
    assert stats["gemms_rerouted"] > 0.85 * stats["gemms_seen"]


def test_with_no_rule_none_moves():
    assert stats_of(None, **GPU_BOUND)["gemms_rerouted"] == 0


@pytest.mark.parametrize("fewest", ["48", "4"])
def test_where_lanes_lose_they_go_back_inline(fewest):
    stats = stats_of(FEWEST=fewest, SIDESTREAM_SIM_JOIN_NS="200000")
    assert (stats["guard_trials"], stats["guard_wins"]) == (1, 0)
    assert stats["inline"]["no_gain"] > 0.85 * stats["gemms_seen"]


def test_times_are_compared_for_like_work():
    """A step has from 4 to 48 experts, which makes far more difference than two lanes do."""
    stats = stats_of("[pool]\nlanes = 2\n" + EAGER, FEWEST="4", **GPU_BOUND)
    assert stats["guard_wins"] == 1
