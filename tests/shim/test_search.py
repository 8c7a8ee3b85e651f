"""The guard's search, on a simulator with planted optima. Its times drive the logic, and say
nothing about a GPU."""

import json
import re
import signal
from itertools import pairwise

import pytest
from harness import SCENARIOS, SIM, launches_by_grid, of_kind, run_both, run_plain, run_shimmed
from simtrace import Trace

SETTLED = 600  # launches
LAYERS = 3
# Memory so slow that a gap loads less than a weight, and a cache in which a hit is free.
CARD = {"SIDESTREAM_SIM_BYTES_PER_NS": "2", "SIDESTREAM_SIM_HIT_PERCENT": "100"}
LOSING_CARD = CARD | {"SIDESTREAM_SIM_HIT_PERCENT": "0", "SIDESTREAM_SIM_FORK_NS": "3000"}
# What the shim estimates for a small kernel, for attention, and for a collective and a norm.
SHORT, ATTENTION, COLLECTIVE = 2000, 8000, 27000


def gaps(short=100, attention=100, collective=None):
    """Kernels that last so many percent of the shim's estimates, and a little more."""
    small = SHORT * short // 90
    names = [f"norm_lasts_{small}", f"flash_fwd_lasts_{ATTENTION * attention // 90}"]
    names += [f"silu_lasts_{small}"]
    names += [f"nccl_lasts_{COLLECTIVE * collective // 90 - small}"] if collective else []
    return {"GAPS": " ".join(names)}


def searched(shell, env, name="fused_layers", launches=SETTLED, policy=""):
    """The guard of each kind, the largest first."""
    shell.shimmed(SCENARIOS, name, str(launches), env=env | shell.policy(policy))
    kinds = sorted(shell.report()["kinds"], key=lambda kind: -kind["size"])
    return [guard for kind in kinds for guard in kind["guards"]]


def first_launch(tmp_path, **env):
    done = run_shimmed("fused_layers", 1, policy=None, env=CARD | env, trace=tmp_path / "trace")
    assert done.status == 0, done.stderr
    return Trace.load(tmp_path / "trace")


def test_a_fused_layer_gets_a_prefetch_in_each_of_its_four_gaps(tmp_path):
    trace = first_launch(tmp_path)
    gemms, prefetches = of_kind(trace, "gemm"), of_kind(trace, "prefetch")
    assert [each.ranges[0][0] for each in prefetches] == [gemm.a for gemm in gemms]
    assert len(gemms) == 4 * LAYERS
    # Each starts with its gap, attention's loads four times the others', and no GEMM waits.
    assert all(map(trace.ordered, gemms, prefetches[1:]))
    assert not any(trace.ordered(each, gemm) for each in prefetches for gemm in gemms)
    sizes = [each.ranges[0][1] for each in prefetches[4:8]]
    assert sizes == pytest.approx([sizes[0], 4 * sizes[0], sizes[0], sizes[0]], rel=0.01)


def test_the_prefetches_are_one_chain_that_is_no_root(tmp_path):
    trace = first_launch(tmp_path)
    prefetches = of_kind(trace, "prefetch")
    assert all(trace.ordered(a, b) for a, b in pairwise(prefetches))
    assert trace.ordered(of_kind(trace, "kernel")[0], prefetches[0])


def test_a_gap_starts_before_the_last_gemms_reduction(tmp_path):
    trace = first_launch(tmp_path, SPLITS="1")
    gemms, prefetches = of_kind(trace, "gemm"), of_kind(trace, "prefetch")
    for gemm, prefetch in zip(gemms, prefetches[1:], strict=False):
        assert gemm.first_id in prefetch.record["after"] and gemm.first_id != gemm.last_id
        assert gemm.last_id not in prefetch.record["after"]


