"""Eager programs under `auto`, by the simulator's clock, which says nothing about a GPU."""

import pytest
from harness import (
    FORCE,
    all_unordered,
    assert_same,
    of_kind,
    run_both,
    run_plain,
    run_shimmed,
    traced,
)
from simtrace import Trace, compare

GPU_BOUND = {"SIDESTREAM_SIM_KERNEL_NS": "30000"}
SMALL_L2 = {"SIDESTREAM_SIM_L2_KIB": "9"}
PREFETCH = "[rule]\naction = inline\nprefetch = on\n"
EAGER = "[rule]\nmode = eager\naction = auto\n"
SEARCH = 420  # steps, with the learning
GEMMS = 6  # in a step
WEIGHT_BYTES = 16 * 1024 * 4


def calls_of_last_steps(tmp_path, steps, **env):
    """The driver calls that 10 more steps add under the shim, and do not add without it."""
    counts = []
    for runner, options in ((run_shimmed, {"policy": EAGER}), (run_plain, {})):
        for count in (steps, steps + 10):
            log = tmp_path / "calls"
            runner("eager_decode", count, env=env | {"SIDESTREAM_SIM_CALLS": str(log)}, **options)
            counts.append(sum("Event" in line for line in log.read_text().splitlines()))
    return counts[1] - counts[0] - (counts[3] - counts[2])


def test_a_host_bound_loop_is_left_alone_and_costs_no_event(tmp_path):
    shimmed = run_both("eager_decode", 100, policy=EAGER, env=SMALL_L2)
    stats = shimmed.stats
    assert (stats["eager_loops"], stats["guard_trials"]) == (1, 0)
    assert stats["gemms_rerouted"] == stats["prefetches"] == 0
    assert shimmed.reasons()["host_bound"] > 3 * 85
    assert calls_of_last_steps(tmp_path, 100, **SMALL_L2) == 0


def test_a_host_bound_loop_is_looked_at_again(tmp_path):
    assert calls_of_last_steps(tmp_path, 258) > 0


def test_a_win_reroutes_runs_and_no_lone_gemm_or_chain(tmp_path):
    options = {"policy": EAGER, "env": GPU_BOUND | SMALL_L2, "trace": tmp_path / "trace"}
    stats = run_shimmed("eager_decode", SEARCH, **options).stats
    assert (stats["guard_trials"], stats["guard_wins"]) == (1, 1)
    assert stats["guard_plain_ns"] - stats["guard_changed_ns"] == pytest.approx(60000, abs=3000)
    trace = Trace.load(tmp_path / "trace")
    last_step = of_kind(trace, "gemm")[-GEMMS:]
    home = of_kind(trace, "blas")[0].stream
    assert [op.stream == home for op in last_step] == [False] * 3 + [True] * 3
    assert all_unordered(trace, last_step[:3])
    # Prefetches were tried, and gain nothing where there is no cache.
    assert of_kind(trace, "prefetch")[-1].index < of_kind(trace, "gemm")[-10 * GEMMS].index
    # A fork, a mark and a join for each of the three, and nothing for the others.
    assert calls_of_last_steps(tmp_path, SEARCH, **GPU_BOUND) == 10 * 3 * 4


def test_after_a_loss_the_loop_runs_plain(tmp_path):
    dear_joins = GPU_BOUND | {"SIDESTREAM_SIM_JOIN_NS": "50000"}
    shimmed = run_both("eager_decode", 110, policy=EAGER, env=dear_joins)
    assert (shimmed.stats["guard_trials"], shimmed.stats["guard_wins"]) == (1, 0)
    assert shimmed.reasons()["no_gain"] > 3 * 70
    assert calls_of_last_steps(tmp_path, 110, **dear_joins) == 0


def test_a_gain_is_no_larger_than_the_host_allows():
    env = {"SIDESTREAM_SIM_KERNEL_NS": "4000"}
    stats = run_both("eager_experts", 100, policy=EAGER, env=env).stats
    assert stats["guard_plain_ns"] == pytest.approx(18 * 4000, abs=200)
    assert stats["guard_changed_ns"] == pytest.approx(18 * 1500, abs=200)


def test_a_run_is_joined_at_its_end_without_waiting_for_a_barrier(tmp_path):
    env = {"SIDESTREAM_SIM_KERNEL_NS": "4000", "SIDESTREAM_SIM_CALLS": str(tmp_path / "calls")}
    lanes = run_shimmed("eager_experts", 100, policy=EAGER, env=env).stats["lanes_used"]
    before_last = (tmp_path / "calls").read_text().rpartition("cuDriverGetVersion")[0].split()
    since_last_mark = before_last[-before_last[::-1].index("cuEventRecord") :]
    assert since_last_mark.count("cuStreamWaitEvent") == lanes == 12


def test_a_loop_and_its_verdict_outlast_what_comes_between():
    stats = run_both("eager_requests", 6, policy=EAGER, env=GPU_BOUND).stats
    assert (stats["eager_loops"], stats["guard_trials"], stats["guard_wins"]) == (1, 1, 1)
    assert stats["gemms_rerouted"] > 3 * 4 * 40


@pytest.mark.parametrize("policy", [None, "[rule]\naction = auto\n", "[rule]\nmode = graph\n"])
def test_with_no_rule_that_asks_nothing_moves_and_the_count_says_what_could(policy):
    shimmed = run_both("eager_decode", 110, policy=policy, env=GPU_BOUND)
    assert (shimmed.stats["gemms_rerouted"], shimmed.stats["guard_trials"]) == (0, 0)
    assert shimmed.reasons()["needs_rule"] > 3 * 95


