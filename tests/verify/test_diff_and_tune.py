"""`sidestream diff` and `tune` with the real shim, on the simulator."""

import json
import shutil
import subprocess
from itertools import combinations

import pytest
from harness import BUILD, FORCE, MUTANT, SCENARIOS, SIM, of_kind, run
from simtrace import Trace

COMMAND = BUILD / "sidestream"
WORKERS = BUILD / "tests/verify/workers"
DECODER = [BUILD / "examples/decoder", "--model", "layers", "--mode", "graph"]
TIME = ["--minimize", r"time_us .* ([\d.]+)"]
NAMES = subprocess.check_output([SIM, SCENARIOS, "--list"], text=True).split()
RULES = "[rule narrow]\nm = 13\naction = reroute\n" + FORCE
HASHES = 2 * 5 * 4  # workers, steps, GEMMs


def diff(*program, flags=(), command=COMMAND, policy=RULES, **options):
    words = [command, "diff", "--json", "--pairs", "0", *flags, "--", *program]
    result = run(words, policy=policy, **options)
    assert "sim: fault" not in result.stderr
    return result.status, json.loads(result.stdout)


@pytest.mark.parametrize("words", ["", "eager", "alike", "ranks", "padding", "padding eager"])
def test_killed_workers_are_the_same(words):
    status, report = diff(WORKERS, *words.split())
    assert (status, report["verdict"]) == (0, "same")
    assert report["compared"]["hashes"] == {
        "equal": HASHES,
        "equal_kernel_writes": 0,
        "different": 0,
        "unpaired": 0,
        "unhashed": 0,
        "unlogged": 0,
        "paired_by": "call",
    }
    assert report["shim"]["processes"] == 2
    assert report["shim"]["gemms_rerouted"] >= 30


@pytest.mark.parametrize("seed", range(1, 4))
@pytest.mark.parametrize("words", ["", "alike", "ranks", "eager"])
def test_a_wrong_gemm_in_a_workers_replayed_graph_is_named(words, seed):
    status, report = diff(WORKERS, "wrong", *words.split(), seed=seed)
    (gemm,) = report["differences"]
    assert (status, report["compared"]["hashes"]["different"]) == (1, 2)
    assert [gemm["shape"][key] for key in ("m", "n", "k", "batch")] == [13, 4, 1024, 2]
    assert gemm["rule"] == {"name": "narrow", "line": 1}
    assert (gemm["call"], gemm["replay"]) == ((11, None) if words == "eager" else (3, 3))
    assert (gemm["program"], gemm["rank"]) == ("workers", 1 if words == "ranks" else 0)


def test_the_wrong_gemm_as_text():
    result = run([COMMAND, "diff", WORKERS, "wrong", "ranks"], policy=RULES)
    assert result.stdout.splitlines()[:4] == [
        "different: the shimmed run does not match the plain runs",
        "  the first GEMM that differs is call 3 of its thread, at replay 3 of its graph:",
        "    shape        m=13 n=4 k=1024 batch=2 dtype=f32 transposes=tn entry=gemm_batched",
        "    rule         [rule narrow], at line 1 of the policy",
    ]
    assert "speed" not in result.stdout


def test_a_wrong_gemm_is_found_after_the_log_is_full():
    flags = ["--hashes", "6"]
    status, report = diff(WORKERS, flags=flags)
    assert (status, report["compared"]["hashes"]["unlogged"]) == (0, HASHES - 2 * 6)
    status, report = diff(WORKERS, "wrong", flags=flags)
    (gemm,) = report["differences"]
    assert (status, gemm["call"], gemm["replay"]) == (1, 3, None)


@pytest.mark.parametrize(
    ("words", "capacity", "equal", "unhashed"),
    [("eager", 15, 30, 10), ("reset", 99, HASHES + 8, 0)],
)
def test_every_gemm_is_accounted_for(words, capacity, equal, unhashed):
    status, report = diff(WORKERS, words, flags=["--hashes", capacity])
    hashes = report["compared"]["hashes"]
    assert (status, hashes["equal"], hashes["unhashed"]) == (0, equal, unhashed)


def test_a_gemm_with_hidden_addresses_counts_as_not_hashed():
    status, report = diff(WORKERS, "hidden")
    assert (status, report["compared"]["hashes"]["unhashed"]) == (0, 2)


def test_workers_may_trade_their_work():
    status, report = diff(WORKERS, "swapped")
    assert (status, report["compared"]["hashes"]["paired_by"]) == (0, "shape")
    assert diff(WORKERS, "swapped", "wrong")[0] == 1


def test_missing_gemms_pass_only_if_plain_runs_vary_too(tmp_path):
    status, report = diff(WORKERS, "short")
    assert (status, report["compared"]["hashes"]["unpaired"]) == (2, 8)
    assert "more or fewer GEMMs" in report["reason"]
    twice_at_first = '"$0" short > /dev/null; mkdir "$1" 2> /dev/null && "$0" > /dev/null; true'
    assert diff("sh", "-c", twice_at_first, WORKERS, tmp_path / "ran")[0] == 0


def test_gemms_that_never_repeat():
    status, report = diff(WORKERS, "random")
    assert (status, report["runs"]) == (2, ["plain", "plain, later"])
    assert "GEMMs do not repeat" in report["reason"]
    assert diff(WORKERS, "random", flags=["--hashes", "0"])[0] == 0


