"""Where a shimmed run keeps the operands of each step of the plain run.

The runs' addresses differ, so all is told in the plain run's. An operand that the shim has moved
lies at its new address past PRIVATE, where nothing of the program's is.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from .account import Operator, ops_of_operators
from .footprint import Access, Footprint
from .runs import Runs
from .trace import Op, Trace

PRIVATE = 1 << 62


@dataclass(frozen=True)
class Operand:
    accesses: tuple[Access, ...]  # of one mode
    shift: int  # zero unless it has moved
    is_temporary: bool = False


@dataclass(frozen=True)
class Step:
    """An op, or an operator with a foreign kernel: an account does not say which touches what."""

    ops: list[Op]
    operands: list[Operand]
    is_unknown: bool

    def footprint(self) -> Footprint:
        accesses = tuple(
            replace(access, address=access.address + operand.shift)
            for operand in self.operands
            for access in operand.accesses
        )
        mappings = {mapping for op in self.ops for mapping in op.footprint.mappings}
        return Footprint(accesses, tuple(mappings), self.is_unknown)


def shifts_of(plain: Op, shimmed: Op) -> dict[int, int]:
    """By place among the op's addresses. What the program has edited itself has not moved."""
    places = [] if plain.edits else shimmed.edits
    return {
        place: PRIVATE + shimmed.addresses[place] - plain.addresses[place]
        for place in places
        if place in plain.addresses and place in shimmed.addresses
    }


def step_of_op(plain: Op, shimmed: Op) -> Step:
    shifts = shifts_of(plain, shimmed)
    operands = [
        Operand((access,), shifts.get(place, 0))
        for place, access in enumerate(plain.footprint.accesses)
        if access.mode in ("read", "write")
    ]
    return Step([plain], operands, plain.footprint.unknown)


def _is_no_padding(op: Op, place: int) -> bool:
    return op.kind != "kernel" or [place, 8] in op.record.get("parameters", [])


def _shift_of(runs: Runs, moves: Sequence[tuple[Op, dict[int, int]]], is_one_value: bool) -> int:
    """As the first op has it that names the operand. Padding may hold a stale copy of an address,
    so one word that has changed is enough. For an operand that is one value all through its
    operator, a word in a struct that has not changed leaves the answer to the next op."""
    for begin, end in (runs[0][0], runs[0][0] + 1), (runs[0][0], runs[-1][1]):
        is_named = False
        for op, shifts in moves:
            places = [place for place, word in op.addresses.items() if begin <= word < end]
            shift = max((shifts.get(place, 0) for place in places), default=0)
            if shift or any(not is_one_value or _is_no_padding(op, place) for place in places):
                return shift
            is_named |= bool(places)
        if is_named:
            break
    return 0


def _is_one_value(runs: Runs, operator: Operator) -> bool:
    def meets(other: Runs) -> bool:
        return bool(other) and other[0][0] < runs[-1][1] and runs[0][0] < other[-1][1]

    blocks = sum(map(meets, operator.blocks))
    is_written = blocks > 0 or any(map(meets, operator.outputs))
    return blocks <= 1 and not (is_written and any(map(meets, operator.inputs)))


def _step_of_operator(operator: Operator, ops: list[Op], partners: Mapping[Op, Op]) -> Step:
    moves = [(op, shifts_of(op, partners[op])) for op in ops]
    moves = moves if any(shifts for _, shifts in moves) else []
    kinds = [
        ("read", operator.inputs, moves, False),
        ("write", operator.blocks, moves[::-1], True),
        ("write", operator.outputs, moves[::-1], False),
    ]
    operands = [
        Operand(
            tuple(Access(mode, begin, end - begin, 1, 0, 1, 0) for begin, end in runs),
            _shift_of(runs, in_order, _is_one_value(runs, operator)),
            is_temporary,
        )
        for mode, tensors, in_order, is_temporary in kinds
        for runs in tensors
        if runs
    ]
    return Step(ops, operands, is_unknown=False)


def steps_of_operators(
    plain: Trace, account: Sequence[Operator], partners: Mapping[Op, Op]
) -> dict[Op, Step]:
    """For each op of an operator that has a foreign kernel."""
    steps: dict[Op, Step] = {}
    for operator, ops in ops_of_operators(plain, account):
        if any(op.kind == "kernel" for op in ops):
            steps |= dict.fromkeys(ops, _step_of_operator(operator, ops, partners))
    return steps
