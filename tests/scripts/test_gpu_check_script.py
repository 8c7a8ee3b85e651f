"""scripts/gpu-check, rehearsed on the simulator."""

import json
import re
from importlib.util import find_spec

import gpu_recording
import pytest
from gpu_answers import RUNTIME_WORK, calls_like
from gpu_engines import NATIVE, PEFT, PYTORCH
from gpu_probes import CAN_COUNT
from gpu_steps import all_steps


@pytest.fixture
def gpu_check(script, tmp_path):
    def run(*arguments, **settings):
        result = script("gpu-check", "--out", tmp_path, *arguments, **settings)
        assert {file.name for file in tmp_path.iterdir()} - {"probes.json", "graphs.json.gz"} == {
            "log.txt",
            "results.json",
            "summary.txt",
        }
        return result, json.loads((tmp_path / "results.json").read_text())

    return run


def test_without_a_gpu_it_says_so(gpu_check):
    result, record = gpu_check()
    assert result.returncode == 2
    assert "no usable GPU" in result.stdout
    assert not record["passed"]


def assert_pytorch_was_probed(out):
    probes = json.loads((out / "probes.json").read_text())["probes"]
    operators, _ = probes["hooks-pytorch"]["answers"]
    assert operators["stats"]["gemms_rerouted"] == 3
    if CAN_COUNT:
        assert calls_like(RUNTIME_WORK, operators["hooks"]["captured"]) > 0
        assert {each["known"] for each in operators["graph"]["allocations"]} == {True}

    step = gpu_recording.load(out / "graphs.json.gz", allow_simulated=True).graphs["transformers"]
    assert len(step.edges) == len(step.nodes) - 1 > 100
    assert any("elementwise_kernel" in node.name for node in step.nodes)
    weight = step.tensors["lm_head.weight"].address.to_bytes(8, "little")
    assert any(weight in node.arguments for node in step.nodes)


def test_the_rehearsal_takes_every_step(gpu_check, tmp_path):
    result, record = gpu_check("--rehearse", "--quick")
    assert result.returncode == 0, result.stdout
    assert record["passed"] and record["simulated"]
    assert {"gpu", "driver_api", "cublas"} <= record["machine"].keys()

    assert next(iter(record["seconds"])) == "probe-card" and record["concerns"] == []
    assert record["probes"]["prefetch"] == record["probes"]["nodes-shimmed"] == "answered"
    if find_spec("torch"):
        assert_pytorch_was_probed(tmp_path)

    passed = {each["program"] for each in record["comparisons"] if each["verdict"] == "same"}
    assert sum(name.startswith("example ") for name in passed) == 8
    assert any(re.fullmatch(r"all \d+ scenarios", name) for name in passed)
    assert any(re.fullmatch(r"\d+ hunted programs", name) for name in passed)
    assert "sidestream diff" in passed
    of_pytorch = {f"pytorch {name}" for name in ("eager", "graph", "random steps", "decode step")}
    assert of_pytorch <= passed or not find_spec("torch")

    rows = {each["row"]: each for each in record["benchmarks"]}
    steps = {step.name: step.row for step in all_steps(simulated=True) if step.row}
    assert rows.keys() | record["skipped"].keys() >= steps.keys()
    engines = {NATIVE, *([PYTORCH, PEFT] if find_spec("torch") else [])}
    assert rows.keys() == {name for name, row in steps.items() if row.engine in engines}
    for name, row in rows.items():
        wanted = {arm.name: arm for arm in steps[name].arms if not arm.optional}
        assert wanted.keys() <= row["arms"].keys() and not row["left_out"], name
        for arm, series in row["arms"].items():
            assert len(series["microseconds"]) == 2 and series["speed_up"] is None
            assert series["same_bits"] or arm == "plain" or not wanted[arm].exact
            assert bool(series["stats"]) <= (
                arm in ("no policy", "eager auto", "both forced", "hints")
            )
        assert row["judgements"] == [] and row["floor_microseconds"] is None
    assert len(rows["fused-1b"]["arms"]["by hand"]["tried"]) == 16
    for name, arm, count in [
        ("fused-1b", "both forced", "prefetches"),
        ("own-kernels-1b", "no policy", "prefetches"),
        ("experts-eager", "both forced", "gemms_rerouted"),
        ("managed", "no policy", "migrations"),
    ]:
        assert count in rows[name]["arms"][arm]["timed_stats"], name
    eager = rows["experts-eager"]["arms"]
    assert "inline.needs_rule" in eager["no policy"]["stats"].keys() - eager["eager auto"]["stats"]
    for name in rows.keys() & {"shared-expert-graph", "shared-expert-eager"}:
        assert rows[name]["arms"]["hints"]["stats"]["hint_forks"] > 0
    for name in rows.keys() & {"expert-loop", "lora", "qwen2-moe"}:
        assert rows[name]["arms"]["no policy"]["stats"]["values_moved"] > 0, name

    assert record["sweep"]["finished"] and record["sweep"]["best"] is None
    assert not re.search(r"\b(met|missed)\b", result.stdout)
    assert "SIMULATED" in result.stdout
    assert not re.search(r"\d\.\d+x", result.stdout)


