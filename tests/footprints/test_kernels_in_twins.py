"""Kernels with footprints in twins, the guard, the report and `diff`, with no PyTorch. The
simulator's times drive the guard, and say nothing about a GPU."""

import json
import re

import pytest
from harness import FORCE, SCENARIOS, SIM, all_unordered, of_kind, run_both
from simtrace import Trace

ON, OFF = "[graph]\nkernels = on\n", "[graph]\nkernels = off\n"
SEARCH = 600  # launches
GPU_BOUND = {"SIDESTREAM_SIM_KERNEL_NS": "30000", "SIDESTREAM_SIM_L2_KIB": "1024"}


@pytest.mark.parametrize(("policy", "moves"), [(None, True), (ON, True), (FORCE + OFF, False)])
def test_gemms_overlap_across_kernels(tmp_path, policy, moves):
    shimmed = run_both("pytorchs_kernels", 1, policy=policy)
    assert shimmed.stats["kernels_rerouted"] == 6 * moves
    assert shimmed.stats["gemms_rerouted"] == 2 + 3 * moves
    run_both("pytorchs_kernels", 1, policy=policy, trace=tmp_path / "%p")
    traces = [Trace.load(path) for path in tmp_path.iterdir()]
    assert sum(all_unordered(each, of_kind(each, "gemm")[2:]) for each in traces) == moves


def test_the_variable_sets_the_key():
    shimmed = run_both("pytorchs_kernels", 1, policy=ON, env={"SIDESTREAM_GRAPH_KERNELS": "off"})
    assert (shimmed.stats["twins"], shimmed.stats["kernels_rerouted"]) == (1, 0)


DOUBTS = {
    "none": True,
    "its functor holds an address on the stack": True,
    "its functor holds a device address": False,
    "its functor holds a pinned address": False,
    "its functor holds a managed address": False,
    "it reads pinned memory": False,
    "it reads managed memory": False,
    "it reads exported memory": False,
    "its elements may be so wide that they pass the allocation's end": False,
    "none, before the export": True,
    "its memory was exported since": False,
}


def test_a_doubt_keeps_a_kernel_in_its_place(shell):
    env = shell.policy(ON) | {"SIDESTREAM_SIM_TRACE": "trace"}
    shell.shimmed(SCENARIOS, "doubtful_kernels", env=env)
    trace = Trace.load(shell.folder / "trace")
    kernels = of_kind(trace, "kernel")
    apart = [not trace.ordered(a, b) for a, b in zip(kernels[1::3], kernels[2::3], strict=True)]
    assert dict(zip(DOUBTS, apart, strict=True)) == DOUBTS


@pytest.mark.parametrize(
    ("policy", "tried"),
    [
        ("", {"none", "gemms", "narrow", "wide"}),
        ("[rule]\naction = reroute\n", {"gemms", "wide"}),
        (ON, {"wide"}),
        (OFF, {"none", "gemms"}),
        ("[graph]\nbranches = narrow\n", {"narrow"}),
    ],
)
def test_the_guard_tries_gemms_alone_and_narrow_and_wide_branches(shell, policy, tried):
    shell.shimmed(SCENARIOS, "pytorchs_kernels", str(SEARCH), env=shell.policy(policy) | GPU_BOUND)
    ((guard,),) = [kind["guards"] for kind in shell.report()["kinds"]]
    assert {arm["settings"]["branches"] for arm in guard["arms"]} == tried
    assert guard["settings"]["branches"] == next(
        form for form in ("wide", "narrow", "gemms") if form in tried
    )


def test_a_twin_keeps_its_workspaces_when_its_sibling_loses():
    shimmed = run_both("pytorchs_kernels", SEARCH, policy=None, env=GPU_BOUND)
    assert (shimmed.stats["guard_trials"], shimmed.stats["guard_wins"]) == (1, 1)


def test_the_report_has_the_chain_the_barriers_and_the_branches(shell):
    env = shell.policy(ON) | {"SIDESTREAM_TRACE": "trace.json"}
    shell.shimmed(SCENARIOS, "pytorchs_kernels", env=env)
    (kind,) = shell.report()["kinds"]
    assert kind["longest_chain"] == {"before": 15, "after": 8}
    barriers = [{"name": "attention", "nodes": 4}]
    assert kind["kernels"] == {"count": 10, "with_footprints": 6, "barriers": barriers}
    steps = [step for step in kind["layer"]["steps"] if step["step"] == "kernels"]
    assert [(step["lane"], step["calls"]) for step in steps] == [(0, 2), (1, 2), (2, 2)]

    text = shell.run(shell.command, "report").out
    assert re.search(r"graph 1 +15 +8 +0 +0 B +10 +6 +attention \(4\)", text)
    assert re.search(r"lane 2 +2 kernels", text)
    assert shell.run(shell.command, "report", "--html", "-").out.count('<g class="kernels">') == 3
    events = json.loads((shell.folder / "trace.json").read_text())
    assert len({event["tid"] for event in events if event["name"] == "kernels (2)"}) == 3
    assert any(event["name"].startswith("replay: wide branches") for event in events)


def test_no_branch_names_the_kernels_that_block_the_most(shell):
    shell.shimmed(SCENARIOS, "pytorchs_kernels", env=shell.policy(OFF))
    (reason,) = shell.report()["inline"]
    assert reason["reason"] == "no_branch"
    assert reason["meaning"].endswith("vectorized_elementwise_kernel (6), attention (4)")


def diff(shell, policy, *command, status=0):
    shell.policy(policy)
    words = [SIM, shell.command, "diff", "--pairs", "0", "--policy", "policy.ini"]
    verdict = json.loads(shell.run(*words, "--json", "--", *command, status=status).out)
    return verdict, shell.run(*words, "--", *command, status=status).out


@pytest.mark.parametrize("policy", ["", ON, OFF])
def test_diff_hashes_the_writes_of_kernels(shell, policy):
    verdict, text = diff(shell, policy, SCENARIOS, "pytorchs_kernels", "3")
    hashes = verdict["compared"]["hashes"]
    assert (hashes["equal"], hashes["equal_kernel_writes"], hashes["unpaired"]) == (15, 18, 0)
    assert verdict["shim"]["kernels_rerouted"] == (0 if policy == OFF else 18)
    assert "18 writes of kernels equal" in text


def test_diff_names_a_kernel_whose_write_differs(shell):
    script = '[ "$SIDESTREAM_DIFF_ROLE" = shimmed ]; exec "$0" kernels_on_seeded_data $?'
    verdict, text = diff(shell, ON, "sh", "-c", script, SCENARIOS, status=1)
    (difference,) = verdict["differences"]
    expected = {"kind": "kernel", "name": "vectorized_elementwise_kernel", "bytes": 256}
    assert difference.items() >= (expected | {"capture": 1, "node": 2, "replay": 1}).items()
    assert "the first write that differs is by node 2 of capture 1" in text
