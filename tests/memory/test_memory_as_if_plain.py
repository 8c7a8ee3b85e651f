"""What fits plain fits shimmed, and the shim holds memory only while a twin needs it."""

import pytest
from harness import BUILD, FORCE

MIB = 1 << 20
HANDLE = 4 * MIB
WORKSPACE = 32 * MIB
LANES = 16
QUOTA = 1024 * MIB
LATER_QUOTA = {"after": [BUILD / "tests/memory/libmemory_quota.so"], "QUOTA": QUOTA}
DEAR_JOINS = {"SIDESTREAM_SIM_JOIN_NS": 50_000}

either_policy = pytest.mark.parametrize("policy", [None, FORCE])
any_wait = pytest.mark.parametrize(
    "wait", ["synchronize", "driver_synchronize", "free", "driver_free"]
)


def handle_bytes(policy):
    """Handles cannot be destroyed in a capture, nor while the device is busy."""
    return HANDLE * (1 if policy is None else 1 + LANES)


ALLOCATORS = ["malloc", "driver", "pitch", "async", "pool", "create", "node", "any_node"]
ALLOCATORS += ["handle", "pieces"]
ELSEWHERE = ["other_context", "other_thread", "other_thread create"]
ELSEWHERE += ["other_device create", "other_device pool", "other_device node"]


@either_policy
@pytest.mark.parametrize("how", [*ALLOCATORS, *ELSEWHERE, "grown", "destroyed", "lt"])
def test_the_last_byte_can_be_had_from_a_twin(both, how, policy):
    assert both(f"fill_the_card {how}", policy).extra["used"] >= WORKSPACE


def test_the_last_byte_can_be_had_from_a_twin_that_uses_the_shims_handle(both):
    assert both("fill_the_card default_pool").extra["used"] > 0


@pytest.mark.parametrize("how", [*ALLOCATORS, *ELSEWHERE, "grown", "grown lt"])
def test_the_last_byte_can_be_had_from_eager_lanes(both, how):
    assert both(f"fill_the_card eager {how}", FORCE).extra["used"] >= WORKSPACE


@pytest.mark.parametrize(("holder", "policy"), [("twin", None), ("twin", FORCE), ("eager", FORCE)])
@pytest.mark.parametrize(
    "how",
    [
        "in_capture",
        "in_capture grown",
        "in_capture other_thread",
        "captured_node",
        "waiting",
        "waiting async",
        "waiting grown",
        "waiting other_context",
        "waiting other_device create",
        "waiting in_capture",
    ],
)
def test_workspaces_go_even_where_handles_cannot(both, how, holder, policy):
    slack = handle_bytes(policy)
    assert both(f"fill_the_card {holder} {how}", policy, slack=slack).extra["used"] > slack


@pytest.mark.parametrize(("holder", "policy"), [("twin", None), ("eager", FORCE)])
@pytest.mark.parametrize(
    "how", ["launch", "config", "module", "gemm", "launch in_capture", "gemm in_capture"]
)
def test_a_kernel_that_loads_lazily_finds_room(both, how, holder, policy):
    outcome = both(f"load_a_kernel_last {holder} {how}", policy, SIDESTREAM_SIM_KERNEL_KIB=2048)
    assert outcome.extra["used"] >= WORKSPACE
    assert outcome.readings["left"] == outcome.extra["left"], "the plain run took the last byte"


@pytest.mark.parametrize("how", ["in_capture", "captured_node", "waiting"])
def test_with_cublaslt_alone_every_byte_goes_anywhere(both, how):
    assert both(f"fill_the_card lt {how}").extra["used"] >= WORKSPACE


@pytest.mark.parametrize(
    ("holder", "policy"),
    [(holder, None) for holder in ("twin", "grown", "destroyed", "lt", "default_pool")]
    + [(holder, FORCE) for holder in ("twin", "eager", "eager grown")],
)
def test_free_memory_reads_as_in_the_plain_run(both, holder, policy):
    assert both(f"read_free_memory {holder}", policy).extra["used"] > 0


@pytest.mark.parametrize(("holder", "policy"), [("twin", None), ("twin", FORCE), ("eager", FORCE)])
@pytest.mark.parametrize("how", ["ample", "fill", "fill waiting"])
def test_a_later_quota_counts_all_that_the_shim_takes_and_frees(both, how, holder, policy):
    slack = handle_bytes(policy) if "waiting" in how else 0
    outcome = both(f"live_under_a_quota {holder} {how}", policy, slack=slack, **LATER_QUOTA)
    assert outcome.extra["working"] >= WORKSPACE