def test_one_flipped_bit_fails_comparisons_and_times_alike(gpu_check, flip_a_bit):
    only = ["--only", "example", "diff", "experts-graph"]
    result, record = gpu_check("--rehearse", "--quick", *only, LD_PRELOAD=flip_a_bit)
    assert result.returncode == 1
    assert {each["verdict"] for each in record["comparisons"]} == {"different"}
    row = record["benchmarks"][-1]
    assert row["failures"].keys() == {"no policy", "both forced"}
    assert all("DIFFERENT bits" in cause for cause in row["failures"].values())
    assert row["arms"].keys() == {"plain", "16-stream pool", "grouped GEMM"}


def test_one_flipped_bit_fails_the_hunt_and_leaves_its_program(script, tmp_path, flip_a_bit):
    result = script(
        "gpu-check", "--out", tmp_path, "--rehearse", "--only", "hunt", LD_PRELOAD=flip_a_bit
    )
    assert result.returncode == 1
    (comparison,) = json.loads((tmp_path / "results.json").read_text())["comparisons"]
    (program,) = tmp_path.glob("seed-*.txt")
    assert comparison["verdict"] == "different"
    assert comparison["detail"].startswith(f"{program}: bytes")


@pytest.mark.parametrize("step", ["scenarios", "hunt"])
def test_a_shim_that_does_nothing_is_no_pass(gpu_check, step):
    result, record = gpu_check("--rehearse", "--only", step, SIDESTREAM="off")
    assert result.returncode == 1
    assert record["comparisons"][-1]["detail"] == "the shim rerouted nothing"


def test_a_benchmark_with_a_shim_that_does_nothing_is_no_pass(gpu_check):
    result, _ = gpu_check("--rehearse", "--quick", "--only", "fused-1b", SIDESTREAM="off")
    assert result.returncode == 1
    assert "fused-1b, no policy: the shim was not at work" in result.stdout


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--only=zebra", "no step or group 'zebra'"),
        ("--quick", "needs --rehearse"),
        ("--seconds=0", "invalid seconds"),
        ("--seconds=nan", "invalid seconds"),
    ],
)
def test_bad_usage(script, arguments, cause):
    done = script("gpu-check", arguments)
    assert done.returncode == 2 and cause in done.stderr


def test_only_picks_rows_and_groups_and_brings_the_bandwidth_for_a_floor(script):
    def chosen(*names):
        listing = script("gpu-check", "--list", "--only", *names).stdout
        return [line.split()[0] for line in listing.splitlines()]

    experts = ["bandwidth", "experts-graph", "hunt", "experts-eager", "experts-ragged"]
    assert chosen("experts", "hunt") == experts
    assert chosen("probe-card") == ["probe-card", "probe-again"]
    assert chosen("vllm-8", "sweep") == ["sweep", "vllm-8"]