@pytest.mark.parametrize(
    "best",
    [
        {"short": 100, "attention": 100},
        {"short": 200, "attention": 25},
        {"short": 50, "attention": 200, "collective": 25},
        {"short": 200, "attention": 50, "collective": 50},
    ],
    ids=str,
)
@pytest.mark.parametrize(
    "trouble",
    [
        {},
        {"SIDESTREAM_SIM_NOISE_PPM": "3000"},
        {"SIDESTREAM_SIM_DRIFT_PPM": "1000"},
        {"QUEUED": "1"},
    ],
    ids=["quiet", "noise", "drift", "queued"],
)
def test_it_finds_the_best_amount_for_each_class_of_gap(shell, best, trouble):
    (guard,) = searched(shell, CARD | gaps(**best) | trouble)
    assert {name: int(guard["settings"][f"{name}_gap"]) for name in best} == best
    assert guard["chosen"] == "prefetches"
    assert guard["arms"][-1]["change"] == "the winner, prefetches" and guard["arms"][-1]["gain"]


@pytest.mark.parametrize(
    ("env", "key", "value"),
    [
        ({"SIDESTREAM_SIM_PREFETCH_BLOCKS": "32"}, "blocks", "32"),
        ({"SIDESTREAM_SIM_EVICTED_PERCENT": "40"}, "hint", "evict_last"),
    ],
)
def test_it_finds_the_best_grid_and_hint(shell, env, key, value):
    (guard,) = searched(shell, CARD | gaps() | env)
    assert guard["settings"][key] == value


def test_a_class_whose_prefetch_loses_gets_no_node(tmp_path):
    env = CARD | gaps(short=5) | {"SIDESTREAM_SIM_FORK_NS": "300"}
    run_shimmed("fused_layers", SETTLED, policy=None, env=env, trace=tmp_path / "trace")
    last = [
        op for op in of_kind(Trace.load(tmp_path / "trace"), "prefetch") if op.launch == SETTLED
    ]
    assert [op.node[0] for op in last] == list(range(last[0].node[0], last[0].node[0] + LAYERS))


@pytest.mark.parametrize("noise", ["0", "50000"])
def test_where_every_prefetch_loses_none_is_kept(noise):
    for seed in range(1, 1 + (4 if noise != "0" else 1)):
        env = LOSING_CARD | {"SIDESTREAM_SIM_NOISE_PPM": noise, "ONE_LAYER": "1"}
        stats = run_both("fused_layers", SETTLED, policy=None, env=env, seed=seed).stats
        assert (stats["guard_trials"], stats["guard_wins"]) == (1, 0)
        assert stats["graphs_left_plain"]["no_gain"] == 1


def virtual_time(done):
    return float(re.search(r"time_us (\S+)", done.stderr)[1])


def test_a_lost_search_costs_under_one_percent_of_10000_launches_with_its_building():
    """Each instantiation here takes the host about as long as three launches take the device."""
    env = LOSING_CARD | gaps(collective=100) | {"TIMED": "1", "ONE_LAYER": "1"}
    env["SIDESTREAM_SIM_INSTANTIATE_NS"] = "50000"
    plain = virtual_time(run_plain("fused_layers", SETTLED, env=env))
    shimmed = run_shimmed("fused_layers", SETTLED, policy=None, env=env)
    assert shimmed.stats["graphs_left_plain"]["no_gain"] == 1
    assert 0 < virtual_time(shimmed) - plain < 0.01 * 10_000 * plain / SETTLED


def test_at_most_three_twins_exist_and_other_arguments_need_no_new_one(tmp_path):
    env = CARD | gaps(200, 25, 50) | {"SIDESTREAM_SIM_CALLS": str(tmp_path / "calls")}
    run_shimmed("fused_layers", SETTLED, policy=None, env=env)
    calls = (tmp_path / "calls").read_text().split()
    alive, most = -1, 0  # one is the program's
    for call in calls:
        alive += call.startswith("cuGraphInstantiate") - (call == "cuGraphExecDestroy")
        most = max(most, alive)
    assert (most, alive) == (2, 1)
    assert sum(call.startswith("cuGraphInstantiate") for call in calls) == 1 + 3
    assert sum(call.startswith("cuGraphExecKernelNodeSetParams") for call in calls) > 15 * LAYERS


