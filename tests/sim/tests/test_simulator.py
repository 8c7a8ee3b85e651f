"""The simulator's own rules: each must let the right program pass and stop the wrong one."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from simtrace import Trace, compare

ROOT = Path(__file__).resolve().parents[3]
BUILD = Path(os.environ.get("SIDESTREAM_BUILD_DIR", ROOT / "build")).resolve()
CASES = BUILD / "tests/sim/tests/sim_cases"
FAULTS = dict(line.split() for line in subprocess.check_output([CASES], text=True).splitlines())


def run(script, *arguments, **env):
    command = [ROOT / "scripts" / script, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | env, timeout=60)


def output_of(*arguments, **env):
    result = run("sim", *arguments, **env)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


@pytest.mark.parametrize("name", FAULTS)
def test_the_right_program_passes(name):
    for seed in (1, 2):
        output_of("--seed", seed, CASES, name)


@pytest.mark.parametrize("name", [name for name, fault in FAULTS.items() if fault != "-"])
def test_the_wrong_program_is_stopped(name):
    result = run("sim", CASES, name, "wrong")
    assert result.returncode == 70
    assert result.stderr.startswith(f"sim: fault: {FAULTS[name]}: ")


def test_the_seed_alone_decides_the_schedule():
    schedules = [output_of("--seed", seed, CASES, "show_schedule") for seed in (1, 1, 2, 3, 4)]
    assert schedules[0] == schedules[1]
    assert len(set(schedules)) == 4


@pytest.mark.parametrize(("queues", "delayed"), [("", 2), ("2", 8), ("64", 0)])
def test_streams_share_hardware_queues(queues, delayed):
    output = output_of(CASES, "show_hardware_queues", CUDA_DEVICE_MAX_CONNECTIONS=queues)
    assert output.count("1") == delayed


@pytest.mark.parametrize(
    ("visible", "buses"),
    [("2,0", "31"), ("1,7,0", "2"), ("0,-1,1", "1"), ("GPU-02,GPU-0073696d-756c", "31")]
    + [(none, None) for none in ("", "3", "GPU-0", "1,1")],
)
def test_only_the_visible_cards_are_devices(visible, buses):
    command = ["env", f"CUDA_VISIBLE_DEVICES={visible}", CASES, "show_buses"]
    done = run("sim", *command, SIDESTREAM_SIM_DEVICES="3")
    assert (done.returncode, done.stdout) == ((0, buses) if buses else (1, ""))


def test_the_callers_choice_of_real_cards_hides_no_simulated_one():
    assert output_of(CASES, "show_buses", CUDA_VISIBLE_DEVICES="5") == "1"


def test_a_trace_has_priorities_and_sm_counts(tmp_path):
    output_of("--trace", tmp_path / "trace", CASES, "show_priorities")
    seen = [(op.priority, op.sm_count) for op in Trace.load(tmp_path / "trace").ops]
    assert seen == [(-1, 132), (-2, 16), (-1, 16), (-2, 16)]


def test_a_trace_orders_a_wait_after_its_later_writer(tmp_path):
    output_of("--trace", tmp_path / "trace", CASES, "a_wait_for_a_value_follows_its_later_writer")
    trace = Trace.load(tmp_path / "trace")
    wait, behind_wait, before_write, write, _ = trace.ops
    assert (wait.kind, write.kind) == ("wait-value", "write-value")
    assert trace.ordered(before_write, behind_wait)


def test_the_commands_status_comes_back():
    assert run("sim", "--", "sh", "-c", "exit 3").returncode == 3
    assert run("sim", "--seed", "x", "true").returncode == 2


def test_a_process_that_never_used_cuda_writes_no_trace(tmp_path):
    output_of("--trace", tmp_path / "%p", "sh", "-c", f"{CASES} >/dev/null; {CASES} work_runs_late")
    (trace,) = tmp_path.iterdir()
    assert trace.name.isdigit()


def test_a_program_from_nvcc_runs(tmp_path):
    output = output_of("--trace", tmp_path / "trace", CASES.with_name("sim_launch"))
    assert output == "Simulated H100 0 cudaSuccess\n"
    kernel, copy = Trace.load(tmp_path / "trace").ops
    assert "set_flag" in kernel.name
    assert kernel.stream == copy.stream != 0


def real_library(name):
    cache = (BUILD / "CMakeCache.txt").read_text()
    return re.search(rf"^CUDA_{name}_LIBRARY:\w+=(.*)", cache, re.M)[1]


def exports(library):
    listing = subprocess.check_output(["nm", "-D", "--defined-only", library], text=True)
    return set(re.findall(r" [TW] ((?:__)?cu\S+)", listing))


@pytest.mark.parametrize("name", ["cudart", "cublas", "cublasLt"])
def test_a_stand_in_has_the_real_exports_and_versions(name):
    assert exports(BUILD / f"sim/lib{name}.so.13") == exports(real_library(name))


@pytest.mark.parametrize("major", [12, 13])
def test_a_library_loaded_by_its_path_is_redirected(major):
    program = f"""
