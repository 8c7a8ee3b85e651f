"""Unmodified transformers models on the simulator. PyTorch's own kernels do not run there, so the
evidence is the order of operations and not their values. GEMMs alone move here: for kernels, see
tests/footprints."""

import sys
from dataclasses import dataclass
from itertools import combinations, groupby

import pytest
from harness import FORCE, KERNELS_STAY, ROOT, SHIM, Run, run
from simtrace import Trace, compare

SCRIPT = ROOT / "tests/workloads/transformers_model.py"
LAYERS = 2
EAGER_STEPS = 3 + 2  # those of the eager mode, and the warm-up for the graph
REPLAYS = 3
WEIGHTS_IN_A_STEP = {
    "llama": 7 * LAYERS + 1,
    "qwen2": 7 * LAYERS + 1,
    "bert": 6 * LAYERS + 1,
    "gpt2": 4 * LAYERS + 1,
}


def run_model(model, *modes, env=None, **options):
    command = [sys.executable, SCRIPT, "--model", model, "--mode", *modes]
    done = run(command, env=KERNELS_STAY | (env or {}), **options)
    assert done.status == 0, done.stderr
    assert "sidestream" not in done.stderr
    return done


@dataclass
class Pair:
    model: str
    plain: Trace
    shimmed: Trace
    run: Run

    def weight_gemms(self):
        """Judged apart from the shim: A is a weight if the program uploaded it."""
        uploads = {
            access.address
            for op in self.shimmed.ops
            if op.kind == "copy" and op.launch is None
            for access in op.footprint.accesses
            if access.mode == "write" and access.width >= 128 * 128 * 2
        }
        return [op for op in self.shimmed.ops if op.kind == "gemm" and op.a in uploads]


@pytest.fixture(scope="module", params=WEIGHTS_IN_A_STEP)
def pair(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    run_model(request.param, "eager", "graph", trace=folder / "plain")
    shimmed = run_model(
        request.param, "eager", "graph", preload=[SHIM], policy=FORCE, trace=folder / "shim", seed=2
    )
    return Pair(request.param, Trace.load(folder / "plain"), Trace.load(folder / "shim"), shimmed)


def test_no_ordering_is_lost(pair):
    assert sum(op.kind == "kernel" for op in pair.plain.ops) > 200
    assert compare(pair.plain, pair.shimmed) == []
    assert pair.run.reasons().keys() == {"no_branch"}


def count_layers_whose_q_k_and_v_are_unordered(pair):
    """Eagerly, and in graphs."""
    trace = pair.shimmed
    by_input = [list(ops) for _, ops in groupby(pair.weight_gemms(), lambda op: op.b)]
    # The allocator may hand a later input the same address, so only a group's start is q, k and v.
    triples = [ops[:3] for ops in by_input if len(ops) >= 3 and ops[0].k == ops[2].k]
    apart = [
        triple
        for triple in triples
        if not any(trace.ordered(a, b) or trace.ordered(b, a) for a, b in combinations(triple, 2))
    ]
    eager = sum(triple[0].launch is None for triple in apart)
    return eager, len(apart) - eager


def test_q_k_and_v_are_unordered_eagerly_and_in_graphs(pair):
    layers = 0 if pair.model == "gpt2" else LAYERS  # GPT-2 fuses the three
    expected = (layers * EAGER_STEPS, layers * REPLAYS)
    assert count_layers_whose_q_k_and_v_are_unordered(pair) == expected


def test_every_weight_gemm_in_a_graph_has_a_prefetch_that_can_come_first(pair):
    trace = pair.shimmed
    gemms = [op for op in pair.weight_gemms() if op.launch is not None]
    assert len(gemms) == WEIGHTS_IN_A_STEP[pair.model] * REPLAYS
    for gemm in gemms:
        (prefetch,) = [
            op
            for op in trace.ops
            if op.launch == gemm.launch and (gemm.a, 2 * gemm.m * gemm.k) in op.ranges
        ]
        assert not trace.ordered(gemm, prefetch) and not trace.ordered(prefetch, gemm)
        kernels_before = [
            op for op in trace.ops[: gemm.index] if op.kind == "kernel" and op.launch == gemm.launch
        ]
        assert not trace.ordered(kernels_before[-1], prefetch)


def test_qwen2_with_bias_copies_in_place_of_the_epilogue(tmp_path):
    env = {"DISABLE_ADDMM_CUDA_LT": "1"}
    run_model("qwen2", "eager", "graph", env=env, trace=tmp_path / "plain")
    shimmed = run_model(
        "qwen2", "eager", "graph", env=env, preload=[SHIM], policy=FORCE, trace=tmp_path / "shim"
    )
    pair = Pair("qwen2", Trace.load(tmp_path / "plain"), Trace.load(tmp_path / "shim"), shimmed)
    assert sum(op.kind == "copy" and op.launch == 1 for op in pair.plain.ops) >= 3 * LAYERS
    test_no_ordering_is_lost(pair)
    # An eager copy could be a flag. A twin knows that the GEMM reads it.
    assert count_layers_whose_q_k_and_v_are_unordered(pair) == (0, LAYERS * REPLAYS)


def test_with_prefetch_off_gpt2_gets_no_twin():
    policy = "[rule]\naction = reroute\nprefetch = off\n"
    shimmed = run_model("gpt2", "graph", preload=[SHIM], policy=policy)
    assert (shimmed.stats["twins"], shimmed.stats["prefetches"]) == (0, 0)
    assert shimmed.reasons("graphs_left_plain") == {"nothing_to_gain": 1}


@pytest.mark.parametrize("allocator", ["expandable_segments:False", "expandable_segments:True"])
def test_with_no_policy_only_the_graph_changes(allocator):
    env = {"PYTORCH_CUDA_ALLOC_CONF": allocator, "SIDESTREAM_GRAPH_KERNELS": "auto"}
    shimmed = run_model("llama", "graph", preload=[SHIM], env=env)
    assert shimmed.stats["gemms_rerouted"] >= 3 * LAYERS * REPLAYS
    assert min(shimmed.stats["prefetches"], shimmed.stats["kernels_rerouted"]) > 0
    assert shimmed.reasons().keys() == {"eager", "no_branch"}
