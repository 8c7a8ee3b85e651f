"""What the shim does with each kind of call, and the reason that it counts when it does nothing."""

import pytest
from harness import FORCE, all_unordered, of_kind, run_both, traced

BRANCHES_ONLY = "[rule]\naction = reroute\nprefetch = off\n"


@pytest.mark.parametrize("mode", ["eager", "graph"])
@pytest.mark.parametrize(
    ("workload", "width"), [("independent", 16), ("blocks", 4), ("entry_points", 8), ("layers", 3)]
)
def test_independent_gemms_really_come_apart(tmp_path, workload, width, mode):
    trace = traced(tmp_path, f"{workload}-{mode}")
    assert all_unordered(trace, of_kind(trace, "gemm")[:width])


def test_a_barrier_on_an_unrelated_stream_joins_nothing(tmp_path):
    trace = traced(tmp_path, "unrelated_streams")
    assert all_unordered(trace, of_kind(trace, "gemm"))


def test_a_lane_workspace_has_the_programs_size(tmp_path):
    gemms = of_kind(traced(tmp_path, "independent-eager"), "gemm")
    assert {gemm.workspace_size for gemm in gemms} == {1 << 20}
    assert len({gemm.workspace for gemm in gemms}) == 16


def test_with_no_policy_eager_calls_are_left_alone_and_graphs_are_not():
    eager = run_both("layers-eager", policy=None)
    assert (eager.stats["gemms_rerouted"], eager.reasons()) == (0, {"eager": 16})
    graph = run_both("layers-graph", policy=None)
    weight_bytes = 16 * 1024 * 4
    assert graph.reasons() == {"no_branch": 4}
    assert {
        key: value for key, value in graph.stats.items() if value and isinstance(value, int)
    } == {
        "version": 1,
        "pid": graph.stats["pid"],
        "gemms_seen": 16,
        "gemms_rerouted": 12,
        "lanes_used": 3,
        "joins": 12,
        "prefetches": 8,
        "prefetch_bytes": 16 * weight_bytes,
        "twins": 1,
        "twin_replays": 2,
    }


def test_a_prefetch_starts_with_its_gap_and_nothing_in_the_graph_waits_for_it(tmp_path):
    trace = traced(tmp_path, "layers-graph")
    launch = of_kind(trace, "gemm")[0].launch
    ops = [op for op in trace.ops if op.launch == launch]
    gemms = [op for op in ops if op.kind == "gemm"]
    (prefetch,) = [op for op in ops if op.kind == "prefetch" and op.ranges[0][0] == gemms[3].a]
    # In the tail of each, and so after all but its reduction.
    assert {gemm.first_id for gemm in gemms[:3]} <= set(prefetch.record["after"])
    gap = [op for op in ops if op.kind == "blas"][2:4]
    assert not any(trace.ordered(op, prefetch) for op in gap)
    assert not any(trace.ordered(prefetch, op) for op in ops if op.kind != "prefetch")


def test_max_bytes_caps_each_gap(tmp_path):
    trace = traced(tmp_path, "layers-graph", policy="[prefetch]\nmax_bytes = 48KiB\n")
    sizes = {tuple(size for _, size in op.ranges) for op in of_kind(trace, "prefetch")}
    assert sizes == {(16384,) * 3, (49152,)}


@pytest.mark.parametrize(
    ("name", "policy", "rerouted", "lanes", "reasons"),
    [
        ("independent-eager", "[pool]\nlanes = 5\n" + FORCE, 96, 5, {}),
        ("independent-graph", "[pool]\nlanes = 1\n" + FORCE, 0, 0, {"no_branch": 96}),
        ("independent-eager", "[pool]\nworkspace_budget = 0\n" + FORCE, 0, 0, {"no_lane": 96}),
        # A handle turns out to cost 4 MiB, and is given back.
        ("independent_lt-eager", "[pool]\nworkspace_budget = 4MiB\n" + FORCE, 96, 3, {}),
        ("layers-eager", "[rule]\nmode = graph\naction = reroute\n", 0, 0, {"eager": 16}),
        ("layers-eager", "[rule]\nn = 5..64\naction = reroute\n", 0, 0, {"eager": 16}),
        ("layers-graph", "[rule]\naction = inline\n", 0, 0, {"policy": 16}),
        (
            "entry_points-eager",
            "[rule]\ndtype = f16\naction = inline\n" + FORCE,
            26,
            8,
            {"policy": 6},
        ),
        ("high_priority", FORCE, 4, 4, {}),
        ("aliases", FORCE, 2, 2, {"memory": 1}),
        ("bad_arguments", FORCE, 5, 2, {"handle": 1, "arguments": 7}),
        ("stalled_stream", FORCE, 16, 16, {"no_lane": 2}),
        # Each graph keeps two lanes' default pools to itself, beside the program's own lane.
        ("graphs_at_once_default_pools", FORCE, 20, 3, {"no_branch": 4}),
        ("frees", FORCE, 16, 4, {}),
        ("per_thread_symbols", FORCE, 12, 3, {}),
        ("eager_beside_capture", FORCE, 6, 3, {"capture": 3}),
        ("stream_attributes", FORCE, 6, 6, {"stream": 3}),
        ("mantissa_count-eager", FORCE, 8, 2, {"handle": 4}),
        ("bad_lt_arguments", FORCE, 12, 2, {"arguments": 6}),
        ("many_streams", FORCE, 1100, 16, {}),
        ("per_thread_beside_capture", FORCE, 6, 3, {}),
        ("own_contexts", FORCE, 18, 3, {}),
        ("handle_reuse", FORCE, 6, 6, {}),
        ("green_streams", FORCE, 0, 0, {"stream": 3, "capture": 8}),
        ("green_context_destroyed", FORCE, 0, 0, {"stream": 6}),
        # Of three clones, one has no edit.
        ("graph_clones", FORCE, 2, 2, {"no_branch": 4}),
        ("graph_child", FORCE, 12, 3, {"no_branch": 2}),
        ("graph_captured_in_parts", FORCE, 14, 2, {}),
        ("graph_captured_into_child", FORCE, 0, 0, {"capture": 2}),
        ("captures_interleaved", FORCE, 12, 4, {}),
    ],
)
def test_counts(name, policy, rerouted, lanes, reasons):
    shimmed = run_both(name, policy=policy)
    counts = (shimmed.stats["gemms_rerouted"], shimmed.stats["lanes_used"])
    assert (counts, shimmed.reasons()) == ((rerouted, lanes), reasons)


