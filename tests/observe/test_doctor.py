"""sidestream doctor: each cause is found, with a remedy."""

import json
import mmap
import os
import shutil
import signal
import subprocess
import sys

import pytest
from harness import BUILD, SCENARIOS, SHIM, SIM
from toolkit import toolkit_path

OWN = BUILD / "tests/observe"
LINKING = BUILD / "tests/interception/linking"
CUBLAS_MARKS = {"cublas": "CUBLAS_LOGINFO_DBG", "cublasLt": "CUBLASLT_LOG_LEVEL"}


class Diagnosis:
    def __init__(self, text):
        self.all = json.loads(text)
        findings = self.all["findings"]
        self.texts = {finding["id"]: finding["text"] for finding in findings}
        self.remedies = {finding["id"]: finding["remedy"] for finding in findings}
        self.problems = {finding["id"] for finding in findings if finding["level"] == "problem"}
        assert all(self.remedies[problem] for problem in self.problems)


@pytest.fixture
def doctor(shell):
    def run(*words, problems=(), prefix=(SIM,), **options):
        words = [*prefix, shell.command, "doctor", "--json", *words]
        diagnosis = Diagnosis(shell.run(*words, status=int(bool(problems)), **options).out)
        assert diagnosis.problems == set(problems)
        return diagnosis

    return run


def compile_c(path, source, *flags):
    subprocess.run(["cc", "-x", "c", "-", "-o", path, *flags], input=source, text=True, check=True)
    return path


def test_it_shows_the_machine_and_where_each_setting_came_from(doctor, shell):
    env = shell.policy("[pool]\nlanes = 3\n") | {"SIDESTREAM_PREFETCH_MAX_BYTES": "1MiB"}
    found = doctor(env=env).all
    assert found["machine"]["gpus"][0]["name"] == "Simulated H100" and found["machine"]["simulated"]
    assert found["machine"]["driver"]["cuda_version"].startswith("13.")
    origins = {value["key"]: value["origin"] for value in found["settings"]["values"]}
    assert origins["lanes"].endswith("policy.ini:2") and origins["workspace_budget"] == "default"
    assert origins["max_bytes"] == "SIDESTREAM_PREFETCH_MAX_BYTES"


def test_its_text_has_no_colour_in_a_pipe_and_none_of_the_programs_output(shell):
    done = shell.run(SIM, shell.command, "doctor", "--", shell.decoder, "--mode", "graph")
    assert "The shim is active in decoder" in done.out and "No problem" in done.out
    assert "\x1b" not in done.out and "hash" not in done.out and "hash" in done.errors
    assert list(shell.folder.iterdir()) == [shell.private]


def test_it_works_with_no_driver(doctor, shell):
    (shell.folder / "libcuda.so.1").write_text("This hides any real one, and is no library.")
    found = doctor(prefix=(), env={"LD_LIBRARY_PATH": shell.folder}, problems={"no_driver"})
    assert found.all["machine"]["driver"] is None and found.all["settings"]["values"]


@pytest.mark.parametrize(
    ("version", "status", "problems"),
    [
        (13000, 100, {"no_gpu"}),
        (13000, 34, {"stub_driver"}),
        (13000, 803, {"driver_error"}),
        (13000, -1, {"driver_error"}),
        (12020, 0, {"old_driver", "no_gpu"}),
    ],
)
def test_it_tells_what_is_wrong_with_a_driver(doctor, version, status, problems):
    env = {"DRIVER_VERSION": version, "DRIVER_STATUS": status}
    doctor(prefix=(), env=env | {"LD_LIBRARY_PATH": OWN / "broken_driver"}, problems=problems)


def test_a_bad_policy_is_a_problem_and_the_program_is_not_run(doctor, shell):
    env = shell.policy("[pool]\nlanse = 3\n")
    found = doctor("--", "touch", "ran", env=env, problems={"bad_policy"})
    assert "policy.ini:2" in found.texts["bad_policy"] and not (shell.folder / "ran").exists()


def test_the_switch_is_a_problem(doctor, shell):
    doctor("--", shell.decoder, env={"SIDESTREAM": "off"}, problems={"switched_off"})


