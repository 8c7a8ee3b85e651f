"""What CUDA demands of an interposer, where equal bits do not show all of it."""

from collections import defaultdict

import pytest
from harness import (
    BUILD,
    FORCE,
    MUTANT,
    SCENARIOS,
    SIM_FAULT,
    all_unordered,
    assert_same,
    of_kind,
    run,
    run_both,
    run_plain,
    run_shimmed,
    traced,
)

SMALL_CARD = {"SIDESTREAM_SIM_MEMORY_MIB": "1024"}
TWO_DEVICES = {"SIDESTREAM_SIM_DEVICES": "2"}


def test_threads_that_take_turns_on_one_lane_keep_their_own_handle_state(tmp_path):
    policy = "[pool]\nlanes = 1\n" + FORCE
    assert run_both("threads_take_turns", policy=policy).reasons() == {}
    threads_on = defaultdict(set)
    for gemm in of_kind(traced(tmp_path, "threads_take_turns", policy=policy), "gemm"):
        threads_on[gemm.stream].add(gemm.thread)
    (threads,) = threads_on.values()
    assert len(threads) > 1


@pytest.mark.parametrize("mode", ["eager", "graph"])
def test_lt_calls_that_share_a_workspace_never_use_the_same_bytes_at_once(tmp_path, mode):
    trace = traced(tmp_path, f"independent_lt-{mode}")
    users = defaultdict(list)
    for gemm in of_kind(trace, "gemm"):
        users[gemm.workspace].append(gemm)
    assert len(users) == 16
    for gemms in users.values():
        assert all(trace.ordered(a, b) for a, b in zip(gemms, gemms[1:], strict=False))


def test_a_graph_keeps_its_workspaces_when_the_program_takes_a_larger_one(tmp_path):
    gemms = of_kind(traced(tmp_path, "graph_then_larger_workspace"), "gemm")
    first_graph, larger = gemms[-8:], gemms[8:-8]
    assert {gemm.workspace_size for gemm in first_graph} == {1 << 20}
    assert {gemm.workspace_size for gemm in larger} == {4 << 20}
    assert len({gemm.workspace for gemm in first_graph}) == 3


def test_a_capture_on_another_device_survives_the_end_of_a_handle():
    shimmed = run_both("destroy_beside_capture_elsewhere", env=TWO_DEVICES)
    assert "end 0\n" in shimmed.stdout
    assert shimmed.stats["twin_replays"] == 1


def test_the_shim_destroys_nothing_along_with_the_programs_handle(tmp_path):
    env = {"SIDESTREAM_SIM_ALLOW_FAILED_CAPTURE": "1", "FAULT_LOG": str(tmp_path / "calls")}
    shim = BUILD / "tests/libsidestream_faulty.so"
    shimmed = run([SCENARIOS, "destroy_beside_capture"], preload=[shim], policy=FORCE, env=env)
    assert_same(shimmed, run_plain("destroy_beside_capture", env=env))
    calls = (tmp_path / "calls").read_text().split()
    in_capture = calls[calls.index("cuStreamGetCaptureInfo_v3") :]
    assert not {"cublasDestroy_v2", "cublasCreate_v2", "cuMemFree_v2"} & set(in_capture)


def test_a_barrier_on_another_device_joins_nothing(tmp_path):
    run_both("barriers_on_another_device", env=TWO_DEVICES)
    trace = traced(tmp_path, "barriers_on_another_device", env=TWO_DEVICES)
    assert all_unordered(trace, of_kind(trace, "gemm"))


def test_a_blocking_copy_joins_the_device_that_holds_its_memory(tmp_path):
    trace = traced(tmp_path, "copy_from_another_device", env=TWO_DEVICES)
    assert trace.ordered(*of_kind(trace, "gemm"))


