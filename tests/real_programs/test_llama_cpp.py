"""llama.cpp's own benchmark, which feeds random tokens and so reads none of its results."""

import json
import subprocess
from dataclasses import dataclass

import pytest
from harness import FORCE, SHIM
from real_programs.runs import WORKLOADS, concurrent_gemms, run_three_ways

LAYERS = 2
# The cache that a step reads grows by 256 tokens at a time, and then the graph must be updated.
PROMPT_TOKENS = 254
NEW_TOKENS = 4
KERNELS_MOVE = {"SIDESTREAM_GRAPH_KERNELS": "on"}

# Only the last token takes the last layer's feed-forward block.
WEIGHT_GEMMS = 7 * LAYERS - 3
ATTENTION_GEMMS = 2 * LAYERS
NEIGHBOURS = 2 * LAYERS - 1  # k and v, and gate and up; other types convert in between


@dataclass
class Form:
    weights: str
    gemms: int
    pairs: int  # that may run at the same time, if forced
    graph_launches: int = NEW_TOKENS
    flash_attention: int = 1
    split: str = "none"


FORMS = {
    "F32": Form("F32", WEIGHT_GEMMS + ATTENTION_GEMMS, NEIGHBOURS, flash_attention=0),
    "F16": Form("F16", WEIGHT_GEMMS, 0),
    "Q8_0": Form("Q8_0", 0, 0),
    "layers-split": Form("F32", WEIGHT_GEMMS, NEIGHBOURS, 1 + 2 * NEW_TOKENS, split="layer"),
    # Each device takes half of a weight, for 128 tokens at a time.
    "rows-split": Form("F32", 4 * WEIGHT_GEMMS, 0, 0, split="row"),
}


@pytest.fixture(scope="module", params=FORMS)
def form(request):
    return FORMS[request.param]


@pytest.fixture(scope="module")
def runs(installed, form, tmp_path_factory):
    bench = installed("llama-cpp") / "bin/llama-bench"
    folder = tmp_path_factory.mktemp("llama-cpp")
    model = folder / "model.gguf"
    writer = [installed("gguf") / "bin/python", WORKLOADS / "write_gguf.py"]
    subprocess.run([*writer, model, "--type", form.weights], check=True)
    work = ["-p", 0, "-n", 0, "-pg", f"{PROMPT_TOKENS},{NEW_TOKENS}"]
    how = ["--flash-attn", form.flash_attention, "--split-mode", form.split]
    once = ["--repetitions", 1, "--no-warmup", "--threads", 1, "--output", "json"]
    env = {"SIDESTREAM_SIM_DEVICES": "1" if form.split == "none" else "2"}
    return run_three_ways([bench, "--model", model, *work, *how, *once], folder, env)


def test_nothing_is_lost(runs):
    runs.assert_nothing_is_lost()
    for traced in (runs.plain, runs.default, runs.forced):
        (result,) = json.loads(traced.run.stdout)
        assert (result["backends"], result["n_gen"]) == ("CUDA", NEW_TOKENS)


def test_the_prompts_gemms_move_only_when_forced(runs, form):
    assert runs.default.run.stats["inline"]["eager"] == form.gemms
    assert runs.forced.run.stats["gemms_rerouted"] == form.gemms
    its_own = len(concurrent_gemms(runs.plain.trace))
    assert len(concurrent_gemms(runs.default.trace)) == its_own
    assert len(concurrent_gemms(runs.forced.trace)) == its_own + form.pairs
    assert runs.expose("join") == (form.gemms > 0)


def test_its_graphs_are_launched_and_updated_as_plain_and_no_kernel_moves(runs, form):
    assert runs.plain.calls["cuGraphLaunch"] == form.graph_launches
    assert runs.plain.calls["cuGraphExecUpdate_v2"] >= min(2, form.graph_launches)
    assert {op.kind for op in runs.plain.trace.ops if op.launch} <= {"kernel", "copy"}
    decoding = runs.again("decoding", KERNELS_MOVE, preload=[SHIM], policy=FORCE)
    assert decoding.run.stats["kernels_rerouted"] == 0
    for shimmed in (runs.default, runs.forced, decoding):
        for call in ("cuGraphLaunch", "cuGraphExecUpdate_v2"):
            assert shimmed.calls[call] == runs.plain.calls[call]


def test_decoding_prefetches_each_weight_and_nothing_else(installed, tmp_path):
    home, model = installed("llama-cpp"), tmp_path / "model.gguf"
    writer = [installed("gguf") / "bin/python", WORKLOADS / "write_gguf.py", model]
    sizes = ["--hidden", "1024", "--feed_forward", "2816", "--heads", "8", "--vocabulary", "2048"]
    subprocess.run([*writer, "--type", "Q8_0", *sizes], check=True)
    work = ["-p", 0, "-n", 3, "--flash-attn", 1, "--repetitions", 1, "--no-warmup", "--threads", 1]
    command = [home / "bin/llama-bench", "--model", model, *work]
    runs = run_three_ways(command, tmp_path)
    runs.assert_nothing_is_lost()
    first_step = [op for op in runs.default.ops("prefetch") if op.launch == 1]
    row_bytes = 1024 // 32 * 34
    rows = [size / row_bytes for op in first_step for _, size in op.ranges]
    assert rows == LAYERS * [1024, 512, 512, 1024, 2816, 2816, 2816] + [2048]
