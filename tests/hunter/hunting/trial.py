"""Runs one program plain and shimmed, and says what went wrong."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

from comparison import first_difference
from simtrace import Mismatch, Trace, WrongValue, compare

from hunting.card_rules import MIB
from hunting.program import Op, Program, to_text
from hunting.server import SIMULATOR_FAULT, Outcome, Server
from hunting.settings import policy_text

GENERATOR = "bad program"  # the plain run failed, so the shim is not to blame
RUNS_BY_LANES = "runs_with_lanes."  # since totals are summed, and lanes_used is a maximum
IN_MEMORY = "/dev/shm"
STATUS = re.compile(r"^(\d+) status (\d+)", re.MULTILINE)
CENSUS = re.compile(r"values (\d+) zero (\d+) not_finite (\d+)")
FAULT = re.compile(r"sim: fault: ([\w-]+)")


@dataclass(frozen=True)
class Setup:
    shim: str  # as LD_PRELOAD takes it
    simulated: bool = True
    schedules: int = 1
    patience_ms: int = 10_000  # how long the simulator waits before it calls that a deadlock


@dataclass(frozen=True)
class Failure:
    kind: str
    detail: str

    def __str__(self) -> str:
        return f"{self.kind}: {self.detail}"


@dataclass
class Verdict:
    failure: Failure | None = None
    totals: Counter[str] = field(default_factory=Counter)


def needs_trace(program: Program) -> bool:
    """Only a comparison of traces sees a foreign kernel's order, or a wrong value that is never
    used. It takes threads in lock step, and no wait for a value, whose order depends on the
    schedule."""
    kinds = {each.kind for each in program}
    is_wanted = "kernel" in kinds or any("traced" in each.fields for each in program)
    return is_wanted and kinds.isdisjoint(("parallel", "stall", "await_flag"))


def refusals(program: Program, plain: Outcome) -> list[int]:
    """The lines whose calls failed, though the program did not mean them to."""
    lines = [int(number) for number, _ in STATUS.findall(plain.stdout)]
    return [
        n for n in lines if program[n - 1].kind != "update" and "spoil" not in program[n - 1].fields
    ]


def count_plain(program: Program, plain: Outcome, totals: Counter[str]) -> None:
    totals.update(f"op.{each.kind}" for each in program)
    kinds = {each.kind for each in program}
    totals.update(
        with_full_card="fill_card" in kinds,
        with_stall="stall" in kinds,
        with_no_policy=kinds.isdisjoint(("policy", "rule")),
    )
    totals.update(f"refused.{program[int(n) - 1].kind}" for n, _ in STATUS.findall(plain.stdout))
    for values, zero, not_finite in CENSUS.findall(plain.stdout):
        totals.update(values=int(values), zero=int(zero), not_finite=int(not_finite))


def told_what_was_free(program: Program, plain: Outcome) -> Program:
    """The shimmed run must ask for what the plain run could have, whatever it would read itself."""
    told = program.copy()
    for number, free_bytes in plain.free_bytes.items():
        kind, fields = program[number - 1]
        if kind == "fill_card" and "by_reading" not in fields:
            told[number - 1] = Op(kind, fields | {"plain_mib": free_bytes // MIB})
    return told


def compare_readings(program: Program, plain: Outcome, shimmed: Outcome) -> Failure | None:
    for number, expected in plain.free_bytes.items():
        kind, fields = program[number - 1]
        read = shimmed.free_bytes[number]
        if kind == "read_free" and not -MIB <= expected - read <= fields["within"] * MIB:
            detail = f"line {number} read {read / MIB:.1f} MiB, and {expected / MIB:.1f} when plain"
            return Failure("free memory", detail)
    return None


def compare_outcomes(plain: Outcome, shimmed: Outcome) -> Failure | None:
    if shimmed.status == SIMULATOR_FAULT and (fault := FAULT.search(shimmed.stderr)):
        return Failure(fault[1], shimmed.stderr.strip())
    if shimmed.status != 0:
        return Failure("crash", shimmed.ending())
    if difference := first_difference(plain.stdout, shimmed.stdout):
        same_statuses = STATUS.findall(plain.stdout) == STATUS.findall(shimmed.stdout)
        return Failure("bytes" if same_statuses else "status", difference.partition(": ")[2])
    if shimmed.stderr != plain.stderr:
        return Failure("message", shimmed.stderr.strip())
    return None


@dataclass
class Bench:
    setup: Setup
    plain: Server
    shimmed: Server

    def run(self, server: Server, program: Program, text: str, schedule: int) -> Outcome:
        chosen = next((fields for kind, fields in program if kind == "simulator"), {})
        settings = {
            "SIDESTREAM_SIM_SEED": str(chosen.get("seed", 1) + schedule),
            "SIDESTREAM_SIM_CUBLAS_ALLOCATION_NODES": str(chosen.get("allocation_nodes", 0)),
            "SIDESTREAM_SIM_KERNEL_NS": str(chosen.get("kernel_ns", "")),
            "SIDESTREAM_SIM_JOIN_NS": str(chosen.get("join_ns", "")),
            "SIDESTREAM_SIM_MEMORY_MIB": str(chosen.get("memory_mib", "")),
            "SIDESTREAM_SIM_PATIENCE_MS": str(self.setup.patience_ms),
            "SIDESTREAM_SIM_TRACE": "trace" if needs_trace(program) else "",
        }
        return server.run(text, policy_text(program), settings)

    def compare_traces(self) -> Failure | None:
        try:
            plain, shimmed = (Trace.load(run.files["trace"]) for run in (self.plain, self.shimmed))
            lost = compare(plain, shimmed)
        except Mismatch as cause:
            return Failure("other work", str(cause))
        if not lost:
            return None
        kind = "wrong value" if isinstance(lost[0], WrongValue) else "lost ordering"
        return Failure(kind, str(lost[0]))

    def judge(self, program: Program, schedules: int | None = None) -> Verdict:
        text = to_text(program)
        plain = self.run(self.plain, program, text, 0)
        if plain.status != 0:
            return Verdict(Failure(GENERATOR, plain.ending()))
        if self.setup.simulated and (lines := refusals(program, plain)):
            return Verdict(Failure(GENERATOR, f"CUDA refused `{program[lines[0] - 1]}`"))
        verdict = Verdict()
        count_plain(program, plain, verdict.totals)
        told = to_text(told_what_was_free(program, plain)) if plain.free_bytes else text
        for schedule in range(1, (schedules or self.setup.schedules) + 1):
            shimmed = self.run(self.shimmed, program, told, schedule)
            verdict.totals[f"{RUNS_BY_LANES}{shimmed.stats.pop('lanes_used', 0)}"] += 1
            verdict.totals.update(shimmed.stats)
            verdict.failure = compare_outcomes(plain, shimmed) or compare_readings(
                program, plain, shimmed
            )
            if not verdict.failure and self.setup.simulated and needs_trace(program):
                verdict.totals["traces"] += 1
                verdict.failure = self.compare_traces()
            if verdict.failure:
                if verdict.failure.kind == "bytes":
                    again = self.run(self.plain, program, text, schedule)
                    if difference := first_difference(plain.stdout, again.stdout):
                        verdict.failure = Failure(GENERATOR, f"plain runs differ: {difference}")
                break
        return verdict


@contextmanager
def open_bench(setup: Setup) -> Iterator[Bench]:
    # Each run makes several small files, which is much cheaper in memory.
    parent = IN_MEMORY if "TMPDIR" not in os.environ and os.access(IN_MEMORY, os.W_OK) else None
    with TemporaryDirectory(prefix="hunt-", dir=parent) as folder, ExitStack() as stack:
        plain, shimmed = (
            stack.enter_context(
                closing(Server(Path(folder, name), preload, simulated=setup.simulated))
            )
            for name, preload in (("plain", ""), ("shimmed", setup.shim))
        )
        yield Bench(setup, plain, shimmed)
