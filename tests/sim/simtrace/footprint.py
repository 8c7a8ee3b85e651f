"""The bytes that an operation reads and writes."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

# Which memory, where it begins and where it ends. Memory 0 is the address space itself, and any
# other is a physical allocation that may be mapped in several places.
Span = tuple[int, int, int]


@dataclass(frozen=True)
class Access:
    """`depth` slices of `height` rows of `width` bytes."""

    mode: str
    address: int
    width: int
    height: int
    pitch: int
    depth: int
    slice: int

    def rows(self) -> Iterator[tuple[int, int]]:
        for z in range(self.depth):
            for y in range(self.height):
                begin = self.address + z * self.slice + y * self.pitch
                yield begin, begin + self.width


def overlap(first: Sequence[Span], second: Sequence[Span]) -> bool:
    """Whether two sorted lists share a byte."""
    i = j = 0
    while i < len(first) and j < len(second):
        (memory_a, begin_a, end_a), (memory_b, begin_b, end_b) = first[i], second[j]
        if (memory_a, end_a) <= (memory_b, begin_b):
            i += 1
        elif (memory_b, end_b) <= (memory_a, begin_a):
            j += 1
        else:
            return True
    return False


@dataclass(frozen=True)
class Footprint:
    accesses: tuple[Access, ...]
    mappings: tuple[tuple[int, int, int], ...]  # address, bytes, physical allocation
    unknown: bool  # touches everything

    def _spans(self, modes: Iterable[str]) -> list[Span]:
        rows = [row for access in self.accesses if access.mode in modes for row in access.rows()]
        spans = [(0, begin, end) for begin, end in rows]
        for address, size, physical in self.mappings:
            clipped = ((max(begin - address, 0), min(end - address, size)) for begin, end in rows)
            spans += [(physical, begin, end) for begin, end in clipped if begin < end]
        return sorted(spans)

    @cached_property
    def written(self) -> list[Span]:
        return self._spans({"write"})

    @cached_property
    def touched(self) -> list[Span]:
        return self._spans({"read", "write"})

    def conflicts_with(self, other: Footprint) -> bool:
        """Workspaces are left out: the shim swaps them, and the race checker covers them."""
        return (
            self.unknown
            or other.unknown
            or overlap(self.written, other.touched)
            or overlap(self.touched, other.written)
        )
