"""Probes a real GPU, and compares results and times, plain beside shimmed, in under 8 minutes."""

from __future__ import annotations

import argparse
import math
import sys
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

from comparison import Comparison
from gpu_answers import ProbeResult
from gpu_engines import build
from gpu_measure import Bench
from gpu_probes import preload_python
from gpu_results import Results
from gpu_steps import Step, all_steps, choose
from gpu_tables import row_table
from gpu_targets import Measurement
from machine import NoDevice, describe_device, describe_software
from programs import BUILD
from runner import Runner, StepFailed, StepSkipped, exit_on_termination
from tables import align

TOTAL_SECONDS = 460
BUILD_SECONDS = 180


def seconds(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise ValueError(text)
    return float(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="scripts/gpu-check", description=__doc__, allow_abbrev=False
    )
    parser.add_argument(
        "--out",
        metavar="DIR",
        type=Path,
        default=BUILD / "gpu-check",
        help="where the results, the summary and the log go (default: build/gpu-check)",
    )
    parser.add_argument(
        "--rehearse", action="store_true", help="run every step on the simulator, with small sizes"
    )
    parser.add_argument(
        "--quick", action="store_true", help="with --rehearse: few steps, and no real programs"
    )
    parser.add_argument(
        "--only",
        metavar="NAME",
        nargs="+",
        action="extend",
        default=[],
        help="run only these steps, or groups of steps",
    )
    parser.add_argument(
        "--seconds",
        metavar="N",
        type=seconds,
        default=TOTAL_SECONDS,
        help="stop after this long (default: %(default)s)",
    )
    parser.add_argument("--list", action="store_true", help="print the steps and their groups")
    arguments = parser.parse_args()
    if arguments.quick and not arguments.rehearse:
        parser.error("--quick needs --rehearse: so few steps would time nothing on a GPU")
    steps = all_steps(simulated=arguments.rehearse)
    for name in arguments.only:
        if not choose(steps, [name]):
            parser.error(f"there is no step or group '{name}'; see --list")
    arguments.steps = choose(steps, arguments.only)
    return arguments


def get_ready_for(runner: Runner, steps: list[Step]) -> None:
    """A target that does not build is its own step's failure, and the others go on."""
    with ThreadPoolExecutor() as beside, suppress(StepFailed):
        if not runner.simulated and any(step.name == "probe-programs" for step in steps):
            beside.submit(preload_python, runner)
        if targets := {target for step in steps for target in step.targets}:
            build(runner, *sorted(targets))


def prepare(runner: Runner, results: Results, steps: list[Step]) -> bool:
    runner.say("== build")
    try:
        build(runner, "sidestream_shim", "sidestream", "decoder", *["simulator"] * runner.simulated)
        results.machine |= describe_device(runner) | describe_software(runner)
        get_ready_for(runner, steps)
    except StepFailed as cause:
        results.errors["build"] = str(cause)
    except NoDevice as cause:
        remedy = "" if runner.simulated else "; --rehearse runs on the simulator"
        results.errors["device"] = f"no usable GPU ({cause}){remedy}"
    return not results.errors


def take_step(step: Step, bench: Bench, results: Results, out: Path) -> None:
    runner = bench.runner
    try:
        if step.row:
            step.row.engine.find()
            if bench.quick and step.row.engine.is_heavy:
                raise StepSkipped("a quick rehearsal leaves out the real programs")
        if runner.seconds_left() <= step.needs_seconds:
            raise StepSkipped(f"no time was left; run it with --only {step.name}")
        for result in step.action(bench):
            if isinstance(result, ProbeResult):
                results.add_probe(result, out)
                runner.say(f"   {result}")
            elif isinstance(result, Comparison):
                results.comparisons.append(result)
                runner.say(f"   {result}")
            elif isinstance(result, Measurement):
                results.benchmarks.append(result)
                runner.say(row_table(result))
            else:
                results.sweep = result
                runner.say(f"   stage {len(result.stages)}")
            results.save(out)
    except StepSkipped as reason:
        results.skipped[step.name] = str(reason)
    except StepFailed as cause:
        results.errors[step.name] = str(cause)
    except Exception as error:  # even a bug in one step must not cost the others their turn
        runner.say(traceback.format_exc())
        results.errors[step.name] = repr(error)


def close_idle_workers(bench: Bench, later: list[Step]) -> None:
    needed = {step.row.engine for step in later if step.row}
    bench.close_workers(lambda engine: not (engine.starts_slowly and engine in needed))


def check(
    runner: Runner, steps: list[Step], out: Path, total_seconds: float, *, quick: bool = False
) -> int:
    started = time.monotonic()
    end = started + runner.allow(total_seconds)
    results = Results(runner.simulated)
    results.save(out)
    runner.deadline = min(started + runner.allow(BUILD_SECONDS), end)
    prepared = prepare(runner, results, steps)
    with closing(Bench(runner, results.machine, quick=quick)) as bench:
        for index, step in enumerate(steps if prepared else []):
            now = time.monotonic()
            runner.deadline = min(now + runner.allow(step.budget_seconds), end)
            runner.say(f"== {step.name} ({now - started:.0f} s so far)")
            take_step(step, bench, results, out)
            close_idle_workers(bench, steps[index + 1 :])
            results.seconds[step.name] = round(time.monotonic() - now, 1)
            results.save(out)
    results.finished = True
    results.save(out)
    runner.say(f"== done in {time.monotonic() - started:.0f} s; the files are in {out}\n")
    runner.say(results.summary().strip())
    return 0 if results.passed() else 1 if prepared else 2


def main() -> int:
    arguments = parse_arguments()
    if arguments.list:
        print(align([[step.name, " ".join(step.groups)] for step in arguments.steps]))
        return 0
    exit_on_termination()
    try:
        arguments.out.mkdir(parents=True, exist_ok=True)
        with (arguments.out / "log.txt").open("w", encoding="utf-8") as log:
            runner = Runner(log, simulated=arguments.rehearse, folder=arguments.out)
            return check(
                runner, arguments.steps, arguments.out, arguments.seconds, quick=arguments.quick
            )
    except OSError as error:
        print(f"gpu-check: cannot write to {arguments.out}: {error}", file=sys.stderr)
        return 2


if __name__ == "__main__":
    sys.exit(main())
