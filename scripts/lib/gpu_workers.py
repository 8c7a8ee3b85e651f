"""Keeps a benchmark's processes alive side by side, so that they can take turns at the GPU."""

from __future__ import annotations

import contextlib
import json
import os
import select
import shlex
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from programs import BUILD, Program, Variant
from runner import (
    LOGGED_CHARACTERS,
    SECONDS_TO_DIE,
    Runner,
    StepSkipped,
    describe_failure,
    plain_environment,
    sum_stats,
    wait_or_kill,
)

REPLY = b"reply "


class WorkerFailed(Exception):
    """The process has ended or been stopped; the message says why."""


@dataclass(frozen=True)
class Reply:
    hash: str
    weight_bytes: int
    microseconds: list[float]


def describe_winner(guard: dict[str, Any]) -> str:
    chosen: str = guard["chosen"]
    settings = " ".join(map("=".join, guard["settings"].items()))
    return f"{chosen}: {settings}" if "prefetches" in chosen else chosen


class Worker:
    def __init__(
        self, runner: Runner, name: str, program: Program, variant: Variant, env: dict[str, str]
    ) -> None:
        self.runner, self.name, self.program = runner, name, program
        # For its standard error, its temporary files and the shim's mapped statistics.
        self.scratch = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        self.folder = Path(self.scratch.name)
        self.unread = b""
        self.closed = False
        self.searches_seen: set[tuple[str, int]] = set()
        command = runner.command_for(program, variant)
        runner.record(f"{name}$ {shlex.join([*map('='.join, env.items()), *command])}")
        places = dict.fromkeys(["XDG_RUNTIME_DIR", "TMPDIR"], str(self.folder))
        with (self.folder / "stderr").open("wb") as stderr:
            self.process = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=stderr,
                env=plain_environment() | places | env,
                bufsize=0,
                start_new_session=True,
            )
        assert self.process.stdin and self.process.stdout
        self.requests, self.replies = self.process.stdin, self.process.stdout

    def send(self, request: str) -> None:
        self.runner.record(f"{self.name}> {request}")
        self.sent = time.monotonic()
        with contextlib.suppress(BrokenPipeError):  # `receive` finds out why
            self.requests.write(f"{request}\n".encode())

    def read_line(self) -> bytes:
        limit = self.runner.allow(self.program.limit_seconds)
        while b"\n" not in self.unread:
            end = min(self.sent + limit, self.runner.deadline)
            if not select.select([self.replies], [], [], max(0, end - time.monotonic()))[0]:
                self.close(0)
                if end == self.runner.deadline:
                    raise StepSkipped("the time ran out while it ran")
                raise WorkerFailed(f"stopped after {limit:.0f} s with no reply")
            if not (more := os.read(self.replies.fileno(), 1 << 16)):
                raise WorkerFailed(self.close() or "ended with no reply")
            self.unread += more
        line, self.unread = self.unread.split(b"\n", 1)
        return line

    def receive(self) -> Reply:
        while not (line := self.read_line()).startswith(REPLY):
            if line:
                self.runner.record(f"{self.name}: {line.decode(errors='backslashreplace')}")
        reply = Reply(**json.loads(line[len(REPLY) :]))
        seconds = time.monotonic() - self.sent
        self.runner.record(f"{self.name}< [{seconds:.2f} s] {reply!s:.300}")
        return reply

    def ask(self, request: str) -> Reply:
        self.send(request)
        return self.receive()

    def stats_files(self) -> list[Path]:
        """The mapped ones, which unlike SIDESTREAM_STATS cost the shim no system call."""
        return list(self.folder.glob("sidestream-*/*.json"))

    def stats(self) -> dict[str, int]:
        return sum_stats(json.loads(file.read_text()) for file in self.stats_files())

    def new_winners(self) -> list[str]:
        """What each search has chosen that ended since the last call, with how many chose it."""
        records = list(self.folder.glob("sidestream-*/*.record"))
        if not records:
            return []
        command = [str(BUILD / "sidestream"), "report", "--json", str(records[0].parent)]
        report = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
        winners: Counter[str] = Counter()
        for kind in report["kinds"]:
            for guard in kind["guards"]:
                if (search := (kind["likeness"], guard["pid"])) not in self.searches_seen:
                    self.searches_seen.add(search)
                    winners[describe_winner(guard)] += 1
        return [f"{name} ({n} kinds)" if n > 1 else name for name, n in winners.most_common()]

    def close(self, seconds: float = SECONDS_TO_DIE) -> str:
        """Returns how the process failed, if it did."""
        if self.closed:
            return ""
        self.closed = True
        self.requests.close()
        status = wait_or_kill(self.process, seconds)
        self.replies.close()
        stderr = (self.folder / "stderr").read_text(errors="backslashreplace")
        self.scratch.cleanup()
        failure = describe_failure(status, seconds, stderr)
        self.runner.record(f"{stderr[-LOGGED_CHARACTERS:]}{self.name} ended: {failure or 'ok'}")
        return failure


def close_all(workers: Iterable[Worker]) -> None:
    """Waits for them, so that their memory is free and their ending disturbs no later time."""
    ending = list(workers)
    for worker in ending:
        worker.requests.close()
    for worker in ending:
        worker.close()