def test_a_wait_for_a_prefetch_holds_up_no_other_threads_launch():
    env = {"SIDESTREAM_SIM_PATIENCE_MS": "10000"}
    assert run_both("unmap_beside_collective", env=env).stats["twin_replays"] == 2


def test_a_graph_to_which_cublas_adds_allocation_nodes_runs_plain():
    env = {"SIDESTREAM_SIM_CUBLAS_ALLOCATION_NODES": "1"}
    shimmed = run_both("independent_default_pool-graph", env=env)
    assert shimmed.reasons("graphs_left_plain") == {"cannot_clone": 1}


def test_32_devices_at_once():
    env = {"SIDESTREAM_SIM_DEVICES": "32"} | SMALL_CARD
    plain = run_plain("threads_on_devices", env=env)
    assert plain.stdout.count("worker") == 32
    for seed in range(3):
        shimmed = run_shimmed("threads_on_devices", env=env, seed=seed)
        assert_same(shimmed, plain)
        assert shimmed.stats["twins"] == shimmed.stats["twin_replays"] == 32


def test_a_green_streams_gemms_keep_to_its_sms(tmp_path):
    assert {gemm.sm_count for gemm in of_kind(traced(tmp_path, "green_streams"), "gemm")} == {16}


def test_gemms_keep_their_streams_priority(tmp_path):
    gemms = of_kind(traced(tmp_path, "stream_reuse"), "gemm")
    assert [gemm.priority for gemm in gemms] == [0] * 12 + [-1] * 6


def test_managed_weights_get_branches_and_no_l2_prefetch():
    stats = run_both("managed_weights").stats
    assert (stats["gemms_rerouted"], stats["prefetches"]) == (6, 0)


def test_prefetches_resume_when_the_weights_are_mapped_again(tmp_path):
    prefetches = of_kind(traced(tmp_path, "graph_sleep_and_wake"), "prefetch")
    assert len({prefetch.launch for prefetch in prefetches}) == 2


@pytest.mark.parametrize(
    ("name", "rerouted"),
    [("waiting_collective", 102), ("stalled_stream_destroyed", 16), ("exit_with_work_pending", 18)],
)
def test_the_shim_waits_for_nothing_that_the_program_does_not(name, rerouted):
    assert run_both(name).stats["gemms_rerouted"] == rerouted


def test_children_forked_from_busy_threads_find_no_lock_held():
    assert run_both("fork_while_busy").stats["gemms_rerouted"] > 12


def test_a_program_starts_afresh_after_exec():
    shimmed = run_both("exec_with_work_pending")
    assert shimmed.stdout.startswith("0 more descriptors")
    # It keeps its number, so the first program's statistics are set aside.
    counts = sorted((stats["gemms_seen"], stats["gemms_rerouted"]) for stats in shimmed.all_stats)
    assert counts == [(5, 5), (16, 16)]


@pytest.mark.parametrize("allocator", range(5), ids=["malloc", "pitch", "pool", "create", "handle"])
def test_the_program_gets_the_memory_that_the_shim_had_taken(allocator):
    shimmed = run_both("every_last_byte", allocator, env=SMALL_CARD)
    # A request that could never succeed has cost it nothing.
    assert (shimmed.stats["gemms_rerouted"], shimmed.reasons()) == (96, {"no_lane": 48})
    env = SMALL_CARD | {"MUTANT": "reclaim"}
    greedy = run([SCENARIOS, "every_last_byte", allocator], preload=[MUTANT], policy=FORCE, env=env)
    assert greedy.status not in (0, SIM_FAULT)


def test_memory_is_given_back_without_breaking_a_capture():
    shimmed = run_both("shortage_in_capture", env=SMALL_CARD)
    assert shimmed.reasons("graphs_left_plain") == {"budget": 2}


def test_what_the_programs_graphs_use_is_never_given_back():
    shimmed = run_both("shortage_after_capture", env=SMALL_CARD)
    assert shimmed.reasons("graphs_left_plain") == {"budget": 2}
