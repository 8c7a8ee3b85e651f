"""Take one safeguard out, and the simulator or the comparison of bits must notice."""

import pytest
from harness import BUILD, FORCE, SCENARIOS, SIM_FAULT, assert_same, run, run_plain

MUTANT = BUILD / "tests/libsidestream_mutant.so"


def run_mutant(mutant, name, seed=1):
    return run([SCENARIOS, name], preload=[MUTANT], policy=FORCE, env={"MUTANT": mutant}, seed=seed)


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
        ("workspace_swap", "independent-eager"),
        ("workspace_swap", "independent-graph"),
        ("workspace_swap", "independent_lt-eager"),
        ("workspace_swap", "independent_lt-graph"),
        ("graphs_share_workspaces", "graphs_at_once"),
        ("device_scalars", "device_scalars-eager"),
        ("device_scalars", "device_scalars-graph"),
        ("aliases", "aliases"),
        ("twin_fork", "layers-graph"),
        ("twin_join", "layers-graph"),
        ("twin_join", "graph_with_fork"),
        ("memory_check", "graph_alias_later"),
        ("node_edit", "graph_node_edit"),
        ("node_edit", "graph_many_edits"),
        ("node_edit", "graph_clones"),
    ],
)
def test_the_simulator_reports_a_race(mutant, name):
    assert_same(run_mutant("none", name), run_plain(name))
    broken = run_mutant(mutant, name)
    assert broken.status == SIM_FAULT
    assert "sim: fault: race" in broken.stderr


@pytest.mark.parametrize(
    ("mutant", "name"),
    [
        ("prefetch_wait", "graph_free_midway"),
        ("prefetch_wait", "graph_free_after_update"),
        ("prefetch_wait", "own_mapped_weights"),
        ("access_rights", "own_mapped_weights"),
        ("eager_prefetch_wait", "eager_loop_unmapped"),
        ("eager_prefetch_wait", "eager_loop_pooled"),
        ("join", "frees"),
    ],
)
def test_the_simulator_reports_memory_that_is_gone(mutant, name):
    assert any(run_mutant(mutant, name, seed).status == SIM_FAULT for seed in range(10))


@pytest.mark.parametrize(
    ("mutant", "name"),
    [
        ("handle_state", "handle_state-eager"),
        ("handle_state", "handle_state-graph"),
        ("workspace_size", "handle_state-eager"),
        ("exec_edit", "graph_exec_edit"),
        ("update", "graph_update"),
    ],
)
def test_the_bits_change(mutant, name):
    broken = run_mutant(mutant, name)
    assert broken.status == 0, broken.stderr
    assert broken.stdout != run_plain(name).stdout
