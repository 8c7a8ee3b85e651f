"""Every scenario gives the plain run's bits, with no fault and no lost ordering."""

import subprocess

import pytest
from harness import FORCE, SCENARIOS, SHIM, SIM, assert_same, run, run_plain, run_shimmed
from simtrace import Trace, compare

NAMES = subprocess.check_output([SIM, SCENARIOS, "--list"], text=True).split()
POLICIES = {"default": None, "forced": FORCE, "three_lanes": "[pool]\nlanes = 3\n" + FORCE}
# Threads issue their calls in no fixed order, so two traces cannot be laid side by side.
UNCOMPARABLE = {"threads", "threads_capturing"}
ACTS = ["gemms_rerouted", "prefetches", "migrations"]
# The point of these is that the shim leaves them alone. It must count this reason for that.
LEFT_ALONE = {
    "autotuned_gemms": ("inline", "handle"),
    "graph_captured_into_child": ("inline", "capture"),
    "graph_edge_edit": ("graphs_left_plain", "nothing_to_gain"),
    "graph_many_edits": ("graphs_left_plain", "edited"),
    "graph_with_allocation": ("graphs_left_plain", "cannot_clone"),
    "graph_with_condition": ("graphs_left_plain", "cannot_clone"),
    "green_context_destroyed": ("inline", "stream"),
    "green_streams": ("inline", "stream"),
    "own_mapped_weights": ("graphs_left_plain", "nothing_to_gain"),
    "own_pooled_weights": ("graphs_left_plain", "nothing_to_gain"),
    "own_remapped_upload": ("graphs_left_plain", "nothing_to_gain"),
}


def assert_the_shim_was_at_work(name, shimmed, forced):
    assert shimmed.all_stats, "the shim counted nothing"
    if not forced:
        return
    acted = any(stats[act] for stats in shimmed.all_stats for act in ACTS)
    if name in LEFT_ALONE:
        group, reason = LEFT_ALONE[name]
        assert reason in shimmed.reasons(group) and not acted
    else:
        assert acted, f"the shim changed nothing: {shimmed.all_stats}"


def check_scenario(name, folder, **options):
    plain = run_plain(name, trace=folder / "plain")
    plain_trace = Trace.load(folder / "plain")
    assert plain_trace.ops
    for seed, policy in enumerate([*POLICIES.values(), FORCE, FORCE], start=1):
        shimmed = run_shimmed(name, policy=policy, seed=seed, trace=folder / "shim", **options)
        assert_same(shimmed, plain)
        assert_the_shim_was_at_work(name, shimmed, forced=policy is not None)
        if name not in UNCOMPARABLE:
            assert compare(plain_trace, Trace.load(folder / "shim")) == []


@pytest.mark.parametrize("name", NAMES)
def test_scenario(name, tmp_path):
    check_scenario(name, tmp_path)


def test_a_shim_that_is_off_fails_a_scenario(tmp_path):
    with pytest.raises(AssertionError, match="the shim counted nothing"):
        check_scenario("layers-graph", tmp_path, env={"SIDESTREAM": "off"})


def test_a_shim_that_only_counts_fails_a_scenario():
    idle = run_shimmed("layers-graph", policy="[rule]\naction = inline\nprefetch = off\n")
    with pytest.raises(AssertionError, match="the shim changed nothing"):
        assert_the_shim_was_at_work("layers-graph", idle, forced=True)


def test_each_exception_is_a_scenario():
    assert UNCOMPARABLE | LEFT_ALONE.keys() <= set(NAMES)


@pytest.mark.parametrize("mode", ["eager", "graph"])
@pytest.mark.parametrize("kind", ["independent", "independent_default_pool", "independent_lt"])
def test_48_independent_gemms_use_all_lanes_under_many_seeds(kind, mode):
    plain = run_plain(f"{kind}-{mode}")
    for seed in range(25):
        shimmed = run_shimmed(f"{kind}-{mode}", seed=seed)
        assert_same(shimmed, plain)
        assert (shimmed.stats["gemms_rerouted"], shimmed.stats["lanes_used"]) == (96, 16)


@pytest.mark.parametrize("mode", ["eager", "graph"])
def test_random_programs(mode):
    for seed in range(60):
        policy = f"[pool]\nlanes = {2 + seed % 15}\n[rule]\nm = 8\naction = inline\n{FORCE}"
        shimmed = run_shimmed(f"random_calls-{mode}", seed, policy=policy, seed=seed)
        assert_same(shimmed, run_plain(f"random_calls-{mode}", seed))
        assert shimmed.stats["gemms_rerouted"] > 40


@pytest.mark.parametrize("name", ["handle_state-eager", "lt_operands-graph", "layers-graph"])
def test_a_cuda_12_program(name):
    command = [f"{SCENARIOS}_cuda12", name]
    shimmed = run(command, preload=[SHIM], policy=FORCE)
    assert_same(shimmed, run(command))
    assert shimmed.stats["gemms_rerouted"] == run_shimmed(name).stats["gemms_rerouted"] > 0


def test_a_failed_capture_leaves_nothing_behind():
    env = {"SIDESTREAM_SIM_ALLOW_FAILED_CAPTURE": "1"}
    shimmed = run_shimmed("failed_capture", env=env)
    assert_same(shimmed, run_plain("failed_capture", env=env))
    assert (shimmed.stats["twins"], shimmed.stats["gemms_rerouted"]) == (1, 6 + 3)
