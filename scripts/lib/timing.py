"""Times a program under several variants, in interleaved rounds."""

from __future__ import annotations

import re
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from comparison import first_difference
from programs import PLAIN, Program, Variant
from runner import Runner

Turn = TypeVar("Turn")
TIME_LINE = re.compile(r"^time_us (?P<case>.+) (?P<microseconds>[0-9.]+)\n", re.MULTILINE)


@dataclass
class Timing:
    program: str
    # By case, which the program names, and then by variant: one figure for each round.
    microseconds: dict[str, dict[str, list[float]]] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)  # by variant


def interleave(runner: Runner, variants: Sequence[Turn], rounds: int) -> Iterator[Turn]:
    """Each round starts one variant later. A round that would not fit is not begun."""
    seconds_per_round = 0.0
    for index in range(rounds):
        if index > 0 and runner.seconds_left() < 1.2 * seconds_per_round:
            return
        started = time.monotonic()
        first = index % len(variants)
        yield from [*variants[first:], *variants[:first]]
        seconds_per_round = time.monotonic() - started


def measure(runner: Runner, program: Program, shimmed: Sequence[Variant], rounds: int) -> Timing:
    """A variant that fails, or whose results differ from the first plain run's, is dropped."""
    timing = Timing(program.name)
    expected: str | None = None
    for variant in interleave(runner, [PLAIN, *shimmed], rounds):
        if variant.name in timing.failures:
            continue
        # Statistics cost a system call for each GEMM.
        run = runner.run(program, variant, with_stats=False)
        figures = list(TIME_LINE.finditer(run.stdout + run.stderr))
        results = TIME_LINE.sub("", run.stdout)
        expected = results if expected is None else expected
        failure = run.failure or first_difference(expected, results)
        if failure or not figures:
            timing.failures[variant.name] = failure or "printed no time"
            for samples in timing.microseconds.values():
                samples.pop(variant.name, None)
            if variant is PLAIN:
                break
            continue
        for figure in figures:
            samples = timing.microseconds.setdefault(figure["case"], {})
            samples.setdefault(variant.name, []).append(float(figure["microseconds"]))
    return timing