def test_a_host_bound_loop_needs_no_rule():
    assert "needs_rule" not in run_both("eager_decode", 110, policy=None).reasons()


def test_with_no_rule_a_loop_still_tries_its_prefetches():
    shimmed = run_both("eager_decode", SEARCH, policy=None, env=GPU_BOUND | SMALL_L2)
    assert (shimmed.stats["gemms_rerouted"], shimmed.stats["guard_trials"]) == (0, 1)
    assert shimmed.stats["prefetches"] > 0


def wait_of_other_streams(streams, policy, queues):
    env = GPU_BOUND | {"CUDA_DEVICE_MAX_CONNECTIONS": str(queues)}
    shimmed = run_shimmed("experts_beside_other_streams", streams, policy=policy, env=env)
    assert shimmed.status == 0, shimmed.stderr
    return int(shimmed.stderr), shimmed.stats


@pytest.mark.parametrize(("streams", "queues"), [(3, 8), (35, 8), (3, 32)])
def test_under_auto_the_programs_other_streams_keep_their_hardware_queues(streams, queues):
    alone = int(run_plain("experts_beside_other_streams", env=GPU_BOUND).stderr)
    wait, stats = wait_of_other_streams(streams, EAGER, queues)
    assert (wait, stats["guard_wins"]) == (alone, 1)
    assert stats["lanes_used"] >= queues // 2
    assert queues == 32 or wait_of_other_streams(streams, FORCE, queues)[0] > alone


def test_with_no_queue_to_spare_there_is_no_lane():
    _, stats = wait_of_other_streams(3, EAGER, 1)
    assert stats["gemms_rerouted"] == 0 < stats["inline"]["no_lane"]


def test_a_prefetch_starts_with_its_gap_and_nothing_waits_for_it(tmp_path):
    trace = traced(tmp_path, "eager_loop", policy=PREFETCH)
    q, k, v, lone, first, second = of_kind(trace, "gemm")[-GEMMS:]
    prefetches = of_kind(trace, "prefetch")[-3:]
    weights = [[address for address, _ in op.ranges] for op in prefetches]
    assert weights == [[lone.a], [first.a, second.a], [q.a, k.a, v.a]]
    assert trace.ordered(v, prefetches[0])
    assert not any(trace.ordered(op, prefetches[0]) for op in of_kind(trace, "blas")[-4:])
    assert not any(trace.ordered(prefetches[0], op) for op in (lone, first, second))


@pytest.mark.parametrize(("l2_kib", "expected"), [("9", True), ("12", False)])
def test_weights_that_stay_in_the_cache_get_no_prefetch(l2_kib, expected):
    env = GPU_BOUND | {"SIDESTREAM_SIM_L2_KIB": l2_kib}
    assert (run_both("eager_loop", policy=None, env=env).stats["prefetches"] > 0) == expected


@pytest.mark.parametrize(
    "name",
    [
        "eager_loop",
        "eager_loop_changes",
        "eager_loop_unmapped",
        "eager_loop_pooled",
        "eager_loop_reset",
    ],
)
def test_a_loop_that_acts_keeps_every_order(tmp_path, name):
    env = GPU_BOUND | {"SIDESTREAM_SIM_L2_KIB": "3"}
    plain = run_plain(name, env=env, trace=tmp_path / "plain")
    for seed in range(4):
        shimmed = run_shimmed(name, policy=EAGER, env=env, seed=seed, trace=tmp_path / "shim")
        assert_same(shimmed, plain)
        assert compare(Trace.load(tmp_path / "plain"), Trace.load(tmp_path / "shim")) == []
        assert shimmed.stats["prefetches"] > 0


def test_after_a_reset_no_dead_event_or_stream_is_used(tmp_path):
    env = GPU_BOUND | {"SIDESTREAM_SIM_CALLS": str(tmp_path / "calls")}
    run_shimmed("eager_loop_reset", policy="[rule]\nprefetch = on\n", env=env)
    first, second, last = (tmp_path / "calls").read_text().split("cuDevicePrimaryCtxReset")
    assert first.count("cuLaunchKernelEx") == second.count("cuLaunchKernelEx") > 0
    assert "cuEventDestroy" not in last


def migrations_before_each_gemm(tmp_path, policy):
    trace = traced(tmp_path, "managed_loop", policy=policy)
    counts = [0]
    for op in trace.ops:
        counts[-1] += sum(size for _, size in op.ranges) // WEIGHT_BYTES
        counts += [0] * (op.kind == "gemm")
        assert op.kind != "prefetch" or op.name == "migration"
    first = of_kind(trace, "prefetch")[:1]
    assert not any(trace.ordered(a, b) for a in first for b in of_kind(trace, "gemm"))
    return counts[:-1]


@pytest.mark.parametrize(
    ("policy", "first_step"),
    [
        (None, [6, 0, 0, 0, 0, 0]),
        ("[prefetch]\nmanaged_bytes = 128KiB\n", [2, 1, 1, 1, 1, 0]),
        ("[prefetch]\nmanaged_bytes = 0\n", [0] * 6),
        ("[rule]\nprefetch = off\n", [0] * 6),
    ],
)
def test_managed_weights_migrate_once_ahead_of_their_first_use(tmp_path, policy, first_step):
    assert migrations_before_each_gemm(tmp_path, policy) == first_step + [0] * 24


def test_a_learned_loop_migrates_its_managed_weights_in_each_step(tmp_path):
    counts = migrations_before_each_gemm(tmp_path, "[prefetch]\nmanaged_bytes = 192K\n" + PREFETCH)
    assert counts[-6:] == [3, 1, 1, 1, 0, 0]
