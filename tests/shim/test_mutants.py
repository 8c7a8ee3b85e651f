"""Take one safeguard out, and the simulator or the comparison of bits must notice."""

import re
from functools import cache

import pytest
from harness import BUILD, FORCE, MUTANT, SCENARIOS, SIM_FAULT, assert_same, run, run_plain

PREFETCH = "sidestream_prefetch"
WORKSPACE_RACE = "race: .* its workspace at .* its workspace there"
PROGRAMS = {
    "case": BUILD / "tests/mutants/mutant_cases",
    "hinted": BUILD / "tests/hints/hinted",
    "memory": BUILD / "tests/memory/memory_cases",
}


def start(name, env, **options):
    """A name is a scenario's, unless its first word names another program."""
    first, *rest = name.split()
    done = run([PROGRAMS[first], *rest] if rest else [SCENARIOS, first], env=env, **options)
    done.stdout = re.sub(r"(?m)^#.*\n", "", done.stdout)  # what hints have answered
    return done


def run_mutant(mutant, name, **env):
    policy = "" if name.startswith("hinted") else FORCE
    return start(name, env | {"MUTANT": mutant}, preload=[MUTANT], policy=policy)


@cache
def control(name, **env):
    """The same library with every safeguard in. It passes, so a failure is the mutant's doing."""
    whole = run_mutant("none", name, **env)
    assert_same(whole, start(name, env))
    return whole


def assert_fault(mutant, name, fault, **env):
    control(name, **env)
    broken = run_mutant(mutant, name, **env)
    assert broken.status == SIM_FAULT, broken.stderr
    assert re.match(f"sim: fault: {fault}", broken.stderr), broken.stderr


@pytest.mark.parametrize(
    ("mutant", "name"),
    [
        ("join", "layers-eager"),
        ("join", "observers"),
        ("join", "per_thread_order"),
        ("join", "threads"),
        ("fork", "layers-eager"),
        ("conflict_wait", "hazards-eager"),
        ("conflict_wait", "blocks-eager"),
        ("conflict_wait", "lt_operands-eager"),
        ("transfer_join", "transfer_hazards-eager"),
        ("legacy_order", "legacy_order"),
        ("device_scalars", "device_scalars-eager"),
        ("device_scalars", "device_scalars-graph"),
        ("aliases", "aliases"),
        ("node_count", "case intruder_in_a_gemm_with_no_workspace"),
        ("twin_fork", "layers-graph"),
        ("twin_join", "layers-graph"),
        ("memory_check", "graph_alias_later"),
        ("node_edit", "graph_node_edit"),
        ("node_edit", "graph_many_edits"),
        ("node_edit", "graph_clones"),
    ],
)
def test_the_simulator_reports_a_race(mutant, name):
    assert_fault(mutant, name, "race: .* memory at .* memory there")


@pytest.mark.parametrize(
    ("mutant", "name"),
    [
        ("workspace_swap", "independent-eager"),
        ("workspace_swap", "independent-graph"),
        ("workspace_swap", "independent_lt-eager"),
        ("workspace_swap", "independent_lt-graph"),
        ("graphs_share_workspaces", "graphs_at_once"),
        ("twin_join", "graph_with_fork"),
        ("memset_kept", "independent-graph"),
        ("memset_kept", "independent_lt-graph"),
        ("twin_fence", "case graph_after_a_destroyed_one"),
        ("lane_fence", "case lanes_after_outgrown_ones"),
        ("launch_order", "graph_update"),
        ("unmarked_launch", "graph_update"),
    ],
)
def test_the_simulator_reports_a_race_for_a_workspace(mutant, name):
    assert_fault(mutant, name, WORKSPACE_RACE)


either_library = pytest.mark.parametrize("name", ["independent-graph", "independent_lt-graph"])


@either_library
@pytest.mark.parametrize(
    ("mutant", "respect"),
    [("kernel_match", respect) for respect in ("function", "grid", "block", "shared")]
    + [("attribute_match", respect) for respect in ("cooperative", "cluster")]
    + [("memset_match", "memset")],
)
def test_a_reissued_gemm_with_other_nodes_gives_other_bits(mutant, respect, name):
    env = {"SIDESTREAM_SIM_CUBLAS_DIVERGES": respect}
    broken = run_mutant(mutant, name, **env)
    assert broken.status == 0, broken.stderr
    assert broken.stdout != control(name, **env).stdout


@either_library
@pytest.mark.parametrize(
    ("mutant", "respect"),
    [("mismatch_ignored", respect) for respect in ("more", "fewer", "type")]
    + [("edge_match", "edge")],
)
def test_a_reissued_gemm_of_another_shape_races(mutant, respect, name):
    assert_fault(mutant, name, WORKSPACE_RACE, SIDESTREAM_SIM_CUBLAS_DIVERGES=respect)


def test_a_private_capture_that_keeps_nobody_out_breaks_another_threads_call():
    name = "memory instantiate_beside_a_thread synchronize"
    control(name)
    # The two threads must happen to meet.
    assert any("illegal-capture" in run_mutant("private_capture", name).stderr for _ in range(10))


@pytest.mark.parametrize(
    ("mutant", "name", "taker", "user"),
    [
        ("prefetch_joins", "graph_free_midway", "cuMemUnmap", PREFETCH),
        ("prefetch_joins", "graph_free_after_update", "cuMemUnmap", PREFETCH),
        ("guess", "eager_loop_unmapped", "cuMemUnmap", PREFETCH),
        ("guess", "eager_loop_pooled", "stream-ordered free", PREFETCH),
        ("guess", "hinted prefetched_then_freed", "cuMemUnmap", PREFETCH),
        ("guess_context", "case loop_over_another_contexts_weights", "cuMemFree", PREFETCH),
        ("early_free", "case loop_then_free_async", "stream-ordered free", PREFETCH),
        ("held_ranges", "hinted held_buffers", "stream-ordered free", "cublasSgemm"),
        ("join", "frees", "stream-ordered free", "cublasSgemm"),
    ],
)
def test_the_simulator_reports_memory_that_is_gone(mutant, name, taker, user):
    assert_fault(mutant, name, f"use-after-free: {taker}.* {user}")


def test_a_flag_that_overtakes_shows_the_poller_other_bits():
    def run_polled(mutant, seed):
        command = [SCENARIOS, "polled_flag", 16]
        return run(command, preload=[MUTANT], env={"MUTANT": mutant}, seed=seed)

    plain = run_plain("polled_flag", 16)
    assert_same(run_polled("none", 1), plain)
    assert any(run_polled("flag", seed).stdout != plain.stdout for seed in range(5))
