"""Sets of bytes, as sorted runs of which no two touch."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable

Runs = list[tuple[int, int]]


def union(runs: Iterable[tuple[int, int]]) -> Runs:
    merged: Runs = []
    for begin, end in sorted(runs):
        if merged and begin <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(merged[-1][1], end)
        elif begin < end:
            merged.append((begin, end))
    return merged


def strided(address: int, width: int, axes: Iterable[tuple[int, int]]) -> Runs:
    """A run at each sum of whole steps along the axes, which are pairs of a stride and a count."""
    runs = [(address, address + width)]
    for stride, count in sorted(axes):
        if count == 0:
            return []
        if len(runs) == 1 and stride <= runs[0][1] - address:
            runs = [(address, runs[0][1] + stride * (count - 1))]
        else:
            steps = range(0, stride * count, stride)
            runs = union((begin + step, end + step) for step in steps for begin, end in runs)
    return runs


def first_outside(runs: Runs, cover: Runs) -> tuple[int, int] | None:
    """The first run that does not lie wholly in the cover."""
    for begin, end in runs:
        place = bisect_right(cover, begin, key=lambda run: run[0])
        if place == 0 or cover[place - 1][1] < end:
            return begin, end
    return None
