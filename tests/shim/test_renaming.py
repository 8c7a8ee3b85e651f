"""Values that twins move to private memory. The simulator's times drive the guard, and say nothing
about a GPU."""

import json
import re
import subprocess

import pytest
from harness import (
    FORCE,
    MUTANT,
    ROOT,
    SCENARIOS,
    SIM,
    SIM_FAULT,
    all_unordered,
    assert_same,
    of_kind,
    run,
    run_both,
    run_plain,
    run_shimmed,
)
from simtrace import Trace, compare

GPU_BOUND = {"SIDESTREAM_SIM_KERNEL_NS": "30000", "SIDESTREAM_SIM_L2_KIB": "1024"}
VALUES, VALUE_BYTES = 21, 256  # three of each expert but the last
MIB = 1 << 20


def traces(folder, *scenario, preload=None, **options):
    """Of a plain and a shimmed run."""
    run_plain(*scenario, trace=folder / "plain")
    options = {"policy": FORCE, "trace": folder / "shimmed"} | options
    if preload:
        run([SCENARIOS, *scenario], preload=preload, **options)
    else:
        run_shimmed(*scenario, **options)
    return Trace.load(folder / "plain"), Trace.load(folder / "shimmed")


def moved(trace, launch=None):
    """The addresses that have been put into nodes."""
    ops = [op for op in trace.ops if launch in (None, op.launch)]
    return {op.addresses[place] for op in ops for place in op.edits if place in op.addresses}


@pytest.mark.parametrize(("setting", "values"), [("on", VALUES), ("off", 0)])
def test_experts_that_share_their_temporaries_run_side_by_side(tmp_path, setting, values):
    policy = f"[graph]\nrename = {setting}\n"
    stats = run_both("reused_buffers_for_long", 1, policy=policy).stats
    assert (stats["values_moved"], stats["value_bytes_moved"]) == (values, values * VALUE_BYTES)
    plain, shimmed = traces(tmp_path, "reused_buffers_for_long", 1, policy=policy)
    assert compare(plain, shimmed) == []
    assert all_unordered(shimmed, of_kind(shimmed, "gemm")[::3]) == (values != 0)
    assert len([op for op in shimmed.ops if op.kind != "prefetch"]) == len(plain.ops)


def test_the_variable_sets_the_key():
    env = {"SIDESTREAM_GRAPH_RENAME": "off"}
    assert run_both("reused_buffers-graph", env=env).stats["values_moved"] == 0


def test_a_handle_with_no_workspace_moves_its_values_too():
    assert run_both("reused_buffers_default_pool").stats["values_moved"] == VALUES


@pytest.mark.parametrize(("join_ns", "wins"), [("", True), ("2000000", False)])
def test_under_auto_the_guard_decides(shell, join_ns, wins):
    env = GPU_BOUND | {"SIDESTREAM_SIM_JOIN_NS": join_ns}
    shell.shimmed(SCENARIOS, "reused_buffers_for_long", "600", env=env)
    ((guard,),) = [kind["guards"] for kind in shell.report()["kinds"]]
    tried = {arm["settings"]["branches"] for arm in guard["arms"]}
    assert {"gemms", "renamed_gemms"} <= tried
    assert guard["chosen"].startswith("renamed") == wins


def test_the_report_gives_the_values_and_their_bytes(shell):
    shell.shimmed(SCENARIOS, "reused_buffers-graph", env=shell.policy(FORCE))
    (kind,) = shell.report()["kinds"]
    assert kind["moved"] == {"values": VALUES, "bytes": VALUES * VALUE_BYTES}
    text = shell.run(shell.command, "report").out
    assert re.search(r"graph 1 +40 +\d+ +21 +5.3 KiB", text)
    assert "42 values of 10.5 KiB in all moved to private memory." in text


def test_many_graphs_share_the_stand_ins_of_the_same_bytes(tmp_path):
    _, shimmed = traces(tmp_path, "reused_buffers_in_many_graphs", 40)
    assert moved(shimmed) == moved(shimmed, 1) == moved(shimmed, 40) != set()


def test_graphs_that_replay_at_once_from_one_allocation_share_no_byte():
    plain = run_plain("reused_buffers_at_once")
    for seed in range(10):
        shimmed = run_shimmed("reused_buffers_at_once", seed=seed)
        assert_same(shimmed, plain)
        assert shimmed.stats["values_moved"] == 6 * VALUES
    command = [SCENARIOS, "reused_buffers_at_once"]
    broken = run(command, preload=[MUTANT], policy=FORCE, env={"MUTANT": "graphs_share_windows"})
    assert broken.status == SIM_FAULT and "race" in broken.stderr


