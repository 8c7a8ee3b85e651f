"""ONNX Runtime's CUDA provider, with cuDNN switched off. The `products` model has only GEMMs, so
its values are real."""

import pytest
from harness import SHIM, SIM_FAULT, run
from real_programs.runs import OFFLINE, WORKLOADS, concurrent_gemms, run_three_ways

STEPS = 6
WARM_UP_STEPS = 2  # before it captures
LAYERS = 2
GEMMS_IN_A_STEP = {"encoder": 6 * LAYERS, "products": 5}
# q beside k. v comes later, and ONNX Runtime writes it over one of those two.
PAIRS_IN_A_STEP = {"encoder": LAYERS, "products": 1}


@pytest.fixture(scope="module")
def script(installed):
    return [installed("onnxruntime") / "bin/python", WORKLOADS / "onnxruntime_model.py"]


@pytest.fixture(scope="module", params=GEMMS_IN_A_STEP)
def model(request):
    return request.param


@pytest.fixture(scope="module")
def eager(script, model, tmp_path_factory):
    return run_three_ways([*script, "--model", model], tmp_path_factory.mktemp("eager"))


@pytest.fixture(scope="module")
def graph(script, model, tmp_path_factory):
    command = [*script, "--model", model, "--mode", "graph"]
    return run_three_ways(command, tmp_path_factory.mktemp("graph"))


def test_nothing_is_lost_and_the_bytes_are_the_same(eager, graph):
    for runs in (eager, graph):
        runs.assert_nothing_is_lost()
        assert len(set(runs.plain.run.stdout.splitlines())) == STEPS
        assert runs.default.run.stdout == runs.forced.run.stdout == runs.plain.run.stdout


def test_eager_gemms_move_only_when_forced(eager, model):
    gemms = STEPS * GEMMS_IN_A_STEP[model]
    # The encoder's loop is learned, but ends before it has been probed.
    lone = 18 if model == "encoder" else 0
    assert eager.default.run.reasons() == {"eager": gemms - lone} | (
        {"no_branch": lone} if lone else {}
    )
    assert eager.forced.run.stats["gemms_rerouted"] == gemms
    assert concurrent_gemms(eager.default.trace) == []
    assert len(concurrent_gemms(eager.forced.trace)) == STEPS * PAIRS_IN_A_STEP[model]


def test_its_graph_gets_a_twin_with_no_policy(graph, model):
    stats = graph.default.run.stats
    assert (stats["twins"], stats["twin_replays"]) == (1, STEPS)
    assert stats["inline"]["eager"] == WARM_UP_STEPS * GEMMS_IN_A_STEP[model]
    pairs = concurrent_gemms(graph.default.trace)
    assert len(pairs) == STEPS * PAIRS_IN_A_STEP[model]
    assert all(a.launch and a.launch == b.launch for a, b in pairs)


def test_v_runs_beside_q_and_k_once_their_results_are_renamed(graph, model):
    """In the encoder a kernel of ONNX Runtime's own comes between them."""
    assert (graph.forced.run.stats["values_moved"] > 0) == (model == "products")
    pairs = {"encoder": LAYERS, "products": 4}  # v is beside q, k and their product
    assert (
        sum(bool(a.launch) for a, _ in concurrent_gemms(graph.forced.trace)) == STEPS * pairs[model]
    )


def test_a_broken_shim_would_be_noticed(eager, graph):
    assert eager.expose("conflict_wait") and graph.expose("twin_join")
    assert not eager.expose("none")


def test_weights_are_prefetched_where_there_are_gaps(graph, model):
    traced = graph.forced if model == "encoder" else graph.default
    weights = [op.a for op in traced.ops("gemm") if op.m == op.k == 256]
    prefetched = {address for op in traced.ops("prefetch") for address, _ in op.ranges}
    # The only gap among the products is the one of q and k, which comes before v's weight.
    assert prefetched == set(weights if model == "encoder" else weights[-1:])


@pytest.mark.parametrize("preload", [[], [SHIM]], ids=["plain", "shimmed"])
def test_cudnn_stops_at_the_private_tables(script, preload):
    stopped = run([*script, "--cudnn"], preload=preload, env=OFFLINE)
    if stopped.status == 0:
        pytest.skip("this machine has no cuDNN")
    assert stopped.status == SIM_FAULT
    assert stopped.stderr == "sim: fault: unmodelled: cuGetExportTable is not modelled\n"
