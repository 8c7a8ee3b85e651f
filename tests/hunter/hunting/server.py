"""Runs programs through the interpreter's fork server."""

from __future__ import annotations

import contextlib
import json
import os
import re
import signal
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

from programs import INTERPRETER, ROOT
from runner import plain_environment, sum_stats

SECONDS_FOR_A_RUN = 120
SIMULATOR_FAULT = 70
READING = re.compile(r"^(\d+) free (\d+)\n", re.MULTILINE)


class ServerLost(Exception):
    """The interpreter could not start, or went away."""


@dataclass
class Outcome:
    status: int  # the exit status, or minus the signal
    stdout: str
    stderr: str
    free_bytes: dict[int, int]  # by the line that read it; these are left out of `stdout`
    stats: dict[str, int] = field(default_factory=dict)

    def ending(self) -> str:
        if self.status == -signal.SIGALRM:
            return f"it hung for {SECONDS_FOR_A_RUN} s"
        ending = f"exit status {self.status}" if self.status > 0 else f"signal {-self.status}"
        return f"{ending}\n{self.stderr}".strip()


class Server:
    def __init__(self, folder: Path, preload: str, *, simulated: bool) -> None:
        names = ("program", "policy", "stdout", "stderr", "stats", "trace", "log")
        self.files = {name: folder / name for name in names}
        folder.mkdir()
        environment = plain_environment()
        preload = ":".join(filter(None, [environment.pop("LD_PRELOAD", ""), preload]))
        command = [str(ROOT / "scripts/sim")] if simulated else []
        command += ["env", f"LD_PRELOAD={preload}", INTERPRETER]
        environment["XDG_RUNTIME_DIR"] = str(folder)
        with self.files["log"].open("w") as log:
            self.process = subprocess.Popen(
                [*command, "--serve", str(folder), str(SECONDS_FOR_A_RUN)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                env=environment,
                bufsize=0,
            )
        self.pid = 0  # the server's own, which scripts/sim stands in front of

    def read(self, name: str) -> str:
        return self.files[name].read_bytes().decode(errors="backslashreplace")

    def answer(self) -> int:
        assert self.process.stdout
        try:
            return int(self.process.stdout.readline())
        except ValueError:
            self.pid = 0
            raise ServerLost(self.read("log").strip() or "it gave no reason") from None

    def run(self, text: str, policy: str, settings: dict[str, str]) -> Outcome:
        assert self.process.stdin
        self.pid = self.pid or self.answer()
        for name in ("stats", "trace"):  # a run may not write these
            self.files[name].unlink(missing_ok=True)
        self.files["program"].write_bytes(text.encode())
        self.files["policy"].write_bytes(policy.encode())
        settings = settings | {"SIDESTREAM_POLICY": "policy", "SIDESTREAM_STATS": "stats"}
        request = "\t".join(f"{name}={value}" for name, value in settings.items())
        with contextlib.suppress(BrokenPipeError):  # the answer will say why
            self.process.stdin.write(f"{request}\n".encode())
        status = os.waitstatus_to_exitcode(self.answer())
        stdout = self.read("stdout")
        readings = {int(line): int(free) for line, free in READING.findall(stdout)}
        outcome = Outcome(status, READING.sub("", stdout), self.read("stderr"), readings)
        if status == 0 and self.files["stats"].exists():
            outcome.stats = sum_stats([json.loads(self.read("stats"))])
        return outcome

    def close(self) -> None:
        """Ends a run that is under way, too."""
        if self.pid and self.process.poll() is None:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.pid, signal.SIGTERM)
        self.process.communicate()
