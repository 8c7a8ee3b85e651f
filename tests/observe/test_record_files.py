"""Where records go, that no process overwrites another's, and that dead ones leave room."""

import json
import os
import socket
from pathlib import Path

import pytest

RECORD_KIB = 738
FOLDERS = {
    "usual": ({}, "sidestream-0/1"),
    "chosen": ({"SIDESTREAM_RECORDS": "kept"}, f"kept/{socket.gethostname()}-1"),
}


def gemms(report):
    return sorted(process["stats"]["gemms_seen"] for process in report["processes"])


def report_in(shell, container, *words, **options):
    return json.loads(
        shell.run(*container, shell.command, "report", "--json", *words, **options).out
    )


@pytest.mark.parametrize("folder", FOLDERS)
def test_a_restarted_container_keeps_its_earlier_records(shell, container, folder):
    env, stem = FOLDERS[folder]
    for rounds in (1, 2, 3):
        shell.run(*container, shell.recorder, f"rounds:{rounds}", env=env)
    assert gemms(report_in(shell, container, "--all", env=env)) == [2, 4, 6]
    assert json.loads((shell.folder / f"{stem}.json").read_text())["gemms_seen"] == 6


@pytest.mark.parametrize("folder", FOLDERS)
def test_two_containers_that_run_at_once_each_keep_their_own(shell, container, folder):
    env, stem = FOLDERS[folder]
    with shell.start(*container, shell.recorder, "rounds:1", "wait", "rounds:4", env=env) as first:
        assert first.stdout.readline() == "waiting\n"
        shell.run(*container, shell.recorder, "rounds:2", env=env)
        first.communicate()
    assert gemms(report_in(shell, container, "--all", env=env)) == [4, 10]
    assert json.loads((shell.folder / f"{stem}.json").read_text())["gemms_seen"] == 10


@pytest.mark.parametrize("launcher", ['exec "$@"', '"$@"; true'], ids=["itself", "a launcher"])
def test_a_number_stands_for_the_latest_process_that_had_it(shell, container, launcher):
    # Processes are told apart by the clock tick in which they started.
    for rounds in (1, 2):
        script = f"sleep 0.02; {launcher}"
        shell.run(*container, "sh", "-c", script, "", shell.recorder, f"rounds:{rounds}")
    assert gemms(report_in(shell, container, "1")) == [4]


@pytest.mark.parametrize("variable", ["SIDESTREAM_STATS", "SIDESTREAM_TRACE"])
@pytest.mark.parametrize(("name", "count"), [("out-%p.json", 2), ("out-%%p.json", 1)])
def test_a_file_that_is_named_for_its_process_is_not_overwritten(
    shell, container, variable, name, count
):
    shell.run(*container, shell.recorder, "rounds:1", env={variable: name})
    (path,) = shell.folder.glob("out-*")
    path.write_text("earlier")
    shell.run(*container, shell.recorder, "rounds:2", env={variable: name})
    texts = [each.read_text() for each in shell.folder.glob("out-*.json")]
    assert (len(texts), texts.count("earlier")) == (count, count - 1)
    assert path.read_text() != "earlier"


def test_a_process_of_another_container_is_not_taken_for_dead(shell, container):
    script = 'for i in 1 2 3 4 5 6 7 8 9; do /bin/true; done; "$0" wait; true'
    with shell.start(*container, "sh", "-c", script, shell.recorder) as living:
        assert living.stdout.readline() == "waiting\n"
        (counters,) = shell.folder.glob("sidestream-0/*.json")
        for _ in range(2):
            os.utime(counters, (0, 0))
            shell.run(*container, shell.recorder)
        assert counters.exists()
        living.communicate()


def test_a_dead_processs_files_go_though_another_has_its_number(shell, container):
    shell.run(*container, shell.recorder)
    script = '"$0"; touch -d "2 days ago" sidestream-0/1.json; "$0"; true'
    shell.run("sleep", "0.02")
    shell.run(*container, "sh", "-c", script, shell.recorder)
    assert list(shell.folder.glob("sidestream-0/1.*")) == []


@pytest.mark.parametrize("name", ["missing", "file"])
def test_with_no_runtime_folder_the_shim_and_the_report_agree_on_another(shell, name):
    (shell.folder / "file").touch()
    env = {"XDG_RUNTIME_DIR": shell.folder / name}
    done = shell.record("rounds:3", env=env)
    assert done.errors == "" and gemms(shell.report(str(done.pid), env=env)) == [6]
    for suffix in ("record", "json"):
        Path(f"/tmp/sidestream-{os.geteuid()}/{done.pid}.{suffix}").unlink()


def on_tmpfs(shell, container, mib, script):
    """The script has the recorder in $0 and the command in $1."""
    start = f'mkdir run; mount -t tmpfs -o size={mib}m none run; export XDG_RUNTIME_DIR="$PWD/run"'
    return shell.run(*container, "sh", "-ec", f"{start}; {script}", shell.recorder, shell.command)


def test_dead_processes_take_a_quarter_of_the_room_at_most(shell, container):
    script = 'for i in $(seq 60); do "$0" rounds:$i; done; du -sk run >used; "$1" report --json'
    done = on_tmpfs(shell, container, 32, script)
    used_kib = int((shell.folder / "used").read_text().split()[0])
    assert 8 * RECORD_KIB < used_kib <= 32 * 1024 // 4 + 2 * RECORD_KIB
    assert (done.errors, gemms(json.loads(done.out))) == ("", [120])


FILL = "cat /dev/zero >run/filling 2>/dev/null || true"


def test_dead_processes_give_way_on_a_full_disk(shell, container):
    done = on_tmpfs(shell, container, 8, f'"$0"; "$0"; {FILL}; "$0" rounds:2; "$1" report --json')
    assert (done.errors, gemms(json.loads(done.out))) == ("", [4])


@pytest.mark.parametrize("free", ["0", "64K"])
def test_a_full_disk_gives_one_warning_and_the_program_runs_on(shell, container, free):
    script = f'{FILL}; truncate -s -{free} run/filling; "$0" prompts:999 llama:9 loops:200; echo on'
    done = on_tmpfs(shell, container, 1, script)
    (warning,) = done.errors.splitlines()
    assert "No space left on device" in warning and done.out == "on\n"


def test_a_disk_that_fills_up_later_does_not_harm_the_program(shell, container):
    work = '"$0" wait prompts:999 loops:200'
    script = f"mkfifo go; {work} <>go | {{ read line; {FILL}; echo >go; cat; }}"
    done = on_tmpfs(shell, container, 1, f'{script}; "$1" report --json')
    assert len(json.loads(done.out)["kinds"]) == 128


def test_a_file_size_limit_that_a_record_exceeds_is_told_and_kills_nobody(shell):
    script = 'ulimit -f 100; exec "$0" rounds:1'
    assert "File too large" in shell.run("sh", "-c", script, shell.recorder).errors
    (shell.folder / "log").write_bytes(bytes(200_000))
    shell.run("sh", "-c", f"{script} 2>>log", shell.recorder)