def test_a_tight_quota_leaves_the_twin_fewer_lanes(both):
    outcome = both("live_under_a_quota tight", **LATER_QUOTA)
    assert outcome.readings["working"] <= QUOTA and outcome.extra["ended"] == 0


@any_wait
@pytest.mark.parametrize(("library", "handles"), [("blas", HANDLE), ("lt", 0)])
def test_a_destroyed_graphs_memory_goes_at_the_next_wait(both, library, handles, wait):
    extra = both(f"destroy_the_graph {library} {wait}").extra
    assert extra["alive"] >= WORKSPACE
    assert extra["destroyed"] <= handles and extra["no_handle"] == 0


@pytest.mark.parametrize("workspace", ["own", "default_pool"])
def test_the_shim_has_one_handle_and_only_while_the_program_has_one(both, workspace):
    outcome = both(f"keep_handles {workspace}")
    extra = outcome.extra
    assert extra["before"] == extra["nothing"] == 0
    assert max(extra["eager"], extra["captured"], extra["instantiated"] % WORKSPACE) <= HANDLE
    assert extra["no_handle"] % WORKSPACE == 0
    assert (extra["instantiated"] >= WORKSPACE) == (workspace == "own")
    assert outcome.stats["twins"] == 2


def event_calls(calls):
    assert calls.count("cuGraphLaunch") == 4
    return [call for call in calls if "Event" in call]


@any_wait
def test_a_lost_trial_leaves_a_plain_graph_and_no_memory(marked_calls, wait):
    outcome, calls = marked_calls(f"stop_using_the_twin {wait}", **DEAR_JOINS)
    assert (outcome.stats["guard_trials"], outcome.stats["guard_wins"]) == (1, 0)
    assert outcome.extra["alive"] >= WORKSPACE and outcome.extra["stopped"] <= HANDLE
    assert event_calls(calls) == []


def test_a_won_trial_keeps_its_memory(both):
    outcome = both("stop_using_the_twin")
    assert outcome.stats["guard_wins"] == 1 and outcome.extra["stopped"] >= WORKSPACE


@either_policy
def test_switching_off_leaves_a_plain_graph(marked_calls, policy):
    switch = {"SWITCH": BUILD / "sidestream"}
    outcome, calls = marked_calls("stop_using_the_twin off", policy, shimmed_env=switch)
    assert 0 < outcome.stats["twin_replays"] <= 4
    assert event_calls(calls) == []


@either_policy
@pytest.mark.parametrize("how", ["freed", "growing", "never_idle", "lt"])
def test_the_last_recording_is_served_like_the_first(both, how, policy):
    rounds = 24  # whose workspaces would take three times the budget
    first, outcome = (both(f"recapture {how}", policy, ROUNDS=count) for count in (1, rounds))
    assert outcome.stats["twins"] == rounds
    assert outcome.stats["lanes_used"] == first.stats["lanes_used"]
    assert outcome.stats["graphs_left_plain"] == first.stats["graphs_left_plain"]
    assert WORKSPACE <= outcome.extra[f"round{rounds - 1}"] <= 2 * outcome.extra["round0"]


@either_policy
def test_updates_pile_up_no_memory(both, policy):
    extra = both("recapture update", policy, ROUNDS=24).extra
    assert WORKSPACE <= max(extra.values()) <= 2 * extra["round0"]


@either_policy
@pytest.mark.parametrize("how", ["tidy", "untidy", "own_context", "own_context untidy"])
def test_contexts_end_and_leave_nothing(both, how, policy):
    # Blocks in a thread's cache count as used, and their number varies from run to run.
    outcome = both(f"reset_often {how}", policy, GLIBC_TUNABLES="glibc.malloc.tcache_count=0")
    assert outcome.stats["twins"] == 120 and outcome.readings["used"] == 0
    # The simulator keeps about 250 bytes for each kernel that was ever loaded.
    assert outcome.extra["heap_per_reset"] < 512


@either_policy
def test_no_call_asks_more_of_the_driver_among_more_graphs(marked_calls, policy):
    few, many = (marked_calls("live_among_many", policy, OTHERS=count) for count in (20, 200))
    assert many[0].stats["twins"] == 202
    assert len(many[1]) <= len(few[1])
