"""vLLM with dummy weights. It fuses q, k and v, and gate and up, so only prefetching can gain."""

import re

import pytest
from real_programs.runs import (
    WAYS,
    WORKLOADS,
    assert_prefetched_beside,
    compilers_caches,
    concurrent_gemms,
    run_three_ways,
    run_traced,
    weights_by_launch,
)
from simtrace import compare

LAYERS = 2
WEIGHTS_IN_A_STEP = 4 * LAYERS  # the output's GEMM is in no graph
NEW_TOKENS = 4
# The prompt replays one graph for each stretch between attentions, and each later token one.
REPLAYS_IN_A_REQUEST = (LAYERS + 1) + (NEW_TOKENS - 1)

# The newer model runner counts a request's tokens in a kernel, so here a request would never end.
OLDER_RUNNER = {"VLLM_USE_V2_MODEL_RUNNER": "0"}


@pytest.fixture(scope="module")
def script(installed):
    return [installed("vllm") / "bin/python", WORKLOADS / "vllm_model.py"]


@pytest.fixture(scope="module")
def env(tmp_path_factory):
    return compilers_caches(tmp_path_factory.mktemp("cache")) | {
        "SIDESTREAM_SIM_MEMORY_MIB": "4096",  # which vLLM fills before it captures
        "VLLM_USE_FLASHINFER_SAMPLER": "0",  # which would be built with nvcc first
    }


@pytest.fixture(scope="module")
def compiled(script, env, tmp_path_factory):
    folder = tmp_path_factory.mktemp("compiled")
    command = [*script, "--mode", "compiled", "--steps", "generate", "sleep", "generate"]
    # Compiling runs kernels of its own, so the runs that are compared all start from its cache.
    run_traced(command, folder / "compiling", env | OLDER_RUNNER, **WAYS["forced"])
    return run_three_ways(command, folder, env | OLDER_RUNNER)


@pytest.fixture(scope="module")
def eager(script, env, tmp_path_factory):
    return run_three_ways(script, tmp_path_factory.mktemp("eager"), env | OLDER_RUNNER)


@pytest.fixture(scope="module")
def newer_runner(script, env, tmp_path_factory):
    """Its start-up alone, which captures graphs and replays them to warm up."""
    command = [*script, "--mode", "graph", "--steps"]
    return run_three_ways(command, tmp_path_factory.mktemp("newer"), env)


@pytest.mark.parametrize(("mode", "requests"), [("compiled", 2), ("eager", 1), ("newer_runner", 0)])
def test_nothing_is_lost_in_the_forked_worker(request, mode, requests):
    runs = request.getfixturevalue(mode)
    runs.assert_nothing_is_lost()
    for traced in (runs.plain, runs.default, runs.forced):
        output = traced.run.stdout
        assert re.findall(r"^tokens (\d+)$", output, re.M) == [str(NEW_TOKENS)] * requests
        assert "spawn" not in output + traced.run.stderr  # vLLM warns if it cannot fork
        (worker,) = traced.traces
        assert f"(EngineCore pid={worker})" in output
        assert all(stats["pid"] == worker for stats in traced.run.all_stats)


def test_eager_gemms_move_only_when_forced_and_have_no_neighbours(eager):
    gemms = len(eager.plain.ops("gemm"))
    assert gemms > WEIGHTS_IN_A_STEP * NEW_TOKENS
    assert eager.default.run.reasons() == {"eager": gemms}
    assert eager.forced.run.stats["gemms_rerouted"] == gemms
    assert concurrent_gemms(eager.forced.trace) == []


def test_every_replay_prefetches_its_weights_before_and_after_sleep(compiled):
    assert compiled.plain.calls["cuMemUnmap"] > 0
    launches = weights_by_launch(compiled.forced.trace)
    assert len(launches) == 2 * REPLAYS_IN_A_REQUEST == compiled.forced.run.stats["twin_replays"]
    # A graph that starts at an attention's end has no gap before its first GEMM.
    request = [0] + [1] * LAYERS + [0] * (NEW_TOKENS - 1)
    assert [len(read - prefetched) for read, prefetched in launches] == 2 * request
    # Nothing tells the rotary table from a weight, once its kernel is `triton_poi_fused_1`.
    assert len(set().union(*(prefetched - read for read, prefetched in launches))) <= 1
    assert sum(len(read) for read, _ in launches) == 2 * NEW_TOKENS * WEIGHTS_IN_A_STEP


@pytest.mark.parametrize("mode", ["compiled", "newer_runner"])
def test_with_no_policy_the_full_graphs_prefetch(request, mode):
    traced = request.getfixturevalue(mode).default
    full = [
        launch for launch in weights_by_launch(traced.trace) if len(launch[0]) == WEIGHTS_IN_A_STEP
    ]
    assert full and all(set() < prefetched <= read for read, prefetched in full)
    assert traced.run.stats["gemms_rerouted"] == 0


@pytest.fixture(scope="module")
def two_ranks(script, env, tmp_path_factory):
    """Each rank's trace, plain and with no policy. vLLM's own all-reduce shares the graphs' buffers
    by IPC, once they are instantiated."""
    folder = tmp_path_factory.mktemp("two_ranks")
    command = [*script, "--mode", "graph", "--ranks", "2"]
    env = env | OLDER_RUNNER | {"SIDESTREAM_SIM_DEVICES": "2"}
    run_traced(command, folder / "compiling", env)
    ways = []
    for way in ("plain", "default"):
        traced = run_traced(command, folder / way, env, **WAYS[way])
        assert f"tokens {NEW_TOKENS}\n" in traced.run.stdout
        assert traced.calls["cuIpcOpenMemHandle_v2"] > 0
        pids = dict(re.findall(r"Worker_TP(\d) pid=(\d+)", traced.run.stdout))
        ways.append([traced.traces[int(pids[rank])] for rank in "01"])
    return list(zip(*ways, strict=True))


def test_each_of_two_ranks_prefetches_beside_its_all_reduces(two_ranks):
    for plain, shimmed in two_ranks:
        assert compare(plain, shimmed) == []
        launches = weights_by_launch(shimmed)
        assert len(launches) == NEW_TOKENS - 1
        assert all(len(read) == WEIGHTS_IN_A_STEP and read <= ahead for read, ahead in launches)
        # After the embedding and each layer's two halves. No GEMM of the graph follows the last.
        sums = [op for op in shimmed.ops if op.launch == 1 and "cross_device_reduce" in op.name]
        assert len(sums) == 1 + 2 * LAYERS
        for collective in sums[:-1]:
            assert_prefetched_beside(shimmed, collective)
