"""What rules see of real calls and processes, and what the environment overrides."""

import re
import sys

import pytest
from harness import BUILD, FORCE, SCENARIOS, SHIM, of_kind, run, run_both, traced
from simtrace import Trace

OTHERS_INLINE = "[rule]\naction = inline\nprefetch = off\n"


def only(tests):
    return f"[rule]\n{tests}\naction = reroute\nprefetch = off\n{OTHERS_INLINE}"


def moved(tmp_path, scenario, tests):
    """Those of the scenario's GEMMs that ran on a lane under a rule with these tests."""
    trace = traced(tmp_path, scenario, policy=only(tests))
    (home,) = {op.stream for op in trace.ops if op.name == "cublasSscal_v2"}
    return [op for op in of_kind(trace, "gemm") if op.stream != home]


@pytest.mark.parametrize(
    ("entry", "functions"),
    [
        ("gemm", "cublas[SDHCZ]gemm(3m)?(Ex)?"),
        ("gemm_ex", "cublasGemmEx"),
        ("gemm_batched", "cublas[SDHCZ]gemm(3m)?StridedBatched"),
        ("gemm_batched_ex", "cublasGemmStridedBatchedEx"),
        ("gemv", "cublas[SDCZ]gemv"),
        ("gemv_batched", "cublas[A-Z]+gemvStridedBatched"),
    ],
)
def test_an_entry_is_one_family_of_functions(tmp_path, entry, functions):
    every = {op.name for op in moved(tmp_path, "blas_forms_eager", "")}
    family = {name for name in every if re.fullmatch(f"{functions}(_v2)?(_64)?", name)}
    assert len(family) >= 2
    assert {op.name for op in moved(tmp_path, "blas_forms_eager", f"entry = {entry}")} == family


@pytest.mark.parametrize("scenario", ["blas_forms_eager", "lt_forms_eager"])
def test_a_batch_is_seen(tmp_path, scenario):
    batched = [op for op in moved(tmp_path, scenario, "") if op.batch > 1]
    assert batched != []
    assert [op.name for op in moved(tmp_path, scenario, "batch = 2..")] == [
        op.name for op in batched
    ]


@pytest.mark.parametrize(("program", "acts"), [("scen*", True), ("decoder", False)])
def test_a_rule_is_for_its_program_alone(program, acts):
    shimmed = run_both("independent-eager", policy=only(f"program = {program}"))
    assert (shimmed.stats["gemms_rerouted"] > 0) == acts


SERVER = """\
import ctypes, multiprocessing, sys

def work():
    assert ctypes.CDLL("libcuda.so.1").cuInit(0) == 0

if __name__ == "__main__":
    worker = multiprocessing.get_context(sys.argv[1]).Process(target=work)
    worker.start()
    worker.join()
    sys.exit(worker.exitcode)
"""


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_a_python_worker_has_the_name_of_its_parents_script(tmp_path, method):
    (tmp_path / "serve.py").write_text(SERVER)
    command = [sys.executable, "-u", tmp_path / "serve.py", method]
    policy = "[rule]\nprogram = serve.py\n[rule]\nprogram = train.py\n"
    done = run(command, preload=[SHIM], policy=policy, env={"SIDESTREAM_LOG": "info"})
    assert done.status == 0, done.stderr
    assert re.search(r"1 of 2 rules are for this program, .* and serve\.py\n", done.stderr)


def test_a_variable_overrides_the_file():
    policy = "[pool]\nlanes = 3\n" + FORCE
    assert run_both("independent-eager", policy=policy).stats["lanes_used"] == 3
    env = {"SIDESTREAM_POOL_LANES": "2"}
    assert run_both("independent-eager", policy=policy, env=env).stats["lanes_used"] == 2


def test_a_bad_variable_gives_one_message_and_pass_through():
    command = [SCENARIOS, "independent-eager"]
    shimmed = run(command, preload=[SHIM], policy=FORCE, env={"SIDESTREAM_POOL_LANES": "many"})
    assert (shimmed.status, shimmed.stdout) == (0, run(command).stdout)
    (message,) = shimmed.stderr.splitlines()
    assert "SIDESTREAM_POOL_LANES=many: expected a whole number" in message
    assert shimmed.stats["gemms_rerouted"] == 0 < shimmed.stats["gemms_seen"]


@pytest.mark.parametrize(("form", "entry"), [("gemmex", "gemm_ex"), ("lt", "lt")])
def test_transposes_and_weights_are_seen(tmp_path, form, entry):
    def gemms(tests):
        command = [BUILD / "examples/decoder", "--model", "layers", "--mode", "eager"]
        command += ["--gemm", form, "--steps", "1"]
        done = run(command, preload=[SHIM], policy=only(tests), trace=tmp_path / "trace")
        return done.stats["gemms_rerouted"], of_kind(Trace.load(tmp_path / "trace"), "gemm")

    count, ops = gemms(f"entry = {entry}\ntransposes = tn")
    weights = [2 * op.m * op.k for op in ops if op.batch == 1]
    assert count == len(weights) > weights.count(max(weights))
    assert gemms(f"entry = {entry}\ntransposes = nn, nt, tt")[0] == 0
    assert gemms(f"weight_bytes = {max(weights)}")[0] == weights.count(max(weights))


@pytest.mark.parametrize(("devices", "rerouted"), [("0..1", 8), ("1", 4), ("2..", 0)])
def test_a_device_is_seen(devices, rerouted):
    policy, env = only(f"device = {devices}"), {"SIDESTREAM_SIM_DEVICES": "2"}
    assert run_both("every_device", policy=policy, env=env).stats["gemms_rerouted"] == rerouted
