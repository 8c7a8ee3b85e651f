"""SGLang with dummy weights and Triton's attention. It kills its scheduler, which does the work."""

import pytest
from real_programs.runs import (
    WAYS,
    WORKLOADS,
    compilers_caches,
    run_three_ways,
    run_traced,
    weights_by_launch,
)

LAYERS = 2
WEIGHTS_IN_A_STEP = 4 * LAYERS + 1
NEW_TOKENS = 4


@pytest.fixture(scope="module")
def runs(installed, tmp_path_factory):
    folder = tmp_path_factory.mktemp("sglang")
    command = [installed("sglang") / "bin/python", WORKLOADS / "sglang_model.py"]
    env = compilers_caches(folder) | {
        "SIDESTREAM_SIM_MEMORY_MIB": "4096",
        "FLASHINFER_USE_CUDA_NORM": "1",
    }
    # The first run compiles SGLang's kernels with nvcc, for all of them.
    run_traced(command, folder / "compiling", env, **WAYS["plain"])
    return run_three_ways(command, folder, env)


def test_nothing_is_lost(runs):
    runs.assert_nothing_is_lost()
    for traced in (runs.plain, runs.default, runs.forced):
        assert f"tokens {NEW_TOKENS}\n" in traced.run.stdout


def test_with_no_policy_each_decoding_step_prefetches_every_weight(runs):
    steps = [
        each for each in weights_by_launch(runs.default.trace) if len(each[0]) == WEIGHTS_IN_A_STEP
    ]
    assert len(steps) >= NEW_TOKENS - 1
    assert all(read <= prefetched for read, prefetched in steps)
    assert runs.default.stats["gemms_rerouted"] == 0
