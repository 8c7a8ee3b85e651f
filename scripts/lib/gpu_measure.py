"""Measures a row: its arms take turns at the GPU, in rounds, and their bits are compared."""

from __future__ import annotations

import contextlib
import math
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import fmean, median

from gpu_engines import Engine
from gpu_rows import CONTROL, Arm, Row
from gpu_targets import Measurement, Series, judge
from gpu_workers import Reply, Worker, WorkerFailed, close_all
from programs import FORCED, PLAIN, Program
from runner import Runner, StepFailed, StepSkipped
from timing import interleave

USABLE_MEMORY = 0.88  # the rest is for idle workers, and for the shim's reserve


@dataclass(eq=False)
class Entrant:
    arm: Arm
    worker: Worker
    series: Series
    requests: int = 0
    hashes: dict[int, str] = field(default_factory=dict)  # by request
    every_step: list[float] = field(default_factory=list)

    def take_steps(self, steps: int) -> Reply:
        """Each request has a new seed, which is the same for every arm."""
        self.requests += 1
        reply = self.worker.ask(f"{steps} {self.requests} {self.series.case}")
        self.hashes[self.requests] = reply.hash
        return reply


def percentile(samples: list[float], share: float) -> float:
    return sorted(samples)[math.ceil(share * len(samples)) - 1]


@dataclass
class Contest:
    """One row under way. An arm that fails drops out, and the others go on."""

    runner: Runner
    row: Row
    result: Measurement
    entrants: list[Entrant]

    def drop(self, entrant: Entrant, cause: str) -> None:
        if entrant.arm.name == PLAIN.name:
            raise StepFailed(f"plain: {cause}")
        self.entrants.remove(entrant)
        # A peer has no shim in it, so its failure says nothing against the shim.
        causes = self.result.left_out if entrant.arm.is_peer else self.result.failures
        causes[entrant.arm.name] = cause

    @contextlib.contextmanager
    def turn_of(self, entrant: Entrant) -> Iterator[None]:
        try:
            yield
        except WorkerFailed as cause:
            self.drop(entrant, str(cause))

    def each(self, action: Callable[[Entrant], None]) -> None:
        for entrant in list(self.entrants):
            with self.turn_of(entrant):
                action(entrant)

    def build(self, entrant: Entrant) -> None:
        """One arm at a time: the shim reads a handle's size off the whole card's free memory.

        Plain goes first, so the others find any kernels that it compiled.
        """
        weight_bytes = entrant.worker.ask(f"0 0 {entrant.series.case}").weight_bytes
        self.result.weight_bytes = self.result.weight_bytes or weight_bytes

    def tune(self, entrant: Entrant) -> None:
        if len(entrant.arm.cases) > 1:
            tried = entrant.series.tried
            for case in entrant.arm.cases:
                reply = entrant.worker.ask(f"{math.ceil(self.row.steps / 2)} 0 {case}")
                tried[case] = fmean(reply.microseconds)
            entrant.series.case = min(tried, key=tried.__getitem__)

    def warm_up(self, entrant: Entrant) -> None:
        """One arm at a time, or the guard would time the others' work too.

        Only an arm that searches needs it all, and plain, whose bits each variant must give.
        """
        takes_all = entrant.arm.is_guarded or entrant.arm.name == PLAIN.name
        entrant.requests = 0 if takes_all else max(len(self.row.warm_up) - 1, 0)
        for steps in self.row.warm_up[entrant.requests :]:
            entrant.take_steps(steps)

    def take_rounds(self) -> None:
        before = {entrant.arm.name: entrant.worker.stats() for entrant in self.entrants}
        for entrant in interleave(self.runner, list(self.entrants), self.row.rounds):
            if entrant in self.entrants:
                with self.turn_of(entrant):
                    steps = entrant.take_steps(self.row.steps).microseconds
                    entrant.series.microseconds.append(fmean(steps))
                    entrant.every_step += steps
        for entrant in self.entrants:
            if entrant.series.shimmed and not entrant.worker.stats_files():
                self.result.failures[entrant.arm.name] = "the shim was not at work in this process"
            earlier = before[entrant.arm.name]
            entrant.series.stats = entrant.worker.stats()
            entrant.series.winners = entrant.worker.new_winners() if entrant.arm.is_guarded else []
            entrant.series.timed_stats = {
                name: count - earlier.get(name, 0)
                for name, count in entrant.series.stats.items()
                if count > earlier.get(name, 0)
            }

    def compare_bits(self) -> None:
        expected = self.entrants[0].hashes
        controls = [each for each in self.entrants if each.arm.name == CONTROL]
        repeats = all(each.hashes.items() <= expected.items() for each in controls)
        if not repeats:
            self.result.failures[CONTROL] = "plain runs differ, so the bits cannot be compared"
            return
        for entrant in self.entrants[1:]:
            entrant.series.same_bits = entrant.hashes.items() <= expected.items()
            if entrant.arm.exact and not entrant.series.same_bits:
                wrong = len(entrant.hashes.items() - expected.items())
                self.drop(
                    entrant, f"DIFFERENT bits from plain in {wrong} of {len(entrant.hashes)} runs"
                )

    def hold(self) -> None:
        self.each(self.build)
        self.each(self.tune)
        self.each(self.warm_up)
        self.take_rounds()
        self.compare_bits()
        for entrant in self.entrants:
            entrant.series.median = median(entrant.series.microseconds)
            if self.row.has_p99:
                entrant.series.p99 = percentile(entrant.every_step, 0.99)
            self.result.arms[entrant.arm.name] = entrant.series


