"""Looks for the best prefetch settings, a few at a time, on the decodes that need no PyTorch."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import product
from statistics import geometric_mean

from gpu_engines import LLAMA_1B, NATIVE
from gpu_measure import Bench
from gpu_rows import PAST_THE_GUARD, Arm, Catalogue, Row
from gpu_targets import Measurement
from programs import NO_POLICY, PLAIN, PREFETCH_ONLY
from runner import StepFailed

Settings = dict[str, str]  # keys of the policy's [prefetch]

FORMS = ("fused", "unfused", "own")
DEFAULTS = "defaults"
# Each stage tries every combination of its values, on top of the best of the stage before.
STAGES: tuple[dict[str, tuple[str, ...]], ...] = (
    {"part": ("rows", "slices"), "kernel_ns": ("1000", "2000", "4000", "8000")},
    {"max_bytes": ("4MiB", "8MiB", "12MiB", "24MiB", "32MiB", "40MiB")},
    {"blocks": ("4", "16", "64", "128"), "threads": ("32", "256")},
    {"min_gap": ("1", "2", "3")},
)


@dataclass
class Stage:
    policy: str
    measurements: list[Measurement] = field(default_factory=list)
    # By settings: the geometric mean over the decodes. Never from the simulator.
    speed_ups: dict[str, float] = field(default_factory=dict)


@dataclass
class Sweep:
    stages: list[Stage] = field(default_factory=list)
    best: Settings | None = None  # so far; empty if the defaults won
    finished: bool = False


def label(settings: Settings) -> str:
    return " ".join(map("=".join, settings.items())) or DEFAULTS


def variables(settings: Settings) -> dict[str, str]:
    return {f"SIDESTREAM_PREFETCH_{key.upper()}": value for key, value in settings.items()}


def measure_stage(bench: Bench, candidates: list[Settings], *, guarded: bool) -> Stage:
    """Unguarded, a setting that loses shows as a loss, and needs no long warm-up."""
    variant = NO_POLICY if guarded else PREFETCH_ONLY
    forcing = {} if guarded else {"kernels": "on"}
    stage = Stage(variant.name)
    try:
        for form in FORMS:
            case = Catalogue(bench.runner.simulated).native_decode(LLAMA_1B, form)
            arms = [Arm(PLAIN.name, (case,))]
            arms += [Arm(label(c), (case,), variant, variables(c | forcing)) for c in candidates]
            warm_up = PAST_THE_GUARD if guarded else (5,)
            row = Row(f"sweep, {form}", "sweep", NATIVE, arms, (), 20, 3, warm_up)
            stage.measurements.append(bench.measure(row))
    finally:
        bench.close_workers(lambda engine: engine is NATIVE)
    return stage


def rank(stage: Stage, candidates: list[Settings]) -> list[tuple[float, Settings]]:
    """Best first. Settings that failed on any decode are out."""
    scores = [
        (
            geometric_mean(
                each.arms[PLAIN.name].median / each.arms[label(settings)].median
                for each in stage.measurements
            ),
            settings,
        )
        for settings in candidates
        if all(label(settings) in each.arms for each in stage.measurements)
    ]
    return sorted(scores, key=lambda scored: -scored[0])


def sweep(bench: Bench) -> Iterator[Sweep]:
    """The last stage runs as users do, with no policy, and there the defaults get a second turn."""
    found, best = Sweep(), Settings()
    for values in STAGES:
        is_last = values is STAGES[-1]
        combinations = list(product(*values.values()))
        combinations = combinations[-1:] if bench.quick else combinations
        candidates = [best, *(best | dict(zip(values, each, strict=True)) for each in combinations)]
        if is_last and best:
            candidates.insert(0, {})
        stage = measure_stage(bench, candidates, guarded=is_last)
        ranking = rank(stage, candidates)
        found.stages.append(stage)
        found.finished = is_last
        if ranking:
            best = ranking[0][1]
        if ranking and not bench.runner.simulated:
            stage.speed_ups = {label(settings): score for score, settings in ranking}
            found.best = best
        yield found
        if not ranking:
            raise StepFailed("every setting failed")