def test_a_missing_library_is_a_problem(shell):
    alone = shutil.copy(shell.command, shell.folder)
    assert Diagnosis(shell.run(SIM, alone, "doctor", "--json", status=1).out).problems == {
        "no_shim"
    }


def test_an_eager_program_is_told_to_capture(doctor):
    found = doctor("--", SCENARIOS, "layers-eager", problems={"no_capture"})
    assert 'cache_implementation="static"' in found.remedies["no_capture"]


@pytest.mark.parametrize("variable", ["PYTORCH_CUDA_ALLOC_CONF", "PYTORCH_ALLOC_CONF"])
def test_pytorchs_async_allocator_is_named_wherever_it_was_chosen(doctor, shell, variable):
    setting = {variable: "backend:cudaMallocAsync"}
    assert variable in doctor(env=setting).texts["async_allocator"]
    program = ["env", f"{variable}={setting[variable]}", SCENARIOS]
    found = doctor("--", *program, "graph_with_allocation", problems={"async_allocator"})
    assert f"backend:cudaMallocAsync out of {variable}," in found.remedies["async_allocator"]
    assert shell.report()["summary"]["next"] == found.remedies["async_allocator"]
    assert "async_allocator" not in doctor("--", *program, "long_decode", "3").texts


def test_other_allocation_nodes_are_not_blamed_on_pytorch(doctor):
    env = {"PYTORCH_ALLOC_CONF": "expandable_segments:True"}
    doctor(
        "--", SCENARIOS, "graph_with_allocation", env=env, problems={"left_plain", "left_inline"}
    )


CAPTURED_PRODUCTS = """
import torch
x, weights = torch.ones(4, 256).cuda(), [torch.ones(256, 256).cuda() for _ in range(3)]
graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
with torch.cuda.stream(stream):
    x @ weights[0]
with torch.cuda.graph(graph, stream=stream):
    results = [x @ each for each in weights]
graph.replay()
torch.cuda.synchronize()
"""


@pytest.mark.slow
def test_the_remedy_for_the_async_allocator_works_in_pytorch(doctor):
    program = ["--", sys.executable, "-c", CAPTURED_PRODUCTS]
    env = {"PYTORCH_CUDA_ALLOC_CONF": "backend:cudaMallocAsync"}
    doctor(*program, env=env, problems={"async_allocator"})
    assert doctor(*program).all["report"]["totals"]["twin_replays"] == 1


def test_a_host_bound_loop_is_named(doctor, shell):
    doctor("--", shell.recorder, "prompts:1", "loops:1", problems={"host_bound"})


def test_an_eager_rule_is_advised_where_it_would_help_and_then_it_does(doctor, shell):
    program = ["--", "env", "SIDESTREAM_SIM_KERNEL_NS=30000", SCENARIOS, "eager_decode", "110"]
    found = doctor(*program, problems={"needs_rule", "no_capture"})
    rule = "\n".join(found.remedies["needs_rule"].split("`")[3:9:2])
    found = doctor(*program, env=shell.policy(rule), problems=set())
    assert "gain" in found.texts and "needs_rule" not in found.texts
    doctor("--", *program[3:], problems={"host_bound"})


def test_a_program_with_kernels_of_its_own_has_no_gemms(doctor):
    steps = [LINKING / "host_13", "start", "launch"]
    doctor("--", *steps, problems={"no_gemms", "no_capture"})


def test_a_policy_that_forbids_everything_is_named(doctor, shell):
    env = shell.policy("[rule none]\naction = inline\nprefetch = off\n")
    found = doctor("--", SCENARIOS, "layers-graph", env=env, problems={"left_inline"})
    assert "action = inline" in found.texts["left_inline"]


def test_the_cause_of_rerouting_going_off_has_its_remedy(doctor):
    steps = [f"deep={LINKING}/libsteps_13.so", "start", "gemms", "replay"]
    unseen = doctor("--", LINKING / "host", *steps, problems={"no_cuda_seen"})
    assert "RTLD_DEEPBIND" in unseen.remedies["no_cuda_seen"]
    steps = [f"deep={LINKING}/libsteps_static_runtime.so", "use=0", *steps[1:]]
    found = doctor("--", LINKING / "host_13", *steps, problems={"disabled"})
    assert "libsteps_static_runtime.so" in found.texts["disabled"]
    assert "without RTLD_DEEPBIND" in found.remedies["disabled"]


