"""The guard, by the simulator's clock. Its times drive the logic, and say nothing about a GPU."""

import pytest
from harness import FORCE, of_kind, run_both, run_shimmed
from simtrace import Trace

DEAR_JOINS = {"SIDESTREAM_SIM_JOIN_NS": "9000"}
# Of a graph with one class of gap: the opening, 13 steps, the winner's pairs, and their times.
SEARCH_LAUNCHES = 7 + 13 * 19 + 33 + 2
STEPS = SEARCH_LAUNCHES + 20


def guarded(name, steps, policy=None, **env):
    return run_both(name, steps, policy=policy, env=env).stats


def arms_taken(tmp_path, name, steps, policy=None, **env):
    """For each launch: b if it had branches, and p if it had a prefetch."""
    done = run_shimmed(name, steps, policy=policy, env=env, trace=tmp_path / "trace")
    assert done.status == 0, done.stderr
    trace = Trace.load(tmp_path / "trace")
    prefetching = {op.launch for op in of_kind(trace, "prefetch")}
    gemms = of_kind(trace, "gemm")
    return [
        "b" * (not trace.ordered(q, k)) + "p" * (q.launch in prefetching)
        for q, k in zip(gemms[::3], gemms[1::3], strict=True)
    ]


@pytest.mark.parametrize("name", ["long_decode", "growing_context"])
def test_a_win_is_kept_and_what_adds_nothing_is_not(tmp_path, name):
    stats = guarded(name, STEPS)
    assert (stats["guard_trials"], stats["guard_wins"]) == (1, 1)
    assert stats["guard_plain_ns"] - stats["guard_changed_ns"] == pytest.approx(4000, abs=200)
    arms = arms_taken(tmp_path, name, STEPS)
    assert set(arms[:SEARCH_LAUNCHES]) == {"", "b", "p", "bp"}
    assert set(arms[SEARCH_LAUNCHES:]) == {"b"}


@pytest.mark.parametrize("name", ["long_decode", "growing_context"])
def test_after_a_loss_the_graph_runs_plain(name):
    stats = guarded(name, STEPS, **DEAR_JOINS)
    assert (stats["guard_trials"], stats["guard_wins"]) == (1, 0)
    assert (
        guarded(name, STEPS + 50, **DEAR_JOINS)["twin_replays"] == stats["twin_replays"] < STEPS / 2
    )


def test_a_verdict_is_checked_again_ever_more_seldom():
    runs = [run_shimmed("long_decode", steps, policy=None) for steps in (8200, 8300, 24500, 24700)]
    assert [run.stats["guard_trials"] for run in runs] == [1, 2, 2, 3]
    assert runs[-1].stats["guard_wins"] == 3


def test_ranks_that_wait_for_each_other_try_the_same_arms_and_both_win(tmp_path):
    two = {"SIDESTREAM_SIM_DEVICES": "2"}
    stats = guarded("two_ranks", STEPS, **two)
    assert (stats["guard_trials"], stats["guard_wins"]) == (2, 2)
    arms = arms_taken(tmp_path, "two_ranks", STEPS, **two)
    # One may drop a clear loser a few launches before the other.
    assert sum(map(str.__ne__, arms[::2], arms[1::2])) < STEPS / 20 and arms[-2:] == ["b", "b"]


def test_like_graphs_share_one_verdict_through_updates_and_new_graphs(tmp_path):
    assert guarded("like_graphs", 2 * STEPS)["guard_trials"] == 1
    arms = arms_taken(tmp_path, "like_graphs", 2 * STEPS)
    in_search = arms[: 3 * (SEARCH_LAUNCHES - 2)]
    assert set(in_search[1::3] + in_search[2::3]) == {""}
    assert set(arms[3 * SEARCH_LAUNCHES :]) == {"b"}


def test_what_a_rule_asks_for_is_not_tried(tmp_path):
    stats = guarded("long_decode", STEPS, FORCE, **DEAR_JOINS)
    assert (stats["guard_trials"], stats["twin_replays"]) == (0, STEPS)
    arms = arms_taken(tmp_path, "long_decode", STEPS, "[rule]\naction = reroute\n", **DEAR_JOINS)
    assert set(arms) == {"b", "bp"} and arms[-1] == "b"


def test_the_times_are_reported():
    said = run_shimmed("long_decode", STEPS, policy=None, env={"SIDESTREAM_LOG": "info"}).stderr
    assert "guard: the winner, branches: 12.0 us without, 8.0 us with: kept\n" in said
    assert "guard: branches = none: 8.0 us without, 12.0 us with: dropped\n" in said
    assert "guard: such graphs now take branches\n" in said