class Bench:
    """What outlasts a row: programs, idle workers and the card's bandwidth."""

    def __init__(self, runner: Runner, machine: dict[str, str], *, quick: bool = False) -> None:
        self.runner, self.machine, self.quick = runner, machine, quick
        self.scratch = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        self.programs: dict[Engine, Program | StepFailed] = {}
        self.workers: dict[tuple[Engine, str], Worker] = {}
        self.bytes_per_microsecond = 0.0
        self.cut_short: set[str] = set()  # probes that are due a second turn

    def close_workers(self, is_done: Callable[[Engine], bool] = lambda _: True) -> None:
        ending = [key for key in self.workers if is_done(key[0])]
        close_all([self.workers.pop(key) for key in ending])

    def close(self) -> None:
        self.close_workers()
        self.scratch.cleanup()

    def program_of(self, engine: Engine) -> Program:
        """A program that cannot be had costs its time once."""
        if engine not in self.programs:
            try:
                self.programs[engine] = engine.prepare(self.runner, Path(self.scratch.name))
            except StepFailed as cause:
                self.programs[engine] = cause
        program = self.programs[engine]
        if isinstance(program, StepFailed):
            raise program
        return program

    def worker_for(self, engine: Engine, arm: Arm) -> Worker:
        key = engine, arm.name
        if key not in self.workers or self.workers[key].closed:
            name, program = f"{engine.name}, {arm.name}", self.program_of(engine)
            self.workers[key] = Worker(self.runner, name, program, arm.variant, arm.settings)
        return self.workers[key]

    def paced(self, row: Row) -> Row:
        if self.quick:
            arms = [arm for arm in row.arms if not arm.optional or arm.variant is FORCED]
            return replace(row, arms=arms, steps=1, rounds=2, warm_up=(1,))
        return replace(row, steps=min(row.steps, 3), rounds=3) if self.runner.simulated else row

    def arms_that_fit(self, row: Row, result: Measurement) -> list[Arm]:
        if not self.runner.simulated and row.engine.devices > int(self.machine["devices"]):
            raise StepSkipped(f"it needs {row.engine.devices} GPUs")
        room = int(USABLE_MEMORY * int(self.machine["memory_bytes"]) / (row.gigabytes * 1e9))
        needed = sum(not arm.optional for arm in row.arms)
        if room < needed:
            raise StepSkipped(f"it needs {needed} times {row.gigabytes} GB of GPU memory")
        for arm in row.arms[room:]:
            result.left_out[arm.name] = "the card has no room for another copy"
        return list(row.arms[:room])

    def empty(self, workers: list[Worker]) -> None:
        for worker in workers:
            worker.send("drop")
        for worker in workers:
            with contextlib.suppress(WorkerFailed, StepSkipped):  # the next row starts another
                worker.receive()

    def measure(self, row: Row) -> Measurement:
        row = self.paced(row)
        result = Measurement(row.name)
        entrants = [
            Entrant(
                arm,
                self.worker_for(row.engine, arm),
                Series(arm.cases[0], bool(arm.variant.policy)),
            )
            for arm in self.arms_that_fit(row, result)
        ]
        try:
            Contest(self.runner, row, result, list(entrants)).hold()
        except BaseException:
            for entrant in entrants:  # some may still owe a reply
                entrant.worker.close(0)
            raise
        self.empty([entrant.worker for entrant in entrants if not entrant.worker.closed])
        if self.runner.simulated:
            return result
        result.times_the_l2 = result.weight_bytes / int(self.machine["l2_bytes"])
        if row.group == "bandwidth":
            fastest = min(result.arms[PLAIN.name].microseconds)
            result.bytes_per_microsecond = result.weight_bytes / fastest
            self.bytes_per_microsecond = result.bytes_per_microsecond
        if row.has_floor and self.bytes_per_microsecond:
            result.floor_microseconds = result.weight_bytes / self.bytes_per_microsecond
        judge(result, row.targets)
        return result