import ctypes
runtime = ctypes.CDLL("/no/such/folder/libcudart.so.{major}")
version, devices = ctypes.c_int(), ctypes.c_int()
runtime.cudaRuntimeGetVersion(ctypes.byref(version))
runtime.cudaGetDeviceCount(ctypes.byref(devices))
print(version.value // 1000, devices.value, hasattr(ctypes.CDLL(None), "cudaMalloc"))
"""
    assert output_of(sys.executable, "-c", program, SIDESTREAM_SIM_DEVICES="3") == (
        f"{major} 3 False\n"
    )


def traced(tmp_path, form):
    output_of("--trace", tmp_path / form, CASES, "rerouting", FORM=form)
    return tmp_path / form


def test_a_trace_has_one_op_for_each_call(tmp_path):
    trace = Trace.load(traced(tmp_path, "right"))
    assert [op.kind for op in trace.ops] == ["kernel", "gemm", "gemm", "prefetch", "kernel", "gemm"]
    before, q, k, prefetch, after, _ = trace.ops
    assert (q.m, q.n, q.k, q.batch) == (2, 3, 300, 1)
    assert q.first_id != q.last_id
    assert prefetch.ranges == [(q.a, 4096)]
    assert trace.ordered(before, k) and trace.ordered(k, after)
    assert not trace.ordered(q, k) and not trace.ordered(k, q)


@pytest.mark.parametrize(
    ("form", "status", "message"),
    [
        ("right", 0, "no lost ordering"),
        ("no_fork", 1, "foreign .* no longer happens before cublasSgemm"),
        ("no_join", 1, "cublasSgemm.* no longer happens before foreign"),
        ("no_join_before_wait", 1, "cublasSgemm.* before the host has waited"),
        ("extra_kernel", 2, "cannot match"),
    ],
)
def test_the_comparison_finds_lost_orderings(tmp_path, form, status, message):
    result = run("sim-compare", traced(tmp_path, "plain"), traced(tmp_path, form))
    assert result.returncode == status
    assert re.search(message, result.stdout + result.stderr)


def test_the_comparison_refuses_what_is_not_a_trace(tmp_path):
    (tmp_path / "junk").write_text("[1]\n")
    assert run("sim-compare", tmp_path / "junk", tmp_path / "junk").returncode == 2
    assert run("sim-compare", tmp_path / "missing", tmp_path / "junk").returncode == 2


def machine(capability="", version="", **more):
    return {
        "SIDESTREAM_SIM_CAPABILITY": capability,
        "SIDESTREAM_SIM_CUBLAS_VERSION": version,
    } | more


@pytest.mark.parametrize(
    ("env", "shown"),
    [
        (machine(), "9.0 130100 130100"),
        (machine("10.3", "12.8.4,13.2.2"), "10.3 130202 130202"),
        (machine("8.9,12.0", SIDESTREAM_SIM_DEVICES="3"), "8.9 12.0 12.0 130100 130100"),
        (machine("", "13.3.0", SIDESTREAM_SIM_CUBLASLT_VERSION="13.0.2"), "9.0 130300 130002"),
    ],
)
def test_the_settings_reach_the_program(env, shown):
    assert output_of(CASES, "show_machine", **env) == shown + "\n"


@pytest.mark.parametrize(
    ("variable", "value"),
    [("SIDESTREAM_SIM_CAPABILITY", v) for v in ("100", "B200", "10.", "10.0.1", "9.0,", "1.0")]
    + [("SIDESTREAM_SIM_CUBLAS_VERSION", v) for v in ("130100", "13.1", "13.1.0.3", "11.2.0")],
)
def test_a_bad_setting_is_named(variable, value):
    result = run("sim", CASES, "show_machine", **{variable: value})
    assert result.returncode == 70
    assert result.stderr.startswith(f"sim: fault: bad-setting: {variable}")


EMULATED = {"CUBLAS_EMULATE_DOUBLE_PRECISION": "1"}


@pytest.mark.parametrize(
    ("case", "env", "erratum"),
    [
        ("a_gemm_beside_a_gemm", machine("10.0"), "5807900"),
        ("a_gemm_beside_a_gemm", machine("11.0", "13.2.1"), "5807900"),
        ("a_gemm_beside_a_gemm", machine("10.0", "13.1.1"), None),
        ("a_gemm_beside_a_gemm", machine("10.0", "13.3.0"), None),
        ("a_gemm_beside_a_gemm", machine("12.0"), None),
        ("a_gemm_after_a_gemm", machine("10.0"), None),
        ("a_gemm_beside_a_kernel", machine("10.0"), "5807900"),
        ("a_gemm_beside_an_ordinary_kernel", machine("10.0"), None),
        ("a_gemm_beside_a_prefetch", machine("10.0"), None),
        ("a_double_gemm_beside_a_kernel", machine("10.0", "13.8.0", **EMULATED), "CUB-9633"),
        ("a_double_gemm_beside_a_kernel", machine("10.0", "13.8.0"), None),
        ("a_double_gemm_beside_a_kernel", machine("9.0", "13.8.0", **EMULATED), None),
        ("alpha_from_the_gemm_before", machine("12.0"), "CUB-10409"),
        ("alpha_from_the_gemm_before_in_a_graph", machine("10.0", "13.6.0"), "CUB-10409"),
        ("alpha_from_the_gemm_before", machine("12.0", "13.6.1"), None),
        ("alpha_from_the_gemm_before", machine("12.0", "13.0.2"), None),
        ("alpha_from_before_a_memset", machine("12.0"), None),
        ("alpha_from_before_a_memset_in_a_graph", machine("12.0"), None),
    ],
)
def test_the_errata_are_judged(case, env, erratum):
    result = run("sim", CASES, case, **env)
    assert result.returncode == (70 if erratum else 0)
    assert result.stderr.startswith(f"sim: fault: erratum: {erratum}: " if erratum else "")


@pytest.mark.parametrize(
    ("env", "edges"),
    [(machine(), "--pp-"), (machine("8.9"), "-----"), (machine("", "13.0.0"), "-----")],
)
def test_cublas_launches_programmatically_inside_and_between_calls(env, edges):
    assert output_of(CASES, "show_edge_types", **env) == edges


def test_the_comparison_finds_what_a_kernel_may_read_before_it_waits(tmp_path):
    for form in ("plain", "weakened"):
        output_of("--trace", tmp_path / form, CASES, "a_kernel_that_starts_early", FORM=form)
    plain, weakened = Trace.load(tmp_path / "plain"), Trace.load(tmp_path / "weakened")
    first, _, kernel = weakened.ops
    assert weakened.ordered(first, kernel) and not weakened.begins_after(first, kernel)
    assert [(lost.before, lost.after) for lost in compare(plain, weakened)] == [(first, kernel)]
    assert compare(weakened, plain) == []


def test_the_comparison_matches_a_twin_that_has_another_workspace(tmp_path):
    for form in ("plain", "twin"):
        output_of("--trace", tmp_path / form, CASES, "a_twin_with_another_workspace", FORM=form)
    plain, twin = Trace.load(tmp_path / "plain"), Trace.load(tmp_path / "twin")
    assert compare(plain, twin) == []
    distances = []
    for trace in (plain, twin):
        (gemm,) = (op for op in trace.ops if op.kind == "gemm")
        (memset,) = trace.workspace_memsets
        (counters,) = memset.footprint.accesses
        assert gemm.workspace < counters.address < gemm.workspace + gemm.workspace_size
        distances.append(gemm.workspace - gemm.d)
    assert distances[0] != distances[1]


@pytest.mark.parametrize("name", [name for name in FAULTS if re.match("a_clone_|a_split_", name)])
def test_lts_nodes_go_into_a_clone_as_well(name):
    output_of(CASES, name, FORM="lt")


OF_ANY_GEMM = ["function", "grid", "block", "shared", "cooperative", "cluster", "more"]
OF_A_SPLIT_GEMM = ["fewer", "edge", "type", "memset"]


@pytest.mark.parametrize("form", ["blas", "lt"])
@pytest.mark.parametrize("respect", ["", *OF_ANY_GEMM, *OF_A_SPLIT_GEMM])
def test_a_second_capture_diverges_in_just_the_chosen_respect(respect, form):
    env = {"SIDESTREAM_SIM_CUBLAS_DIVERGES": respect, "FORM": form}
    differences = [respect, "bits"] if respect else []
    assert output_of(CASES, "show_divergence", **env).split() == differences
    short = output_of(CASES, "show_divergence", SHORT="1", **env).split()
    assert short == (differences if respect in OF_ANY_GEMM else [])


def test_an_unknown_respect_is_named():
    result = run("sim", CASES, "show_divergence", SIDESTREAM_SIM_CUBLAS_DIVERGES="colour")
    assert result.stderr.startswith("sim: fault: bad-setting: SIDESTREAM_SIM_CUBLAS_DIVERGES")
