"""The steps of the GPU check, in order, each with its share of the time."""

from __future__ import annotations

import json
import math
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import gpu_probes
import programs
from comparison import Comparison, Verdict, compare, judge_activity
from gpu_answers import ProbeResult
from gpu_engines import NATIVE, build, require_pytorch
from gpu_measure import Bench
from gpu_rows import Catalogue, Row
from gpu_sweep import Sweep, sweep
from gpu_targets import Measurement
from programs import BRANCHES_ONLY, FORCED, NO_POLICY, PREFETCH_ONLY, Program
from runner import Runner, StepFailed, require, sum_stats

SHIMMED = (NO_POLICY, BRANCHES_ONLY, PREFETCH_ONLY, FORCED)
# A scenario or a hunted program spends nearly all its time starting CUDA on the host. Each has a
# context of its own, so the card's memory sets the most.
RUNS_AT_ONCE = min(max(len(os.sched_getaffinity(0)), 4), 12)
HUNT_SECONDS = 12


@dataclass(frozen=True)
class Step:
    name: str
    groups: tuple[str, ...]  # other names by which --only picks it
    action: Callable[[Bench], Iterator[ProbeResult | Comparison | Measurement | Sweep]]
    budget_seconds: float = math.inf
    needs_seconds: float = 0  # with less left, it is skipped
    row: Row | None = None
    targets: tuple[str, ...] = ()  # built beforehand, so that its budget is its own


def side_by_side(comparisons: Iterable[Iterator[Comparison]]) -> Iterator[Comparison]:
    def finish(one: Iterator[Comparison]) -> list[Comparison]:
        return list(one)

    pool = ThreadPoolExecutor(RUNS_AT_ONCE)
    try:
        for found in pool.map(finish, comparisons):
            yield from found
    finally:
        pool.shutdown(cancel_futures=True)


def compare_example(bench: Bench) -> Iterator[Comparison]:
    runner = bench.runner
    yield from side_by_side(
        compare(
            runner,
            programs.decoder(mode, gemm, simulated=runner.simulated),
            SHIMMED if (gemm, mode) == ("gemmex", "graph") else (NO_POLICY, FORCED),
        )
        for gemm in programs.GEMM_KINDS
        for mode in programs.MODES
    )


def run_diff(runner: Runner, *program: str) -> dict[str, Any]:
    options = "--json", "--pairs", "0", "--policy", str(FORCED.policy)
    run = runner.run(Program("diff", (programs.SIDESTREAM, "diff", *options, "--", *program), 40))
    if not run.stdout:
        raise StepFailed(f"sidestream diff printed nothing: {run.failure}")
    report: dict[str, Any] = json.loads(run.stdout)
    return report


def diff_example(bench: Bench) -> Iterator[Comparison]:
    """The command hashes GEMMs with a kernel of its own, which only a GPU can run."""
    runner = bench.runner
    example = programs.decoder("both", "gemmex", simulated=runner.simulated)
    report = run_diff(runner, *example.command, "--model", "layers", "--steps", "3")
    verdict: Verdict = report["verdict"] if report["verdict"] in ("same", "different") else "failed"
    detail = "" if verdict == "same" else report["reason"]
    yield Comparison(
        "sidestream diff", FORCED.name, verdict, detail, sum_stats([report["shim"] or {}])
    )

    # With other inputs in each run and no output, only working hashes can tell the runs apart.
    script = 'exec "$0" --seed $(($$ % 1000000 + 1)) >/dev/null'
    report = run_diff(runner, "sh", "-c", script, programs.DECODER)
    if not ((report["compared"] or {}).get("hashes") or {}).get("different"):
        raise StepFailed(f"the GEMMs' hashes did not change with their inputs: {report['reason']}")


def compare_scenarios(bench: Bench) -> Iterator[Comparison]:
    runner = bench.runner
    build(runner, "scenarios")
    listing = runner.run(Program("scenarios", (programs.SCENARIOS, "--list"), 15))
    names = require(listing, "cannot list the scenarios").stdout.split()
    comparisons: list[Comparison] = []
    # Some scenarios show that the shim holds back, so only their sum must show it acting.
    for found in side_by_side(
        compare(runner, programs.scenario(name), [FORCED], may_idle=True) for name in names
    ):
        comparisons.append(found)
        yield found
    stats = sum_stats(each.stats for each in comparisons)
    verdict, detail = judge_activity(stats, reroute=True, prefetch=True)
    if failed := sum(each.is_failure for each in comparisons):
        verdict, detail = "failed", f"{failed} of them failed"
    yield Comparison(f"all {len(names)} scenarios", FORCED.name, verdict, detail, stats)


