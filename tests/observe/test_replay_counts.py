"""`report` and `diff` count GEMMs as they run, in plain launches too, as the simulator does."""

import json
import re
from collections import Counter, defaultdict

import pytest
from harness import FORCE, SCENARIOS, SIM, of_kind
from simtrace import Trace

STEPS = 320
GEMMS_IN_A_STEP = 3
DEAR_JOINS = {"SIDESTREAM_SIM_JOIN_NS": "9000"}
NO_TWIN = "[rule]\naction = inline\nprefetch = off\n"
LONG_DECODE = [SCENARIOS, "long_decode", str(STEPS)]

# Three steps, of which the second comes after `sidestream off`, if there is a shim to hear it.
SWITCHING = """
coproc "$1" step_by_step
exec 3<&"${COPROC[0]}" 4>&"${COPROC[1]}" {COPROC[1]}>&-
read -r pid _ <&3
for position in off on on; do
    echo >&4 && read -r _ <&3
    "$0" $position "$pid" 2>/dev/null
done
exec 4>&-
cat <&3
wait
"""
# Keeps the trace and the records of the run in which the shim acts.
WITNESSED = """
[ "${SIDESTREAM_DIFF_ROLE-}" = "$0" ] || exec "$@"
SIDESTREAM_SIM_TRACE=trace "$@" && cp -r "$SIDESTREAM_RECORDS" kept
"""


def as_simulated(path):
    """The GEMMs that ran, and those of them that had another beside them in a graph's launch."""
    trace = Trace.load(path)
    launches = defaultdict(list)
    for gemm in of_kind(trace, "gemm"):
        launches[gemm.launch].append(gemm)
    beside = sum(
        any(a is not b and not trace.ordered(a, b) and not trace.ordered(b, a) for b in gemms)
        for launch, gemms in launches.items()
        for a in gemms
        if launch
    )
    return sum(map(len, launches.values())), beside


def counts_in(totals):
    return totals["gemms_seen"], totals["gemms_rerouted"]


def outcomes_in(report, mode):
    shapes = [shape for shape in report["shapes"] if shape["gemm"]["mode"] == mode]
    return sum((Counter(shape["outcomes"]) for shape in shapes), Counter())


def assert_agrees_with_the_simulator(shell, records):
    report = shell.report(records)
    gemms, beside = as_simulated(shell.folder / "trace")
    rerouted = beside + outcomes_in(report, "eager")["rerouted"]
    assert counts_in(report["totals"]) == (gemms, rerouted)
    assert counts_in(report["processes"][0]["totals"]) == (gemms, rerouted)
    assert sum(reason["count"] for reason in report["inline"]) == gemms - rerouted
    page = shell.run(shell.command, "report", records).out
    assert f"{100 * rerouted / gemms:.1f}% of the GEMMs that ran were rerouted" in page
    return report


def report_of_run(shell, program, env):
    shell.shimmed("sh", "-c", WITNESSED, "", *program, env=env | {"SIDESTREAM_RECORDS": "records"})
    report = assert_agrees_with_the_simulator(shell, "records")
    shell.run("rm", "-r", "kept")
    return report


def assert_diff_agrees(shell, program, env, report, status=0):
    """Under `diff` the guard is bypassed, so the rerouted are compared within its own run."""
    words = ["diff", "--json", "--pairs", "0", "--", "sh", "-c", WITNESSED, "shimmed", *program]
    verdict = json.loads(shell.run(SIM, shell.command, *words, env=env, status=status).out)
    own_report = assert_agrees_with_the_simulator(shell, "kept")
    assert verdict["shim"] == own_report["totals"] | {"processes": 1}
    gemms = report["totals"]["gemms_seen"]
    assert verdict["compared"]["hashes"]["equal"] == verdict["shim"]["gemms_seen"] == gemms


@pytest.mark.parametrize(("env", "wins"), [({}, 1), (DEAR_JOINS, 0)], ids=["won", "lost"])
def test_a_graph_with_a_trial(shell, env, wins):
    report = report_of_run(shell, LONG_DECODE, env)
    assert (report["totals"]["guard_trials"], report["totals"]["guard_wins"]) == (1, wins)
    outcomes = outcomes_in(report, "graph")
    assert outcomes.total() == STEPS * GEMMS_IN_A_STEP and outcomes["no_gain"] > 0
    statistics = report["processes"][0]["stats"]
    assert statistics["gemms_seen"] == statistics["twin_replays"] * GEMMS_IN_A_STEP
    assert_diff_agrees(shell, LONG_DECODE, env, report)


def test_a_graph_with_no_twin(shell):
    env = shell.policy(NO_TWIN)
    report = report_of_run(shell, LONG_DECODE, env)
    assert outcomes_in(report, "graph") == {"policy": STEPS * GEMMS_IN_A_STEP}
    assert report["processes"][0]["stats"]["gemms_seen"] == GEMMS_IN_A_STEP
    assert_diff_agrees(shell, LONG_DECODE, env, report, status=2)


def test_a_launch_after_sidestream_off(shell):
    program = ["bash", "-c", SWITCHING, shell.command, SCENARIOS]
    env = shell.policy(FORCE)
    report = report_of_run(shell, program, env)
    assert outcomes_in(report, "graph") == {
        "rerouted": 6,
        "switched_off": 6,
        "no_branch": 3 * 2 + 6,  # the last launch follows a plain one on another stream
    }
    assert outcomes_in(report, "eager") == {"rerouted": 2 * 3, "switched_off": 3}
    assert_diff_agrees(shell, program, env, report)


def test_a_graph_that_is_never_launched_has_its_shapes_and_no_count(shell):
    program = [SCENARIOS, "long_decode", "0"]
    shell.shimmed(*program)
    report = shell.report()
    (shape,) = report["shapes"]
    assert (shape["count"], shape["outcomes"], counts_in(report["totals"])) == (0, {}, (0, 0))
    page = shell.run(shell.command, "report").out
    assert re.search(r"graph .* 0 +0 B +not launched", page) and "%" not in page
    env = shell.policy(NO_TWIN)
    done = shell.run(SIM, shell.command, "doctor", "--json", *program, env=env, status=1)
    problems = [found for found in json.loads(done.out)["findings"] if found["level"] == "problem"]
    assert [found["id"] for found in problems] == ["not_launched"]
