"""Runs random CUDA programs plain and shimmed, and shrinks the first that fails."""

from __future__ import annotations

import argparse
import json
import math
import os
import shlex
import sys
import textwrap
import time
from collections import Counter
from dataclasses import asdict, replace
from pathlib import Path

from hunting.generate import generate
from hunting.model import KINDS, read_program, repair
from hunting.program import Invalid, Program, to_text
from hunting.pytorch import PER_PROCESS, search_pytorch
from hunting.search import Findings, Plan, search
from hunting.server import ServerLost
from hunting.shrink import shrink
from hunting.trial import GENERATOR, RUNS_BY_LANES, Bench, Failure, Setup, open_bench
from programs import BUILD, INTERPRETER, ROOT
from runner import exit_on_termination

SHIM = str(BUILD / "libsidestream.so")
PER_PROCESS_ON_A_GPU = 25  # where starting CUDA takes far longer than a program
# Wrong bytes may take the right schedule, and threads the right moment.
SCHEDULES_TO_REPEAT = 4
# A deadlock costs this much each time that the shrinker keeps it.
PATIENCE_MS_TO_SHRINK = 300
ACTIVITY = (
    "gemms_seen",
    "gemms_rerouted",
    "kernels_rerouted",
    "values_moved",
    "joins",
    "twins",
    "twin_replays",
    "prefetches",
    "eager_loops",
    "guard_trials",
)


class Refusal(Exception):
    """The hunt cannot take place."""


