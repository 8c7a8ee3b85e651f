"""What the shim does, with no policy, where PyTorch compiles a model and captures its graphs.
Triton's kernels do not run on the simulator, so the evidence is the order of operations."""

import sys
from dataclasses import dataclass
from itertools import combinations

import pytest
from harness import BUILD, ROOT, SHIM, run
from simtrace import Trace, compare

# One process takes both ways, since to import PyTorch costs more than to run either.
WAYS = ["reduce-overhead", "generate"]
COMMAND = [sys.executable, ROOT / "tests/workloads/compiled_model.py", *WAYS]
REPLAYS = 4  # of five steps, the first warms up
PROJECTIONS = ["q", "k", "v", "o", "gate", "up", "down"]
GEMMS = [f"{name}{layer}" for layer in (0, 1) for name in PROJECTIONS] + ["head"]
GEMMS.insert(1, "rotary")  # of positions and frequencies: it has no weight

# Triton's kernels are barriers, so GEMMs overlap only where Inductor puts none between them.
# With a cache, it stores k before it computes v. And k0 overwrites an input of the rotary GEMM.
BRANCHES = {
    "reduce-overhead": ["rotary v0", "k0 v0", "gate0 up0", "q1 k1 v1", "gate1 up1"],
    "generate": ["gate0 up0", "q1 k1", "gate1 up1"],
}


@dataclass
class Runs:
    plain: Trace
    shimmed: Trace
    stats: list

    def replays(self, way):
        first = 1 + WAYS.index(way) * REPLAYS
        launches = range(first, first + REPLAYS)
        return [[op for op in self.shimmed.ops if op.launch == launch] for launch in launches]


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("compiled")
    env = {
        "HF_HUB_OFFLINE": "1",
        "TORCHINDUCTOR_CACHE_DIR": str(folder / "inductor"),
        "TORCHINDUCTOR_COMPILE_THREADS": "1",
        "TRITON_CACHE_DIR": str(folder / "triton"),
        "TRITON_LIBCUDA_PATH": str(BUILD / "sim"),
    }

    def run_once(**options):
        done = run(COMMAND, env=env, **options)
        assert done.status == 0 and "sidestream:" not in done.stderr, done.stderr
        return done

    # Compiling runs kernels of its own, so the runs that are compared both start from its cache.
    run_once()
    run_once(trace=folder / "plain")
    shimmed = run_once(trace=folder / "shimmed", preload=[SHIM], seed=2)
    return Runs(Trace.load(folder / "plain"), Trace.load(folder / "shimmed"), shimmed.all_stats)


def gemms_of(replay):
    return dict(zip(GEMMS, (op for op in replay if op.kind == "gemm"), strict=True))


def test_each_step_replays_a_twin_and_no_ordering_is_lost(runs):
    (stats,) = runs.stats
    assert (stats["twins"], stats["twin_replays"]) == (len(WAYS), len(WAYS) * REPLAYS)
    assert sum(op.name.startswith("triton_") for op in runs.plain.ops if op.launch) > 100
    assert compare(runs.plain, runs.shimmed) == []
    # The prompt and the steps that warm up stay as they are.
    assert stats["inline"]["eager"] == sum(
        op.kind == "gemm" and not op.launch for op in runs.plain.ops
    )


@pytest.mark.parametrize("way", WAYS)
def test_every_weight_but_the_first_is_prefetched_whole_beside_earlier_kernels(runs, way):
    for replay in runs.replays(way):
        prefetches = {bytes_: op for op in replay for bytes_ in op.ranges}
        gemms = [op for name, op in gemms_of(replay).items() if name not in ("q0", "rotary")]
        readers = {(op.a, 2 * op.m * op.k): op for op in gemms}
        assert prefetches.keys() == readers.keys()
        for weight, gemm in readers.items():
            *_, kernel = (op for op in replay if op.kind == "kernel" and op.index < gemm.index)
            assert not runs.shimmed.ordered(kernel, prefetches[weight])
            assert not runs.shimmed.ordered(prefetches[weight], gemm)


@pytest.mark.parametrize("way", WAYS)
def test_gemms_with_no_kernel_between_them_get_branches(runs, way):
    expected = {pair for group in BRANCHES[way] for pair in combinations(group.split(), 2)}
    for replay in runs.replays(way):
        gemms = gemms_of(replay)
        apart = {
            (first, second)
            for first, second in combinations(gemms, 2)
            if not runs.shimmed.ordered(gemms[first], gemms[second])
        }
        assert apart == expected