@pytest.mark.parametrize(("queued", "wins"), [({}, False), ({"QUEUED": "1"}, True)])
def test_what_a_launch_costs_the_host_counts_if_the_program_waits(shell, queued, wins):
    (guard,) = searched(shell, CARD | gaps() | {"SIDESTREAM_SIM_HOST_FORK_NS": "9000"} | queued)
    assert (guard["chosen"] != "plain") == wins


def test_a_new_kind_starts_from_its_neighbours_winner(shell):
    first, second = searched(shell, CARD | gaps(200, 25), "fused_layers_of_two_sizes")
    assert first["arms"][0]["settings"] != first["settings"]
    assert second["arms"][0]["settings"] == first["settings"] == second["settings"]


def test_a_value_in_the_policy_is_not_tried(shell):
    policy = "[prefetch]\nattention_gap = 75\npace = 90\n"
    (guard,) = searched(shell, CARD | gaps(200, 25), policy=policy)
    assert {arm["settings"]["pace"] for arm in guard["arms"]} == {"90"}
    assert (guard["settings"]["attention_gap"], guard["settings"]["short_gap"]) == ("75", "200")
    assert not any(arm["change"].startswith("attention") for arm in guard["arms"])


def switched(shell, **launches):
    return {f"BEFORE_{at}": f"{shell.command} {word} $PPID" for word, at in launches.items()}


def test_ranks_that_sat_out_their_search_make_it_anew_and_together(shell, tmp_path):
    """Each was switched a few launches from the other."""
    env = CARD | gaps(200, 25, 100) | {"ONE_LAYER": "1"}
    tried_at = []
    for off, on in [(40, 700), (43, 705)]:
        traced = {"SIDESTREAM_SIM_TRACE": tmp_path / "trace"} | switched(shell, off=off, on=on)
        (guard,) = searched(shell, env | traced, launches=1024 + SETTLED)
        assert (guard["settings"]["short_gap"], guard["settings"]["attention_gap"]) == ("200", "25")
        tried_at.append(launches_by_grid(tmp_path / "trace")[8])
    assert tried_at[0] == tried_at[1] and min(tried_at[0]) > 1024


def test_a_lone_process_takes_up_its_search_where_it_left_it(shell):
    env = CARD | gaps(200, 25) | {"ONE_LAYER": "1"} | switched(shell, off=10, on=300)
    (guard,) = searched(shell, env, launches=290 + SETTLED)
    assert (guard["settings"]["short_gap"], guard["settings"]["attention_gap"]) == ("200", "25")


def test_the_report_shows_what_was_tried_and_what_won(shell):
    searched(shell, CARD | gaps(200, 25))
    text = shell.run(shell.command, "report").out
    assert re.search(r"short_gap = 200 .* less \(simulated\), kept", text)
    assert re.search(r"pace = 70 .* no clear gain\n", text)
    assert re.search(r"What won\n.*\n.*branches=none short_gap=200 .*attention_gap=25", text)


# A warm-up and three pairs try the winner. The count ends the search, and no clock does.
SEVEN_RUNS = """
echo >> runs
[ $(wc -l < runs) -le 7 ] && exec "$@"
kill -TERM $(cut -d' ' -f4 /proc/$PPID/stat); exec sleep 600
"""


def test_tune_writes_the_winner_as_a_policy(shell):
    env = CARD | gaps(200, 25) | {"TIMED": "1", "ONE_LAYER": "1"}
    words = ["tune", "--json", "--minimize", r"time_us (\S+)", "--unverified"]
    program = ["sh", "-c", SEVEN_RUNS, "sh", SCENARIOS, "fused_layers", "600"]
    stopped = 128 + signal.SIGTERM
    done = shell.run(SIM, shell.command, *words, "--", *program, env=env, status=stopped)
    tuned = json.loads(done.out)
    assert (tuned["outcome"], tuned["winner"]["attention_gap"]) == ("tuned", "25")
    written = (shell.folder / "sidestream.ini").read_text()
    assert "short_gap = 200\n" in written and "attention_gap = 25\n" in written