def hunt(bench: Bench) -> Iterator[Comparison]:
    runner = bench.runner
    build(runner, "interpreter")
    command = [str(programs.ROOT / "scripts/hunt"), "--no-shrink", "--out", str(runner.folder)]
    command += ["--jobs", str(RUNS_AT_ONCE), "--seconds", str(HUNT_SECONDS)]
    command += (
        ["--programs", "100", "--per-process", "10"]
        if runner.simulated
        else ["--gpu", "--programs", "100000"]
    )
    with TemporaryDirectory() as folder:
        report = Path(folder, "hunt.json")
        run = runner.execute([*command, "--json", str(report)], runner.seconds_left())
        if not report.exists():
            raise StepFailed(f"the hunt did not finish: {run.failure}")
        found = json.loads(report.read_text())
    stats = {name: count for name, count in found["totals"].items() if not name.startswith("op.")}
    verdict, detail = judge_activity(stats, reroute=True, prefetch=True)
    if failure := next(iter(found["failures"].values()), None):
        verdict = "different" if failure["kind"] in ("bytes", "status") else "failed"
        detail = f"{found['saved']}: {failure['kind']}: {failure['detail']}"
    yield Comparison(f"{found['programs']} hunted programs", "random", verdict, detail, stats)


def compare_pytorch(bench: Bench) -> Iterator[Comparison]:
    require_pytorch()
    runner = bench.runner
    seeds = "10" if runner.simulated else "300"
    models = ["qwen3"] + ["llama", "adapters", "experts"] * (not runner.simulated)
    steps = (
        programs.pytorch_steps("random_steps", "--seeds", "0", seeds),
        programs.pytorch_steps("decode_step", "--model", *models),
    )
    for found in side_by_side(
        compare(runner, program, [FORCED])
        for program in (*map(programs.transformers, programs.MODES), *steps)
    ):
        moves_kernels = found.program != "pytorch eager"
        if found.verdict == "same" and moves_kernels and not found.stats.get("kernels_rerouted"):
            found.verdict, found.detail = "failed", "the shim moved no kernel"
        yield found


def measure_row(row: Row, bench: Bench) -> Iterator[Measurement]:
    yield bench.measure(row)


def row_step(row: Row) -> Step:
    groups = ("benchmarks", row.group)
    targets = ("native_worker",) if row.engine is NATIVE else ()
    action = partial(measure_row, row)
    return Step(row.name, groups, action, needs_seconds=row.seconds, row=row, targets=targets)


def probe_steps() -> Iterator[Step]:
    for name, probes, at_once, seconds in (
        ("probe-card", gpu_probes.ALONE, 1, 18),
        ("probe-programs", gpu_probes.TOGETHER, RUNS_AT_ONCE, 37),
        ("probe-unmapped", gpu_probes.UNMAPPED, 1, 4),
    ):
        action = partial(gpu_probes.run_probes, probes, at_once)
        yield Step(name, ("probes",), action, seconds, targets=gpu_probes.targets_of(probes))


def all_steps(*, simulated: bool) -> list[Step]:
    """The budgets of the steps before the first rows leave those their time, whatever hangs."""
    tests = ("differential",)
    first, second, last = Catalogue(small=simulated).rows()
    return [
        *probe_steps(),
        Step("example", tests, compare_example, 45),
        Step("diff", tests, diff_example, 40),
        *map(row_step, first),
        Step("probe-again", ("probes",), partial(gpu_probes.run_again, RUNS_AT_ONCE), 90),
        Step("pytorch", tests, compare_pytorch, 90, needs_seconds=30),
        Step("scenarios", tests, compare_scenarios, 110, needs_seconds=60, targets=("scenarios",)),
        Step("hunt", tests, hunt, 45, needs_seconds=20, targets=("interpreter",)),
        *map(row_step, second),
        Step("sweep", (), sweep, 120, needs_seconds=25),
        *map(row_step, last),
    ]


def choose(steps: Sequence[Step], names: Sequence[str]) -> list[Step]:
    """With no names, all. A row with a floor brings the bandwidth, and a probe its second turn."""
    chosen = {step.name for step in steps if not names or {step.name, *step.groups} & set(names)}
    if any(step.name in chosen and step.row and step.row.has_floor for step in steps):
        chosen.add("bandwidth")
    if any(step.name in chosen and "probes" in step.groups for step in steps):
        chosen.add("probe-again")
    return [step for step in steps if step.name in chosen]
