"""The shim under ASan, LSan, UBSan, TSan and the rank check, and proof that each can fail a run."""

import os
import signal
import subprocess
from functools import cache

import pytest
from harness import BUILD, FORCE, ROOT, SCENARIOS, SIM, assert_same, run, run_plain

KINDS = ["address", "thread"]
REPORTED = 66
NAMES = subprocess.check_output([SIM, SCENARIOS, "--list"], text=True).split()
TAKE_TURNS = BUILD / "tests/sanitizers/take_turns"


@cache
def variables(kind):
    """Builds that shim, and gives what a run under it needs."""
    done = subprocess.run([ROOT / "scripts/sanitize", kind], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return dict(line.split("=", 1) for line in done.stdout.splitlines())


def run_sanitized(kind, command, policy=FORCE, **env):
    env = variables(kind) | env
    return run(command, preload=[env.pop("LD_PRELOAD")], policy=policy, env=env)


plain_run = cache(run_plain)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("kind", KINDS)
def test_scenario(kind, name):
    sanitized = run_sanitized(kind, [SCENARIOS, name])
    assert sanitized.status == 0, sanitized.stderr
    assert_same(sanitized, plain_run(name))
    assert sanitized.all_stats != []


@pytest.mark.parametrize(
    ("name", "policy"),
    [
        ("like_graphs", None),
        ("two_ranks", None),
        ("pytorchs_kernels", None),
        ("reused_buffers_for_long", None),
        ("fused_layers", None),
        ("ragged_experts", "[rule]\nmode = eager\n"),
        ("eager_decode", "[rule]\nmode = eager\n"),
    ],
)
@pytest.mark.parametrize("kind", KINDS)
def test_a_trial(kind, name, policy):
    machine = {"SIDESTREAM_SIM_DEVICES": "2", "SIDESTREAM_SIM_KERNEL_NS": "30000"}
    sanitized = run_sanitized(kind, [SCENARIOS, name, 600], policy, **machine)
    assert_same(sanitized, run_plain(name, 600, env=machine))
    assert sanitized.stats["guard_trials"] > 0


@pytest.mark.parametrize(
    "name",
    [
        "random_hints-eager",
        "random_hints-graph",
        "threads_and_devices",
        "threads_share_a_home",
        "destroyed_things",
        "full_card",
    ],
)
@pytest.mark.parametrize("kind", KINDS)
def test_hints(kind, name):
    machine = {"SIDESTREAM_SIM_DEVICES": "2", "SIDESTREAM_SIM_MEMORY_MIB": "1024"}
    sanitized = run_sanitized(kind, [BUILD / "tests/hints/hinted", name], **machine)
    assert (sanitized.status, sanitized.stderr) == (0, "")
    assert sanitized.stats["hint_forks"] > 0


@pytest.mark.parametrize(
    "case",
    [
        "fill_the_card twin other_thread",
        "fill_the_card eager other_context",
        "keep_handles own",
        "release_weights eager free_plain_async",
        "instantiate_beside_a_thread handles",
    ],
)
@pytest.mark.parametrize("kind", KINDS)
def test_memory(kind, case):
    command = [BUILD / "tests/memory/memory_cases", *case.split()]
    sanitized = run_sanitized(kind, command, SIDESTREAM_SIM_MEMORY_MIB="4096")
    assert (sanitized.status, sanitized.stderr) == (0, "")
    assert sanitized.stats["gemms_rerouted"] > 0


def hunt(kind, programs, **env):
    env = os.environ | variables(kind) | env
    command = [ROOT / "scripts/hunt", "--programs", str(programs), "--no-shrink"]
    command += ["--shim", env.pop("LD_PRELOAD")]
    return subprocess.run(command, env=env, capture_output=True, text=True)


@pytest.mark.parametrize(("kind", "programs"), [("address", 300), ("thread", 200)])
def test_random_programs(kind, programs):
    done = hunt(kind, programs)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize(("kind", "bug"), [("address", "leak"), ("thread", "stray_unlock")])
def test_the_hunter_passes_on_a_report(kind, bug):
    done = hunt(kind, 4, MUTANT=bug)
    assert done.returncode != 0 and "Sanitizer" in done.stdout + done.stderr


@pytest.mark.parametrize("kind", KINDS)
def test_the_doors(kind):
    folder = BUILD / "tests/interception/linking"
    steps = []
    for name in ["static_runtime", "13", "copy", "same_names", "12"]:
        steps += [f"local={folder}/libsteps_{name}.so", "gemms", "launch", "print"]
    command = [folder / "host", *steps, "close"]
    sanitized = run_sanitized(kind, command)
    assert sanitized.status == 0, sanitized.stderr
    assert_same(sanitized, run(command))


@pytest.mark.parametrize(
    ("kind", "bug", "report"),
    [
        ("address", "overflow", "AddressSanitizer: heap-buffer-overflow"),
        ("address", "use_after_free", "AddressSanitizer: heap-use-after-free"),
        ("address", "leak", "LeakSanitizer: detected memory leaks"),
        ("address", "signed_overflow", "runtime error: signed integer overflow"),
        ("thread", "race", "ThreadSanitizer: data race"),
    ],
)
def test_a_planted_bug_is_reported(kind, bug, report):
    assert run_sanitized(kind, [TAKE_TURNS]).status == 0
    planted = run_sanitized(kind, [TAKE_TURNS], MUTANT=bug)
    assert planted.status == REPORTED
    assert report in planted.stderr and "planted.c" in planted.stderr


@pytest.mark.parametrize(("bug", "held"), [("out_of_order", 1), ("same_rank", 0)])
@pytest.mark.parametrize("kind", KINDS)
def test_a_wait_against_the_ranks_is_reported(kind, bug, held):
    planted = run_sanitized(kind, [TAKE_TURNS], MUTANT=bug)
    assert planted.status == 128 + signal.SIGABRT
    assert f"a wait for rank 0 while rank {held} is held" in planted.stderr
    assert "planted.c" in planted.stderr


def test_a_try_needs_no_order():
    assert run_sanitized("address", [TAKE_TURNS], MUTANT="try_out_of_order").status == 0


@pytest.mark.parametrize("kind", KINDS)
def test_the_shims_own_locks_are_checked(kind):
    planted = run_sanitized(kind, [SCENARIOS, "layers-graph"], MUTANT="last_rank_held")
    assert planted.status == 128 + signal.SIGABRT
    assert "a wait for rank" in planted.stderr and "planted.c" not in planted.stderr


def test_the_simulators_lock_would_hide_that_race_if_tsan_saw_it():
    assert run_sanitized("thread", [TAKE_TURNS], MUTANT="race", TSAN_OPTIONS="").status == 0


def test_a_shim_without_its_locks_is_reported():
    """It may take a few runs: the threads may not overlap, or the simulator may object first."""
    for _ in range(40):
        planted = run_sanitized("thread", [SCENARIOS, "threads"], MUTANT="no_locks")
        if planted.status == REPORTED:
            break
    assert planted.status == REPORTED
    assert "ThreadSanitizer: data race" in planted.stderr and "shim/" in planted.stderr


def test_the_unit_tests_and_the_command():
    folder = BUILD / "sanitize-address"
    leaks = variables("address")["LSAN_OPTIONS"]
    env = os.environ | {"SIDESTREAM_BUILD_DIR": str(folder), "LSAN_OPTIONS": leaks}
    for command in (
        [ROOT / "scripts/build", "--target", "unit_tests", "sidestream"],
        ["ctest", "--test-dir", folder, "--output-on-failure", "--no-tests=error"],
    ):
        done = subprocess.run(command, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
    policies = list((ROOT / "examples").glob("*.ini"))
    assert policies
    for policy in policies:
        done = run([folder / "sidestream", "check", policy], sim=False)
        assert (done.status, done.stderr) == (0, "")
    command = [SIM, folder / "sidestream", "diff", "--", SCENARIOS, "layers-graph"]
    (folder / "libsidestream.so").unlink(missing_ok=True)
    (folder / "libsidestream.so").symlink_to(BUILD / "libsidestream.so")
    done = run(command, sim=False)
    assert done.status == 0, done.stderr
