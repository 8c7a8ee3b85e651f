"""`--ready` and `--load`, and which processes are stopped. The servers here speak through files."""

import json
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest

SERVER = """
echo $$ >> pids
trap 'rm up; echo >> stopped; exit' TERM
echo "a log line of $$"
setsid sh -c 'sleep 600 & echo $! >> pids' > /dev/null
{}
touch up
while :; do sleep 0.01; done
"""
SHIMMED = '[ "$SIDESTREAM_DIFF_ROLE" = shimmed ]'
LAST_SERVER = "$(tail -2 pids | head -1)"
CRASH_IF_DOOMED = f"rm doomed || exit 0; rm up; kill -9 {LAST_SERVER}; sleep 600"


def lines(sidestream, name):
    path = sidestream.folder / name
    return path.read_text().splitlines() if path.exists() else []


def survivors(sidestream):
    return [pid for pid in lines(sidestream, "pids") if Path("/proc", pid).exists()]


def wait_until(condition):
    for _ in range(3000):
        if condition():
            return
        time.sleep(0.01)
    raise TimeoutError


@pytest.fixture
def serve(sidestream):
    def run(work, *flags, load="cat answer", ready="test -e up", command="diff"):
        options = ["--ready", ready, "--load", load, *flags]
        result = sidestream(command, *options, "--", "sh", "-c", SERVER.format(work))
        assert survivors(sidestream) == []
        assert list(sidestream.temporary.iterdir()) == []
        return result

    return run


def test_the_client_is_compared_and_has_no_shim(serve, sidestream):
    result = serve("echo 42 > answer", load="cat answer; ! grep libsidestream /proc/$$/maps")
    assert result.returncode == 0
    assert "3 bytes of output, exit status 0" in result.stdout
    assert "a log line" in result.stderr
    assert (len(lines(sidestream, "pids")), len(lines(sidestream, "stopped"))) == (6, 3)


@pytest.mark.parametrize(
    ("work", "load", "status", "text"),
    [
        (f"{SHIMMED}; echo $? > answer", "cat answer", 1, "shimmed      0"),
        (f"{SHIMMED} && exit 7", "true", 1, "the server ended early: exit status 7"),
        (f"{SHIMMED} && touch doomed", CRASH_IF_DOOMED, 1, "early: killed by signal 9"),
        ("exit 7", "true", 2, "the server ended early: exit status 7"),
        ("", "exit 3", 2, "the client failed: exit status 3"),
        ("", f"kill {LAST_SERVER}; while [ -e up ]; do :; done; sleep 0.1", 0, "same"),
        ("trap 'rm up; trap - TERM; kill 0' TERM", "true", 0, "same"),
    ],
)
def test_how_a_server_may_end(serve, work, load, status, text):
    result = serve(work, load=load)
    assert result.returncode == status
    assert text in result.stdout + result.stderr


def test_a_server_that_is_never_ready(serve):
    result = serve("", "--ready-timeout", "0.5s", ready="test -e up && sleep 600")
    assert result.returncode == 2
    assert "not ready in time" in result.stderr


def test_a_server_that_goes_into_the_background(sidestream):
    options = ["--ready", "test -e up", "--load", "echo 1"]
    result = sidestream("diff", *options, "sh", "-c", 'sh -c "$0" &', SERVER.format(""))
    assert (result.returncode, survivors(sidestream)) == (0, [])
    assert len(lines(sidestream, "stopped")) == 3


def test_another_server_gets_no_load(serve, sidestream):
    (sidestream.folder / "up").touch()
    result = serve("", load="echo >> loaded")
    assert result.returncode == 2
    assert "succeeds before the server has been started" in result.stderr
    assert lines(sidestream, "loaded") == lines(sidestream, "pids") == []


def test_a_child_that_the_command_inherited_is_left_alone(sidestream):
    script = 'sleep 600 > /dev/null 2>&1 & echo $! > other; exec "$@"'
    options = ["--ready", "test -e up", "--load", "true", "sh", "-c", SERVER.format("")]
    command, sidestream.executable = sidestream.executable, "sh"
    result = sidestream("-c", script, "sh", command, "diff", *options)
    (other,) = lines(sidestream, "other")
    state = Path("/proc", other, "stat").read_text().split()[2]
    os.kill(int(other), signal.SIGKILL)
    assert (result.returncode, state, survivors(sidestream)) == (0, "S", [])


@pytest.mark.parametrize(
    ("work", "signals"),
    [
        ("", [signal.SIGINT]),
        ("", [signal.SIGKILL]),
        ("trap '' TERM", [signal.SIGINT, signal.SIGTERM]),
    ],
    ids=["interrupted", "killed", "deaf"],
)
def test_no_process_outlives_the_command(sidestream, work, signals):
    options = ["--ready", "test -e up", "--load", "echo $$ >> pids; exec sleep 600"]
    with subprocess.Popen(
        [sidestream.executable, "diff", *options, "sh", "-c", SERVER.format(work)],
        env=sidestream.environment,
        cwd=sidestream.folder,
        stdin=subprocess.DEVNULL,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        wait_until(lambda: len(lines(sidestream, "pids")) == 3)
        for number in signals:
            process.send_signal(number)
        assert -process.wait(timeout=60) in signals
    wait_until(lambda: survivors(sidestream) == [])


def test_a_server_is_tuned_by_its_clients_figure(serve, sidestream):
    work = 'if grep -qx "lanes = 4" "$SIDESTREAM_POLICY"; then echo 2; else echo 1; fi > answer'
    load = "echo rate $(cat answer)"
    result = serve(work, "--json", "--maximize", "rate.*", load=load, command="tune")
    assert json.loads(result.stdout)["speed"]["ratio"] == 2
    assert "lanes = 4" in lines(sidestream, "sidestream.ini")