def count(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number above zero")
    return int(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="scripts/hunt",
        description=__doc__,
        epilog="Exits 0 if all is well, 1 on a failure, and 2 if it could not tell.",
        allow_abbrev=False,
    )

    def number(name: str, default: int | None, meaning: str) -> None:
        shown = f" (default: {default})" if default else ""
        parser.add_argument(name, metavar="N", type=count, default=default, help=meaning + shown)

    number("--programs", 2000, "how many to try")
    number("--first-seed", 1, "the seed of the first")
    number("--jobs", len(os.sched_getaffinity(0)), "how many run at once")
    number(
        "--schedules", None, f"shimmed runs of each (default: 1; {SCHEDULES_TO_REPEAT} in a replay)"
    )
    number(
        "--per-process",
        None,
        f"programs to a process (default: 1; {PER_PROCESS_ON_A_GPU} on a GPU)",
    )
    number("--seconds", None, "start no more programs after this long")
    parser.add_argument("--gpu", action="store_true", help="use the GPU, not the simulator")
    parser.add_argument(
        "--shim",
        metavar="LIBS",
        default=SHIM,
        help="the shimmed run's LD_PRELOAD (default: the build's)",
    )
    parser.add_argument("--no-shrink", action="store_true", help="keep a failing program whole")
    parser.add_argument(
        "--out",
        metavar="DIR",
        type=Path,
        default=BUILD / "hunt",
        help="where failing programs go (default: build/hunt)",
    )
    parser.add_argument("--json", metavar="FILE", type=Path, help="write the summary there too")
    instead = parser.add_mutually_exclusive_group()
    instead.add_argument(
        "--replay", metavar="FILE", type=Path, nargs="+", help="run these programs"
    )
    instead.add_argument("--shrink", metavar="FILE", type=Path, help="shrink this program")
    instead.add_argument("--show", metavar="SEED", type=count, help="print that seed's program")
    instead.add_argument(
        "--pytorch",
        action="store_true",
        help=f"PyTorch programs of views and aliases, {PER_PROCESS} to a process, and not shrunk",
    )
    return parser.parse_args()


def check_setup(shim: str) -> str:
    """The loader would only warn of a missing library, and the programs run in another folder."""
    libraries = [str(Path(each).absolute()) if "/" in each else each for each in shim.split(":")]
    for path in (INTERPRETER, *libraries):
        if "/" in path and not Path(path).is_file():
            raise Refusal(f"there is no {path}; scripts/build makes the shim and the interpreter")
    return ":".join(libraries)


def require_gpu() -> None:
    """Else each program would fail, as if it were a bad one."""
    if os.environ.get("SIDESTREAM_SIM"):
        raise Refusal("--gpu cannot run under scripts/sim")
    with open_bench(Setup("", simulated=False)) as bench:
        if failure := bench.judge(repair([])).failure:
            cause = failure.detail.splitlines()[-1]
            raise Refusal(f"no usable GPU ({cause}); without --gpu it runs on the simulator")


def command_again(setup: Setup, *what: str) -> str:
    script = ROOT / "scripts/hunt"
    words = [os.path.relpath(script) if Path.cwd() == ROOT else str(script)]
    words += ["--gpu"] * (not setup.simulated) + ["--shim", setup.shim] * (setup.shim != SHIM)
    words += ["--schedules", str(setup.schedules)] * (setup.schedules > SCHEDULES_TO_REPEAT)
    names = [name for name in ("MUTANT", "SIDESTREAM_BUILD_DIR") if name in os.environ]
    if BUILD == ROOT / "build" and "SIDESTREAM_BUILD_DIR" in names:
        names.remove("SIDESTREAM_BUILD_DIR")
    settings = [f"{name}={shlex.quote(os.environ[name])}" for name in names]
    return " ".join([*settings, shlex.join([*words, *what])])


def smallest(bench: Bench, program: Program, failure: Failure) -> tuple[Program, Failure]:
    """A candidate counts only if it fails in the same way."""
    schedules = max(bench.setup.schedules, SCHEDULES_TO_REPEAT)
    by_chance = failure.kind != "race" or any(each.kind == "parallel" for each in program)

    def fails(candidate: Program) -> bool:
        nonlocal failure
        found = bench.judge(candidate, schedules if by_chance else None).failure
        if found and found.kind == failure.kind:
            failure = found
            return True
        return False

    return shrink(program, fails), failure


def save_failure(
    setup: Setup, options: argparse.Namespace, name: str, program: Program, failure: Failure
) -> Path:
    """The whole program is saved first, in case shrinking is cut short."""
    path: Path = options.out / f"{name}.txt"
    options.out.mkdir(parents=True, exist_ok=True)

    def save() -> None:
        path.write_text(
            "".join(f"# {line}\n" for line in str(failure).splitlines()) + to_text(program)
        )

    save()
    if not options.no_shrink:
        lines = len(program)
        hasty = replace(setup, patience_ms=PATIENCE_MS_TO_SHRINK)
        with open_bench(hasty if failure.kind == "deadlock" else setup) as bench:
            program, failure = smallest(bench, program, failure)
        save()
        print(f"\nShrunk from {lines} lines to {len(program)}:\n\n{path.read_text()}")
    if failure.kind == GENERATOR:
        print("The plain run failed, so the fault is the generator's or CUDA's, not the shim's.")
    print(f"To run it again: {command_again(setup, '--replay', str(path))}")
    return path


def load(path: Path) -> Program:
    try:
        return read_program(path.read_text(errors="replace"))
    except Invalid as cause:
        raise Refusal(f"{path}:{cause}") from None


def replay(setup: Setup, paths: list[Path]) -> Findings:
    programs = [load(path) for path in paths]
    findings = Findings(len(programs))
    with open_bench(setup) as bench:
        for index, program in enumerate(programs):
            verdict = bench.judge(program)
            findings.totals.update(verdict.totals)
            if verdict.failure:
                findings.failures[index] = verdict.failure
                print(f"FAILED: {paths[index]}: {verdict.failure}", flush=True)
    return findings


def summary(totals: Counter[str], of_the_shim_alone: bool) -> str:
    def listing(names: tuple[str, ...], prefix: str = "") -> str:
        return ", ".join(f"{name} {totals[prefix + name]:,}" for name in names)

    refused = tuple(kind for kind in KINDS if totals[f"refused.{kind}"])
    lines = [
        f"shim: {listing(ACTIVITY)}",
        f"programs with: {listing(('full_card', 'stall', 'no_policy'), 'with_')}",
        f"operations: {listing(KINDS, 'op.')}",
        f"refused by CUDA, plain and shimmed: {listing(refused, 'refused.') or 'none'}",
        f"results: {listing(('values', 'zero', 'not_finite'))}",
        f"traces compared: {totals['traces']:,}",
    ]
    lines = lines[:1] if of_the_shim_alone else lines
    return "\n".join(textwrap.fill(line, 100, subsequent_indent="  ") for line in lines)


def hunt(options: argparse.Namespace) -> int:
    started = time.monotonic()
    files = [options.shrink] if options.shrink else options.replay
    schedules = options.schedules or (SCHEDULES_TO_REPEAT if files else 1)
    setup = Setup(check_setup(options.shim), not options.gpu, schedules)
    if options.gpu:
        require_gpu()
    saved = None
    if files:
        findings = replay(setup, files)
        if options.shrink and findings.failures:
            name = f"{options.shrink.stem}-shrunk"
            saved = save_failure(setup, options, name, load(options.shrink), findings.failures[0])
    else:
        usual = PER_PROCESS if options.pytorch else PER_PROCESS_ON_A_GPU if options.gpu else 1
        plan = Plan(
            range(options.first_seed, options.first_seed + options.programs),
            options.jobs,
            options.per_process or usual,
            options.seconds or math.inf,
        )
        findings = (search_pytorch if options.pytorch else search)(setup, plan)
        if findings.failures:
            seed, failure = min(findings.failures.items())
            print(f"FAILED: seed {seed}: {failure}", flush=True)
            group = plan.group(seed)
            if options.pytorch:
                words = f"--pytorch --first-seed {seed} --programs {len(group)}".split()
                print(f"To run it again: {command_again(setup, *words)}")
            else:
                saved = save_failure(setup, options, f"seed-{seed}", generate(group), failure)
    totals = findings.totals
    lanes = [name.removeprefix(RUNS_BY_LANES) for name in totals if name.startswith(RUNS_BY_LANES)]
    totals["lanes_used"] = max(map(int, lanes), default=0)
    if options.json:
        record = {
            "programs": findings.programs,
            "failures": {seed: asdict(each) for seed, each in sorted(findings.failures.items())},
            "saved": saved and str(saved),
            "totals": totals,
        }
        options.json.write_text(json.dumps(record, indent=2) + "\n")
    if findings.failures:
        return 1
    print(summary(totals, options.pytorch))
    if options.pytorch and not totals["kernels_rerouted"]:
        raise Refusal("the shim moved no kernel, so nothing was tested")
    if totals["op.gemm"] and not totals["gemms_seen"]:
        raise Refusal("the shim saw no GEMM, so nothing was tested")
    where = "the simulator" if setup.simulated else "the GPU"
    print(
        f"PASSED: {findings.programs:,} programs on {where} in {time.monotonic() - started:.0f} s"
    )
    return 0


def main() -> int:
    options = parse_arguments()
    if options.show:
        print(to_text(generate([options.show])), end="")
        return 0
    exit_on_termination()
    try:
        return hunt(options)
    except Refusal as cause:
        print(f"hunt: {cause}", file=sys.stderr)
    except ServerLost as cause:
        print(f"hunt: the interpreter did not run: {cause}", file=sys.stderr)
    except OSError as error:
        print(f"hunt: {error.filename}: {error.strerror}", file=sys.stderr)
    return 2


if __name__ == "__main__":
    sys.exit(main())
