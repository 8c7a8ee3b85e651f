"""The environment variables, and statistics that outlive the process."""

import json
import os
import signal
import socket

import pytest
from harness import SCENARIOS, SHIM, run, run_both, run_plain, run_shimmed


def private_files(folder):
    return sorted((folder / f"sidestream-{os.geteuid()}").glob("*.json"))


@pytest.mark.parametrize(
    ("name", "status"), [("quick_exit_after_work", 0), ("killed_after_work", 128 + signal.SIGKILL)]
)
def test_statistics_survive(name, status, tmp_path):
    shimmed = run_shimmed(name, env={"XDG_RUNTIME_DIR": str(tmp_path)})
    assert shimmed.status == status
    assert (shimmed.stats["gemms_rerouted"], shimmed.stats["lanes_used"]) == (5, 5)
    (private,) = private_files(tmp_path)
    assert json.loads(private.read_text()) == shimmed.stats


def test_only_old_files_of_dead_processes_are_cleaned_up(tmp_path):
    folder = tmp_path / f"sidestream-{os.geteuid()}"
    folder.mkdir(mode=0o700)
    old_dead, old_alive, recent_dead = (folder / f"{pid}.json" for pid in (2**30, 1, 2**30 + 1))
    for path in (old_dead, old_alive, recent_dead):
        path.write_text("{}")
    for path in (old_dead, old_alive):
        os.utime(path, (0, 0))
    run_shimmed("layers-eager", env={"XDG_RUNTIME_DIR": str(tmp_path)})
    assert (old_dead.exists(), old_alive.exists(), recent_dead.exists()) == (False, True, True)


def test_a_folder_that_others_can_enter_is_not_used(tmp_path):
    folder = tmp_path / f"sidestream-{os.geteuid()}"
    folder.mkdir()
    folder.chmod(0o777)
    shimmed = run_shimmed("layers-eager", env={"XDG_RUNTIME_DIR": str(tmp_path)})
    (warning,) = shimmed.stderr.splitlines()
    assert f"{folder}: it is another user's, or others can enter it" in warning
    assert (shimmed.stats["gemms_seen"], private_files(tmp_path)) == (16, [])


def test_truncating_the_file_or_reusing_its_descriptor_harms_nobody(tmp_path):
    shimmed = run_shimmed("stats_file_abuse", env={"SIDESTREAM_STATS": str(tmp_path / "stats")})
    assert (shimmed.status, json.loads((tmp_path / "stats").read_text())["gemms_seen"]) == (0, 6)
    assert "own file has 0 bytes" in shimmed.stdout


def test_a_file_size_limit_does_not_kill_the_program():
    command = ["bash", "-c", 'ulimit -f 0; exec "$0" layers-eager', SCENARIOS]
    shimmed = run(command, preload=[SHIM])
    assert (shimmed.status, shimmed.stdout) == (0, run_plain("layers-eager").stdout)
    assert "file size limit" in shimmed.stderr


def test_the_file_does_not_take_the_place_of_a_closed_stdout():
    shimmed = run(["bash", "-c", 'exec "$0" layers-eager >&-', SCENARIOS], preload=[SHIM])
    assert shimmed.stats["gemms_seen"] == 16


def test_a_worker_forked_before_cuda_is_active_and_a_later_child_is_inert():
    shimmed = run_both("forked_children")
    counts = sorted((s["gemms_seen"], s["gemms_rerouted"]) for s in shimmed.all_stats)
    assert counts == [(3, 3), (5, 5)]


def test_file_names_expand(tmp_path):
    run_shimmed("layers-eager", env={"SIDESTREAM_STATS": f"{tmp_path}/%h-%r-%p-%%-%x", "RANK": "7"})
    (path,) = tmp_path.iterdir()
    assert path.name == f"{socket.gethostname()}-7-{json.loads(path.read_text())['pid']}-%-%x"


def test_statistics_can_go_to_a_pipe():
    shimmed = run_shimmed("layers-eager", env={"SIDESTREAM_STATS": "/dev/stderr"})
    assert json.loads(shimmed.stderr)["gemms_rerouted"] == 16


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"env": {"SIDESTREAM_STATS": "/no/such/folder/s"}}, "/no/such/folder/s: No such file"),
        ({"env": {"SIDESTREAM": "sideways"}}, "SIDESTREAM=sideways"),
        ({"env": {"SIDESTREAM_LOG": "loud"}}, "SIDESTREAM_LOG=loud"),
        ({"env": {"SIDESTREAM_POLICY": "/no/such.ini"}}, "/no/such.ini"),
        ({"policy": "[pool]\nlanes = 17\n"}, "policy.ini:2: "),
    ],
)
def test_a_bad_setting_gets_one_message_and_the_program_runs_on(options, words):
    shimmed = run_shimmed("layers-graph", **options)
    assert (shimmed.status, shimmed.stdout) == (0, run_plain("layers-graph").stdout)
    (message,) = shimmed.stderr.splitlines()
    assert message.startswith("sidestream: ") and words in message


def test_a_bad_policy_means_full_pass_through():
    shimmed = run_shimmed("layers-graph", policy="[pool]\nlanes = 17\n")
    assert (shimmed.stats["twins"], shimmed.reasons()) == (0, {"disabled": 8})


def test_off_changes_and_writes_nothing():
    assert run_both("layers-graph", env={"SIDESTREAM": "off"}).all_stats == []


def test_the_log_level_chooses_the_messages():
    talkative = run_shimmed("layers-graph", env={"SIDESTREAM_LOG": "info"})
    assert "sidestream: twin: 6 of 8 GEMMs on branches, 4 prefetches" in talkative.stderr
    assert "captured GEMM" not in talkative.stderr
    detailed = run_shimmed("layers-graph", env={"SIDESTREAM_LOG": "debug"})
    assert detailed.stderr.count("sidestream: captured GEMM m=16 n=4 k=1024\n") == 8
    assert run_shimmed("layers-graph", policy="?", env={"SIDESTREAM_LOG": "off"}).stderr == ""