def test_an_output_that_differs_counts_though_the_gemms_never_repeat():
    script = '"$0" random; [ "$SIDESTREAM_DIFF_ROLE" != shimmed ]'
    status, report = diff("sh", "-c", script, WORKERS)
    assert (status, [difference["kind"] for difference in report["differences"]]) == (1, ["ending"])


@pytest.mark.parametrize(
    ("prefix", "policy", "reason"),
    [
        ([], "[rule]\naction = inline\nprefetch = off\n", "the shim changed nothing"),
        (["env", "SIDESTREAM_DIFF_RECORD=/dev/null"], RULES, "no GEMM's hash"),
    ],
)
def test_runs_that_show_nothing_are_not_called_the_same(prefix, policy, reason):
    status, report = diff(*prefix, WORKERS, policy=policy)
    assert status == 2
    assert reason in report["reason"]


def test_a_twin_that_is_never_launched_shows_nothing():
    status, report = diff(SCENARIOS, "fused_layers", "0")
    assert (status, report["shim"]["twins"]) == (2, 1) and report["shim"]["prefetches"] > 0
    assert "the shim changed nothing" in report["reason"]
    assert diff(SCENARIOS, "fused_layers", "1")[0] == 0


def test_a_hashed_kernel_whose_memory_is_exported_costs_no_twin():
    status, report = diff(SCENARIOS, "kernels_exported_late")
    assert (status, report["shim"]["twin_replays"]) == (0, 1)
    assert report["compared"]["hashes"]["equal_kernel_writes"] > 0


@pytest.mark.parametrize("mode", ["eager", "graph"])
def test_a_shim_that_changes_bits_is_caught_by_the_hashes_alone(mode, tmp_path):
    shutil.copy(MUTANT, tmp_path / "libsidestream.so")
    options = {"command": shutil.copy(COMMAND, tmp_path), "flags": ["--ignore", "."]}
    for mutant, expected in ("none", []), ("handle_state", ["gemm"]):
        _, report = diff(SCENARIOS, f"handle_state-{mode}", env={"MUTANT": mutant}, **options)
        assert [difference["kind"] for difference in report["differences"]] == expected


@pytest.mark.parametrize("mode", ["eager", "graph"])
def test_hashing_leaves_lanes_apart_and_plain_runs_plain(mode, tmp_path):
    script = 'SIDESTREAM_SIM_TRACE="$0/trace-$SIDESTREAM_DIFF_ROLE" "$@"'
    assert diff("sh", "-c", script, tmp_path, SCENARIOS, f"independent-{mode}")[0] == 0
    for role, lanes in ("plain", 1), ("shimmed", 16):
        trace = Trace.load(tmp_path / f"trace-{role}")
        hashes = of_kind(trace, "digest")[:16]
        apart = [
            not trace.ordered(a, b) and not trace.ordered(b, a) for a, b in combinations(hashes, 2)
        ]
        assert (len(hashes), set(apart)) == (16, {lanes > 1})


@pytest.mark.parametrize("name", NAMES)
def test_hashing_upsets_no_scenario(name):
    _, report = diff(SCENARIOS, name, flags=["--hashes", "20000"], policy=FORCE)
    assert report["verdict"] == "same" or "changed nothing" in report["reason"]
    assert report["compared"]["ending"] == "exit status 0"
    assert report["compared"]["hashes"]["unpaired"] == 0


@pytest.mark.parametrize(
    ("command", "counter"),
    [
        ([SCENARIOS, "managed_loop"], "migrations"),
        ([SCENARIOS.parent / "hints/hinted", "shared_expert-eager"], "hint_forks"),
    ],
)
def test_a_migration_or_a_hinted_fork_alone_is_a_change(command, counter):
    _, report = diff(
        *command,
        flags=["--ignore", "^#"],
        policy="[prefetch]\nmax_bytes = 0\n[rule]\naction = inline\n",
    )
    assert report["shim"]["gemms_rerouted"] == report["shim"]["prefetches"] == 0
    assert (report["verdict"], report["shim"][counter] > 0) == ("same", True)


def test_the_guard_is_bypassed():
    _, report = diff(
        *DECODER, "--steps", "100", policy=None, env={"SIDESTREAM_SIM_JOIN_NS": "50000"}
    )
    assert (report["shim"]["twin_replays"], report["shim"]["guard_trials"]) == (100, 0)


def test_times_are_marked_though_only_the_program_is_on_the_simulator():
    result = run([COMMAND, "diff", "--pairs", "2", *TIME, SIM, *DECODER, "--time", "2"], sim=False)
    times = [line for line in result.stdout.splitlines() if "figure:" in line or "speed:" in line]
    assert ["(simulated)" in line for line in times] == [True, True]


def test_tune_finds_the_lanes_that_a_graph_can_use(tmp_path):
    output = tmp_path / "tuned.ini"
    words = [COMMAND, "tune", *TIME, "--hashes", "999", "--output", output, *DECODER, "--time", "2"]
    result = run(words, policy="[pool]\nlanes = 1\n")
    assert (result.status, result.stderr) == (0, "")
    assert "[pool] lanes = 4" in result.stdout
    text = output.read_text()
    assert "\nlanes = 4\n" in text
    assert "; GPU: Simulated H100, driver for CUDA 13.0, cuBLAS 13." in text
    for line in (result.stdout + text).splitlines():
        assert "(simulated)" in line or "x to " not in line and "as fast" not in line
    assert diff(*DECODER, flags=["--policy", output])[0] == 0
