"""What a row measured, and whether that meets its targets."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import median
from typing import Literal

from gpu_rows import Target
from programs import PLAIN

ROUNDS_TO_JUDGE = 3


@dataclass
class Series:
    case: str
    shimmed: bool
    tried: dict[str, float] = field(default_factory=dict)  # microseconds, by candidate case
    microseconds: list[float] = field(default_factory=list)  # a step's mean, in each round
    median: float = 0
    p99: float | None = None  # over the steps of all rounds
    speed_up: float | None = None  # over plain; never from the simulator
    same_bits: bool | None = None
    stats: dict[str, int] = field(default_factory=dict)  # since the process began
    timed_stats: dict[str, int] = field(default_factory=dict)  # in the rounds alone
    winners: list[str] = field(default_factory=list)  # of the searches that ended in this row


@dataclass
class Judgement:
    target: Target
    verdict: Literal["met", "missed", "not measured"] = "not measured"
    ratio: float | None = None
    lowest: float | None = None
    highest: float | None = None
    close: bool = False  # the rounds fall on both sides of the target, or are too few
    beyond_floor: bool = False  # meeting it would take more than the card's bandwidth


@dataclass
class Measurement:
    row: str
    weight_bytes: int = 0
    times_the_l2: float | None = None
    bytes_per_microsecond: float | None = None  # of the bandwidth's own row
    floor_microseconds: float | None = None
    arms: dict[str, Series] = field(default_factory=dict)
    judgements: list[Judgement] = field(default_factory=list)
    failures: dict[str, str] = field(default_factory=dict)  # by arm; these fail the check
    left_out: dict[str, str] = field(default_factory=dict)  # by arm


def ratios(over: Series, series: Series) -> list[float]:
    """Round by round, so that a drift in the card's clocks cancels."""
    return [a / b for a, b in zip(over.microseconds, series.microseconds, strict=True)]


def judge_target(result: Measurement, target: Target) -> Judgement:
    if target.arm not in result.arms or target.over not in result.arms:
        return Judgement(target)
    over = result.arms[target.over]
    found = ratios(over, result.arms[target.arm])
    return Judgement(
        target,
        "met" if median(found) >= target.least else "missed",
        median(found),
        min(found),
        max(found),
        close=min(found) < target.least <= max(found) or len(found) < ROUNDS_TO_JUDGE,
        beyond_floor=over.median / target.least < (result.floor_microseconds or 0),
    )


def judge(result: Measurement, targets: Sequence[Target]) -> None:
    for series in result.arms.values():
        series.speed_up = median(ratios(result.arms[PLAIN.name], series))
    result.judgements = [judge_target(result, target) for target in targets]
