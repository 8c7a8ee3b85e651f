"""Lays out comparisons and times as text."""

from __future__ import annotations

from collections.abc import Sequence
from statistics import median

from comparison import Comparison
from programs import PLAIN
from timing import Timing

COLUMNS = {
    "GEMMs": "gemms_seen",
    "rerouted": "gemms_rerouted",
    "lanes": "lanes_used",
    "prefetches": "prefetches",
    "bytes prefetched": "prefetch_bytes",
}
ROUNDS_TO_JUDGE = 3


def align(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(len(row[column]) for row in rows) for column in range(len(rows[0]))]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def comparison_table(comparisons: Sequence[Comparison]) -> str:
    rows = [["program", "policy", "outputs", *COLUMNS]]
    for each in comparisons:
        counts = [f"{each.stats.get(key, 0):,}" for key in COLUMNS.values()]
        rows.append([each.program, each.variant, each.verdict, *counts])
    return align(rows)


def time_cell(samples: Sequence[float], plain: Sequence[float] | None = None) -> str:
    """With `plain`, the cell has the speed-up over it."""
    middle = median(samples)
    cell = f"{middle:.1f}"
    if len(samples) > 1 and middle > 0:
        cell += f" +-{(max(samples) - min(samples)) / 2 / middle:.1%}"
    if plain and middle > 0:
        apart = max(samples) < min(plain) or max(plain) < min(samples)
        is_clear = apart and min(len(samples), len(plain)) >= ROUNDS_TO_JUDGE
        cell += f" {'' if is_clear else '~'}{median(plain) / middle:.2f}x"
    return cell


def time_table(timings: Sequence[Timing]) -> str:
    cases = [case for timing in timings for case in timing.microseconds.items()]
    variants = list(dict.fromkeys(name for _, samples in cases for name in samples))
    rows = [["case", "rounds", *variants]]
    for case, samples in cases:
        plain = samples.get(PLAIN.name, [])
        rows.append([case, str(len(plain))])
        for name in variants:
            baseline = None if name == PLAIN.name else plain
            rows[-1].append(time_cell(samples[name], baseline) if name in samples else "-")
    title = (
        "Microseconds for a step: median, half the range, and speed-up over plain\n"
        f"(~ if the ranges overlap, or there were fewer than {ROUNDS_TO_JUDGE} rounds):"
    )
    return f"{title}\n{align(rows)}"
