"""A user's shell: a folder of its own, a clean environment, and the built command."""

import json
import os
import subprocess
from contextlib import contextmanager
from functools import cache

import pytest
from harness import BUILD, SIM


class Shell:
    command = BUILD / "sidestream"
    recorder = BUILD / "tests/observe/recorder"
    decoder = BUILD / "examples/decoder"

    def __init__(self, folder):
        self.folder = folder
        self.private = folder / f"sidestream-{os.geteuid()}"
        self.environment = {
            "PATH": os.environ["PATH"],
            "SIDESTREAM_BUILD_DIR": str(BUILD),
            **dict.fromkeys(["HOME", "TMPDIR", "XDG_RUNTIME_DIR"], str(folder)),
        }

    def start(self, *words, env=None, **options):
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        environment = self.environment | {key: str(value) for key, value in (env or {}).items()}
        return subprocess.Popen(
            words, env=environment, cwd=self.folder, errors="replace", **pipes | options
        )

    def run(self, *words, status=0, **options):
        with self.start(*words, **options) as process:
            process.out, process.errors = process.communicate()
        assert process.returncode == status, (process.out, process.errors)
        return process

    def shimmed(self, *words, **options):
        return self.run(SIM, self.command, "run", "--", *words, **options)

    def record(self, *acts, **options):
        return self.run(self.recorder, *acts, **options)

    @contextmanager
    def recording(self, *acts, **options):
        """A recorder that stays alive after its acts, until the block ends."""
        with self.start(self.recorder, *acts, "wait", **options) as process:
            assert process.stdout.readline() == "waiting\n"
            yield process
            process.out, process.errors = process.communicate()

    def report(self, *words, **options):
        return json.loads(self.run(self.command, "report", "--json", *words, **options).out)

    def status(self, *pids, **options):
        done = self.run(self.command, "status", "--json", *map(str, pids), **options)
        return json.loads(done.out)

    def policy(self, text):
        (self.folder / "policy.ini").write_text(text)
        return {"SIDESTREAM_POLICY": self.folder / "policy.ini"}


@pytest.fixture
def shell(tmp_path):
    return Shell(tmp_path)


@cache
def _can_run(*words):
    return subprocess.run([*words, "true"], capture_output=True).returncode == 0


@pytest.fixture
def container():
    """Words that run a command as root and PID 1, where it sees no other process, and may mount."""
    words = "unshare --map-root-user --pid --fork --mount-proc --kill-child".split()  # noqa: SIM905
    if not _can_run(*words):
        pytest.skip("this machine allows no user namespace")
    return words
