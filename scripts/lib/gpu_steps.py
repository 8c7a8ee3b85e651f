"""The steps of the GPU check, in order, each with its share of the time."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import programs
from comparison import Comparison, compare, judge_activity
from machine import package_version
from programs import BRANCHES_ONLY, FORCED, NO_POLICY, PREFETCH_ONLY, Program
from runner import Run, Runner, sum_stats
from timing import Timing, measure

SHIMMED = (NO_POLICY, BRANCHES_ONLY, PREFETCH_ONLY, FORCED)
# A scenario spends nearly all its time starting CUDA on the host.
SCENARIOS_AT_ONCE = 4


class StepFailed(Exception):
    """A step could not get as far as a result."""


class StepSkipped(Exception):
    """This machine lacks something that a step needs."""


@dataclass(frozen=True)
class Step:
    group: str
    name: str
    budget_seconds: float
    action: Callable[[Runner], Iterator[Comparison | Timing]]


def require(run: Run, what: str) -> Run:
    if run.failure:
        raise StepFailed(f"{what}: {run.failure}")
    return run


def build(runner: Runner, *targets: str) -> None:
    """With no target, builds everything."""
    command = [str(programs.ROOT / "scripts/build"), *(("--target", *targets) if targets else ())]
    require(runner.execute(command, runner.seconds_left()), "the build failed")


def require_pytorch() -> None:
    for package in ("torch", "transformers"):
        if not package_version(package):
            raise StepSkipped(f"{package} is not installed")


def compare_example(runner: Runner) -> Iterator[Comparison]:
    for gemm in programs.GEMM_KINDS:
        for mode in programs.MODES:
            # Timed runs keep no statistics, so this is what shows that their policies act.
            variants = SHIMMED if (gemm, mode) == ("gemmex", "graph") else (NO_POLICY, FORCED)
            yield from compare(
                runner, programs.decoder(mode, gemm, simulated=runner.simulated), variants
            )


def compare_scenarios(runner: Runner) -> Iterator[Comparison]:
    build(runner, "scenarios")
    listing = runner.run(Program("scenarios", (programs.SCENARIOS, "--list"), 15))
    names = require(listing, "cannot list the scenarios").stdout.split()

    def compare_one(name: str) -> list[Comparison]:
        # Some scenarios show that the shim holds back, so only their sum must show it acting.
        return list(compare(runner, programs.scenario(name), [FORCED], may_idle=True))

    comparisons: list[Comparison] = []
    pool = ThreadPoolExecutor(SCENARIOS_AT_ONCE)
    try:
        for found in pool.map(compare_one, names):
            comparisons += found
            yield from found
    finally:
        pool.shutdown(cancel_futures=True)
    stats = sum_stats(each.stats for each in comparisons)
    verdict, detail = judge_activity(stats, reroute=True, prefetch=True)
    if failed := sum(each.is_failure for each in comparisons):
        verdict, detail = "failed", f"{failed} of them failed"
    yield Comparison(f"all {len(names)} scenarios", FORCED.name, verdict, detail, stats)


def compare_pytorch(runner: Runner) -> Iterator[Comparison]:
    require_pytorch()
    for mode in programs.MODES:
        yield from compare(
            runner, programs.transformers(mode, simulated=runner.simulated), [FORCED]
        )


def time_example(runner: Runner) -> Iterator[Timing]:
    program = programs.decoder("both", "gemmex", simulated=runner.simulated, timed=True)
    yield measure(runner, program, SHIMMED, rounds=2 if runner.simulated else 5)


def time_pytorch(runner: Runner) -> Iterator[Timing]:
    require_pytorch()
    program = programs.transformers("both", simulated=runner.simulated, timed=True)
    yield measure(runner, program, SHIMMED, rounds=1 if runner.simulated else 3)


# The budgets add up to more than the whole, so the steps that matter most come first.
STEPS = (
    Step("example", "compare the example", 80, compare_example),
    Step("pytorch", "compare PyTorch models", 130, compare_pytorch),
    Step("scenarios", "compare the scenarios", 100, compare_scenarios),
    Step("example", "time the example", 50, time_example),
    Step("pytorch", "time PyTorch models", 320, time_pytorch),
)
