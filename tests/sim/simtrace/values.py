"""Follows the values of a graph's launch that a shimmed run has moved. Each read must get the write
that it got plain, and nothing may be away at a barrier or at the end."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from .footprint import Footprint
from .places import Operand, Step
from .runs import Runs, union
from .trace import Op

ALIGNMENT = 512


@dataclass(frozen=True)
class WrongValue:
    op: Op  # the shimmed run's
    why: str

    @property
    def launch(self) -> int | None:
        return self.op.launch

    def __str__(self) -> str:
        return f"{self.op} {self.why}"


@dataclass(frozen=True, eq=False)
class _Value:
    writer: Op
    shift: int


_Piece = tuple[int, int, _Value]


class _Owners:
    """Which value has each byte, if any has."""

    def __init__(self) -> None:
        self.pieces: list[_Piece] = []

    def _under(self, begin: int, end: int) -> slice:
        first = bisect_right(self.pieces, begin, key=lambda piece: piece[1])
        return slice(first, bisect_left(self.pieces, end, key=lambda piece: piece[0]))

    def within(self, begin: int, end: int) -> list[_Piece]:
        under = self.pieces[self._under(begin, end)]
        return [(max(a, begin), min(b, end), value) for a, b, value in under]

    def assign(self, begin: int, end: int, value: _Value | None) -> None:
        under = self._under(begin, end)
        old = self.pieces[under]
        before = [(a, begin, owner) for a, _, owner in old[:1] if a < begin]
        after = [(end, b, owner) for _, b, owner in old[-1:] if b > end]
        self.pieces[under] = before + ([(begin, end, value)] if value else []) + after


def _bytes_of(operand: Operand, step: Step) -> Runs:
    """With those of the physical memory behind them, which an alias has too."""
    mappings = tuple(mapping for op in step.ops for mapping in op.footprint.mappings)
    spans = Footprint(operand.accesses, () if operand.shift else mappings, unknown=False).touched
    return union((begin + (memory << 64), end + (memory << 64)) for memory, begin, end in spans)


class _Memory:
    def __init__(self) -> None:
        self.away = _Owners()  # by the program's addresses
        self.private = _Owners()

    def complaint_about_read(self, begin: int, end: int, shift: int) -> str | None:
        pieces = self.away.within(begin, end)
        for a, b, value in pieces:
            if value.shift != shift:
                return f"does not read the result of {value.writer} where that went"
            for _, _, owner in self.private.within(a + shift, b + shift):
                if owner is not value:
                    return f"reads the result of {owner.writer} for that of {value.writer}"
        is_whole = sum(b - a for a, b, _ in pieces) == end - begin
        return "reads private memory for bytes that never moved" if shift and not is_whole else None

    def write(self, runs: Runs, value: _Value, is_temporary: bool) -> None:
        for begin, end in runs:
            self.away.assign(begin, end, value if value.shift and not is_temporary else None)
            if value.shift:
                self.private.assign(begin + value.shift, end + value.shift, value)

    def outliving(self, what: object) -> Iterator[WrongValue]:
        for writer in dict.fromkeys(value.writer for _, _, value in self.away.pieces):
            yield WrongValue(writer, f"has moved a result that is still needed at {what}")
        self.away = _Owners()


def wrong_values(steps: Sequence[Step], partners: Mapping[Op, Op]) -> Iterator[WrongValue]:
    """Of one launch, in the plain run's order."""
    memory = _Memory()
    for step in steps:
        op = partners[step.ops[-1]]
        for own in (partners[each] for each in step.ops):
            if any((own.addresses.get(at, was) - was) % ALIGNMENT for at, was in own.edits.items()):
                yield WrongValue(own, f"has another address modulo {ALIGNMENT}")
        if step.is_unknown:
            if op.edits:
                yield WrongValue(op, "has other arguments, and nothing tells what it touches")
            yield from memory.outliving(op)
            continue
        for operand in (each for each in step.operands if each.accesses[0].mode == "read"):
            runs = _bytes_of(operand, step)
            complaints = (memory.complaint_about_read(*run, operand.shift) for run in runs)
            if why := next(filter(None, complaints), None):
                yield WrongValue(op, why)
        for operand in (each for each in step.operands if each.accesses[0].mode == "write"):
            memory.write(_bytes_of(operand, step), _Value(op, operand.shift), operand.is_temporary)
    yield from memory.outliving("the end of its graph")
