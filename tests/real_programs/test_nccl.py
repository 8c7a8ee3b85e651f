"""NVIDIA's NCCL under torchrun, with its all-reduces captured in each rank's graph. Its kernels do
not run, so the evidence is the order of operations."""

from itertools import pairwise

import pytest
from harness import BUILD, KERNELS_STAY, launches_by_grid, run
from real_programs.runs import (
    OFFLINE,
    WAYS,
    WORKLOADS,
    assert_prefetched_beside,
    concurrent_gemms,
    run_traced,
    torchrun,
)
from simtrace import compare

SCRIPT = WORKLOADS / "tensor_parallel.py"
LAYERS = 3
REPLAYS = 3
PEERS = {"NCCL_P2P_LEVEL": "SYS"}
# The number of ranks, the shim's way, and what makes NCCL take that path.
TRANSPORTS = {
    "peers": (4, "default", PEERS),
    "registered": (
        2,
        "default",
        PEERS | {"NCCL_PROTO": "Simple", "NCCL_LEGACY_CUDA_REGISTER": "1"},
    ),
    "host_memory": (2, "default", {"NCCL_P2P_DISABLE": "1"}),
    "sockets": (2, "forced", {"NCCL_P2P_DISABLE": "1", "NCCL_SHM_DISABLE": "1"}),
}


def pids_by_rank(output):
    return [pid for _, pid in sorted(tuple(map(int, line.split())) for line in output.splitlines())]


class Job:
    def __init__(self, folder, ranks, env, **options):
        env = env | {"SIDESTREAM_SIM_DEVICES": str(ranks)}
        # Over sockets NCCL's thread waits for data that no kernel writes.
        command = [*torchrun(ranks), SCRIPT, *["--abort"] * ("NCCL_SHM_DISABLE" in env)]
        self.traced = run_traced(command, folder, env, **options)
        self.pids = pids_by_rank(self.traced.run.stdout)
        self.traces = [self.traced.traces[pid] for pid in self.pids]
        assert len(self.traces) == ranks


@pytest.fixture(scope="module", params=TRANSPORTS)
def jobs(request, tmp_path_factory):
    """The transport's name, and its job plain and shimmed."""
    ranks, way, env = TRANSPORTS[request.param]
    folder = tmp_path_factory.mktemp(request.param)
    plain = Job(folder / "plain", ranks, env)
    return request.param, plain, Job(folder / "shimmed", ranks, env, **WAYS[way])


def collectives(trace, name="nccl"):
    return [op for op in trace.ops if name in op.name]


def test_every_rank_replays_a_twin_and_loses_no_order(jobs):
    _, plain, shimmed = jobs
    for ours, theirs in zip(plain.traces, shimmed.traces, strict=True):
        assert compare(ours, theirs) == []
        assert len(collectives(theirs)) == (LAYERS + 1) * (1 + REPLAYS)
        assert all(theirs.ordered(a, b) for a, b in pairwise(collectives(theirs)))
        assert {a.launch for a, _ in concurrent_gemms(theirs)} >= set(range(1, 1 + REPLAYS))
    replays = {stats["pid"]: stats["twin_replays"] for stats in shimmed.traced.run.all_stats}
    assert {replays[pid] for pid in shimmed.pids} == {REPLAYS}


def test_the_next_weights_are_prefetched_beside_each_all_reduce(jobs):
    for trace in jobs[2].traces:
        captured = [op for op in collectives(trace, "AllReduce") if op.launch]
        assert len(captured) == LAYERS * REPLAYS
        for collective in captured:
            assert_prefetched_beside(trace, collective)


def test_nccl_put_its_own_things_in_the_graph(jobs):
    """So that the tests above are about them."""
    name, plain, _ = jobs
    calls = plain.traced.calls
    assert calls["cuGraphRetainUserObject"] and calls["cuGraphAddEventRecordNode"]
    assert (calls["cuIpcGetMemHandle"] > 0) == (name == "registered")
    hosts = [op for op in plain.traces[0].ops if op.kind == "host" and op.launch]
    assert len(hosts) == ((LAYERS + 1) * REPLAYS if name == "sockets" else 0)


def test_trials_stay_in_step_with_ranks_that_are_short_of_memory_or_were_off(tmp_path):
    # The shim leaves 128 MiB of this card free, and a branch needs a workspace of 32.
    env = {"SIDESTREAM_SIM_DEVICES": "4", "SIDESTREAM_SIM_MEMORY_MIB": "4096"}
    command = [*torchrun(4), SCRIPT, "--replays=600", "--free", 1000, 140, 1000, 8]
    command += ["--command", BUILD / "sidestream", "--off", 2, 30, 71]
    done = run(command, env=OFFLINE | KERNELS_STAY | env, trace=tmp_path / "%p", **WAYS["default"])
    assert done.status == 0, done.stderr
    pids = pids_by_rank(done.stdout)
    stats = [{each["pid"]: each for each in done.all_stats}[pid] for pid in pids]
    assert [each["gemms_rerouted"] > 0 for each in stats] == [True, False, True, False]
    assert [each["guard_trials"] for each in stats] == [1, 1, 1, 0]
    usual, short, switched, full = (launches_by_grid(tmp_path / str(pid)) for pid in pids)
    while_off = set(range(31, 72))
    assert usual[16] & while_off and not switched[16] & while_off and full == {}
    for blocks in (8, 32):
        assert usual[blocks] == short[blocks] == switched[blocks]