@pytest.mark.parametrize(
    ("name", "policy", "twins", "replays", "reasons"),
    [
        ("layers-graph", "[rule]\naction = inline\nprefetch = off\n", 0, 0, {"nothing_to_gain": 1}),
        ("layers-graph", "[pool]\nworkspace_budget = 0\n", 0, 0, {"budget": 1}),
        ("independent_lt-graph", "[pool]\nworkspace_budget = 14MiB\n", 1, 2, {}),
        ("graph_with_allocation", FORCE, 0, 0, {"cannot_clone": 1}),
        ("graph_node_edit", FORCE, 1, 1, {}),
        ("graph_node_edit", BRANCHES_ONLY, 0, 0, {"edited": 1}),
        ("graph_exec_edit", FORCE, 1, 1, {"edited": 1}),
        # After a launch with no twin, the first on another stream is plain too.
        ("graph_update", FORCE, 5, 3, {"nothing_to_gain": 2}),
        ("graph_update", None, 2, 1, {"nothing_to_gain": 1, "updated_too_often": 4}),
        ("graph_sleep_and_wake", FORCE, 1, 2, {}),
        ("graph_alias_later", FORCE, 1, 1, {}),
        ("graph_many_edits", FORCE, 0, 0, {"edited": 1}),
        ("graph_disabled_node", FORCE, 1, 0, {"edited": 1}),
        ("graph_refused_update", FORCE, 1, 1, {}),
        ("graph_clones", BRANCHES_ONLY, 1, 1, {"edited": 2}),
        ("threads_capturing", FORCE, 24, 48, {}),
        ("address_reuse", FORCE, 3, 3, {}),
        ("graph_with_fork", FORCE, 1, 1, {}),
        ("graphs_at_once", FORCE, 2, 2, {}),
        ("programmatic_launch", FORCE, 1, 1, {}),
        ("device_reset", FORCE, 2, 2, {}),
    ],
)
def test_twins(name, policy, twins, replays, reasons):
    shimmed = run_both(name, policy=policy)
    counts = (shimmed.stats["twins"], shimmed.stats["twin_replays"])
    assert (counts, shimmed.reasons("graphs_left_plain")) == ((twins, replays), reasons)


def test_a_full_card_is_left_to_the_program():
    shimmed = run_both("full_card", env={"SIDESTREAM_SIM_MEMORY_MIB": "1024"})
    assert (shimmed.stats["gemms_rerouted"], shimmed.stats["twins"]) == (0, 0)
    assert shimmed.reasons()["no_lane"] >= 48


def test_each_device_has_its_own_pool(tmp_path):
    env = {"SIDESTREAM_SIM_DEVICES": "2"}
    stats = run_both("every_device", env=env).stats
    assert (stats["gemms_rerouted"], stats["lanes_used"]) == (8, 4)
    trace = traced(tmp_path, "every_device", env=env)
    assert all_unordered(trace, of_kind(trace, "gemm"))


def test_handles_are_made_at_the_next_safe_point_and_never_in_a_capture():
    shimmed = run_both("room_only_later", env={"SIDESTREAM_SIM_MEMORY_MIB": "1024"})
    assert (shimmed.stats["gemms_rerouted"], shimmed.reasons()["no_lane"]) == (3, 4)


def test_a_capture_takes_over_the_workspaces_of_idle_lanes(tmp_path):
    policy = "[pool]\nworkspace_budget = 16MiB\n" + FORCE
    shimmed = run_both("graph_after_warm_up", policy=policy)
    assert shimmed.stats["gemms_rerouted"] >= 48 + 6 + 48
    trace = traced(tmp_path, "graph_after_warm_up", policy=policy)
    gemms = of_kind(trace, "gemm")
    warm_up, q_k_v = gemms[:48], gemms[96:99]
    assert all_unordered(trace, q_k_v)
    assert {op.workspace for op in q_k_v[1:]} < {op.workspace for op in warm_up}


def test_a_rule_names_a_captured_gemms_lane_and_its_priority(tmp_path):
    trace = traced(tmp_path, "independent-graph", policy=FORCE + "lane = shared\n")
    gemms = of_kind(trace, "gemm")
    assert all(map(trace.ordered, gemms[:47], gemms[1:48]))
    halves = "[rule]\ndtype = f16\naction = reroute\nlane = 5\npriority = high\n"
    trace = traced(tmp_path, "entry_points-graph", policy=halves + FORCE + "lane = home\n")
    on_home, on_lane = {}, {}
    for op in of_kind(trace, "gemm"):
        (on_lane if op.priority < 0 else on_home)[op.workspace] = op
    assert len(on_home) == len(on_lane) == 1
    assert on_home.keys() != on_lane.keys()