def test_a_batch_that_does_not_fit_gets_fewer_moves():
    def moves_within(budget):
        policy = f"[pool]\nworkspace_budget = {budget}MiB\n{FORCE}"
        stats = run_both("reused_buffers_large", policy=policy).stats
        assert stats["value_bytes_moved"] == stats["values_moved"] * MIB <= budget * MIB / 4
        return stats["values_moved"]

    assert 0 == moves_within(3) < moves_within(20) < moves_within(512) == 7


def test_a_program_sees_only_its_own_addresses():
    shimmed = run_both("reused_buffers_edited")
    assert shimmed.stdout.count("copy 1") == shimmed.stdout.count("memset 1") == 8
    assert shimmed.stats["values_moved"] >= VALUES


def test_a_value_stays_where_the_host_or_another_process_can_watch_it(tmp_path):
    _, shimmed = traces(tmp_path, "reused_buffers_watched")
    gemms = of_kind(shimmed, "gemm")
    places = [{op.d for op in gemms[start : start + 16 : 2]} for start in range(0, 80, 16)]
    assert [len(each) for each in places] == [1, 1, 1, 8, 1]


def test_a_value_stays_beside_a_branch_that_could_touch_it():
    name = "reused_buffers_beside_a_branch"
    assert [run_both(name, seed).stats["values_moved"] for seed in (1, 2)] == [VALUES, 0]
    env = {"MUTANT": "forks_ignored"}
    assert run([SCENARIOS, name, 2], preload=[MUTANT], policy=FORCE, env=env).stats["values_moved"]


@pytest.mark.parametrize("respect", ["function", "grid", "more"])
def test_a_gemm_that_comes_out_with_other_kernels_keeps_its_operands(respect):
    env = {"SIDESTREAM_SIM_CUBLAS_DIVERGES": respect}
    assert run_both("reused_buffers-graph", env=env).stats["values_moved"] < 2 * VALUES


@pytest.mark.parametrize(
    ("mutant", "complaint"),
    [
        ("value_outlives", "still needed at the end of its graph"),
        ("update_as_whole", "does not read the result of|never moved"),
        ("private_alignment", "another address modulo 512"),
    ],
)
def test_sim_compare_names_a_value_that_moved_wrongly(tmp_path, mutant, complaint):
    options = {"preload": [MUTANT], "env": {"MUTANT": mutant}}
    found = compare(*traces(tmp_path, "reused_buffers-graph", **options))
    assert any(re.search(complaint, str(each)) for each in found), found
    command = [ROOT / "scripts/sim-compare", tmp_path / "plain", tmp_path / "shimmed"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1 and done.stdout.startswith("wrong value")


def diff(shell, *command, status=0):
    shell.policy(FORCE)
    words = [SIM, shell.command, "diff", "--pairs", "0", "--policy", "policy.ini"]
    verdict = json.loads(shell.run(*words, "--json", "--", *command, status=status).out)
    return verdict, shell.run(*words, "--", *command, status=status).out


def test_diff_hashes_a_value_where_it_went(shell):
    verdict, text = diff(shell, SCENARIOS, "reused_buffers-graph")
    assert (verdict["compared"]["hashes"]["equal"], verdict["shim"]["values_moved"]) == (48, 42)
    assert "values:     42 moved" in text


def test_diff_hashes_a_kernels_write_where_it_went(shell):
    verdict, _ = diff(shell, SCENARIOS, "kernels_on_reused_buffers")
    assert verdict["compared"]["hashes"]["equal_kernel_writes"] == 3
    assert verdict["shim"]["values_moved"] == 2


def test_diff_names_the_first_op_that_differs_though_its_value_moved(shell):
    script = '[ "$SIDESTREAM_DIFF_ROLE" = shimmed ]; exec "$0" reused_buffers_on_seeded_data $?'
    verdict, text = diff(shell, "sh", "-c", script, SCENARIOS, status=1)
    assert verdict["shim"]["values_moved"] == VALUES
    (difference,) = verdict["differences"]
    assert (difference["call"], difference["shape"]["k"]) == (3 * 3 + 1, 1024)
    assert "21 GEMM outputs equal, 3 different" in text