def test_nvidias_cublas_holds_the_marks_by_which_a_static_one_is_known():
    for name, mark in CUBLAS_MARKS.items():
        with open(toolkit_path(f"CUDA_{name}_LIBRARY"), "rb") as file:
            assert mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ).find(mark.encode() + b"\0") > 0


@pytest.mark.parametrize("mark", CUBLAS_MARKS.values())
def test_a_static_cublas_is_found_in_a_stripped_library_of_a_child(doctor, shell, mark):
    source = f'const char *mark(void) {{ return "{mark}"; }}'
    library = compile_c(shell.folder / "libcustom.so", source, "-shared", "-fPIC", "-s")
    script = f'LD_PRELOAD="$LD_PRELOAD {library}" "$0" start launch; true'
    problems = {"static_cublas", "no_capture"}
    found = doctor("--", "sh", "-c", script, LINKING / "host_13", problems=problems)
    assert str(library) in found.texts["static_cublas"]


def test_a_rival_before_the_shim_is_a_problem(doctor):
    script = f'LD_PRELOAD="{OWN}/librival.so $LD_PRELOAD" exec "$0" --mode eager --model experts'
    words = ["sh", "-c", script, BUILD / "examples/decoder"]
    found = doctor(
        "--",
        *words,
        problems={"rival_preload", "disabled", "no_gemms", "no_capture", "program_failed"},
    )
    assert "defines cublasGemmEx" in found.texts["rival_preload"]


def test_other_preloads_are_noted_only_if_they_touch_cuda(doctor):
    found = doctor(env={"LD_PRELOAD": f"{SHIM}:{OWN}/librival.so"})
    assert "defines cublasGemmEx" in found.texts["other_preload"]
    assert "other_preload" not in doctor(env={"LD_PRELOAD": "libm.so.6"}).texts
    by_name = {"LD_PRELOAD": f"librival.so {SHIM}", "LD_LIBRARY_PATH": OWN}
    assert "rival_preload" in doctor(env=by_name).texts


def test_a_program_that_the_shim_never_sees_use_cuda(doctor, shell):
    doctor("--", "true", problems={"no_cuda"})
    doctor("--", "env", "-u", "LD_PRELOAD", shell.decoder, problems={"no_cuda_seen"})
    assert (
        "status 3"
        in doctor("sh", "-c", "exit 3", problems={"program_failed"}).texts["program_failed"]
    )


def test_a_static_program_is_found_behind_a_script(doctor, shell):
    program = compile_c(shell.folder / "static", "int main(void) { return 0; }", "-static")
    (shell.folder / "script").write_text(f"#! {program} -x\n")
    (shell.folder / "script").chmod(0o755)
    assert str(program) in doctor("./script", problems={"static_program"}).texts["static_program"]


SERVER = '"$0" --mode graph >/dev/null; sleep 600 & echo $! >&2; wait'


def test_a_server_is_stopped_at_the_limit(doctor, shell):
    found = doctor("--stop-after", "0.2", "--", "sleep", "600", problems={"no_cuda"})
    assert "program_stopped" in found.texts


def test_an_interrupt_stops_the_server_and_not_the_diagnosis(shell):
    script = 'echo $$ >&2; exec "$0" doctor --json -- sh -c "$1" "$2"'
    with shell.start(SIM, "sh", "-c", script, shell.command, SERVER, shell.decoder) as process:
        own, worker = (int(process.stderr.readline()) for _ in range(2))
        os.kill(own, signal.SIGINT)
        found = Diagnosis(process.communicate(timeout=60)[0])
    assert (process.returncode, found.problems) == (0, set())
    assert found.all["report"]["totals"]["gemms_rerouted"] > 0
    assert not os.path.exists(f"/proc/{worker}")


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--", "./missing"], "cannot run ./missing"),
        (["--stop-after", "5"], "needs a program"),
        (["--stop-after", "soon", "true"], "--stop-after"),
    ],
)
def test_a_refusal_names_its_cause(shell, words, cause):
    done = shell.run(SIM, shell.command, "doctor", *words, status=2)
    assert cause in done.errors and done.out == ""
