"""Finds orderings and values of a plain run that a shimmed run lost."""

from __future__ import annotations

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import groupby, zip_longest

from .account import Operator
from .footprint import Footprint
from .places import Step, shifts_of, step_of_op, steps_of_operators
from .trace import Op, Trace
from .values import WrongValue, wrong_values


class Mismatch(Exception):
    """The two runs did not issue the same operations."""


@dataclass(frozen=True)
class LostOrdering:
    """Both operations are the shimmed run's. No `after` means a wait by the host."""

    before: Op
    after: Op | None

    @property
    def launch(self) -> int | None:
        return self.before.launch

    def __str__(self) -> str:
        return f"{self.before} no longer happens before {self.after or 'the host has waited'}"


def _by_thread(trace: Trace) -> list[list[Op]]:
    """The program's operations. Threads come in the order in which they first issued one."""
    threads: dict[int, list[Op]] = defaultdict(list)
    for op in trace.ops:
        if op.kind != "prefetch":
            threads[op.thread].append(op)
    return list(threads.values())


def _signature(op: Op | None) -> tuple[object, ...] | None:
    if op is None:
        return None
    return (op.kind, op.name, op.m, op.n, op.k, op.batch, op.launch is None)


def _match(plain: Trace, shimmed: Trace) -> list[tuple[Op, Op]]:
    ours, theirs = _by_thread(plain), _by_thread(shimmed)
    if len(ours) != len(theirs):
        raise Mismatch(f"{len(ours)} threads issued work when plain, {len(theirs)} when shimmed")
    pairs = []
    for thread in ours:
        # Threads may start in another order, so prefer one that did the same things.
        signatures = [_signature(op) for op in thread]
        same = (other for other in theirs if [_signature(op) for op in other] == signatures)
        partner = next(same, theirs[0])
        theirs.remove(partner)
        for a, b in zip_longest(thread, partner):
            if _signature(a) != _signature(b):
                raise Mismatch(f"plain has {a or 'nothing'} where shimmed has {b or 'nothing'}")
            pairs.append((a, b))
    return sorted(pairs, key=lambda pair: pair[0].index)


def _bits(mask: int) -> Iterator[int]:
    while mask:
        lowest = mask & -mask
        yield lowest.bit_length() - 1
        mask ^= lowest


def _lost_waits(
    plain: Trace,
    shimmed: Trace,
    pairs: list[tuple[Op, Op]],
    plain_before: dict[int, int],
    shimmed_before: dict[int, int],
) -> Iterator[LostOrdering]:
    """After a wait the host may read anything, so all that it waited for must still be done.

    The shim may add waits of its own, so waits are not matched one to one. What counts is what the
    host knows by the time that the waiting thread issues its next operation, or at the end.
    """
    issued: dict[int, list[tuple[int, int]]] = defaultdict(list)
    for ours, theirs in pairs:
        issued[ours.thread].append((ours.first_id, theirs.first_id))
    for thread in issued.values():
        thread.sort()
    waits = [observation.id for observation in shimmed.observations]
    reported = 0
    for observation in plain.observations:
        thread = issued[observation.thread]
        following = bisect_left(thread, (observation.id, 0))
        done = bisect_left(waits, thread[following][1]) if following < len(thread) else len(waits)
        known = shimmed_before[waits[done - 1]] if done else 0
        lost = plain_before[observation.id] & ~known & ~reported
        reported |= lost
        yield from (LostOrdering(pairs[number][1], None) for number in _bits(lost))


def _wrong_values(partners: dict[Op, Op], operators: dict[Op, Step]) -> Iterator[WrongValue]:
    for _, group in groupby(partners, lambda op: op.launch):
        ops = list(group)
        if any(shifts_of(op, partners[op]) for op in ops):
            steps = (operators.get(op) or step_of_op(op, partners[op]) for op in ops)
            once = [step for op, step in zip(ops, steps, strict=True) if op is step.ops[0]]
            yield from wrong_values(once, partners)


def compare(
    plain: Trace, shimmed: Trace, account: Sequence[Operator] = ()
) -> list[LostOrdering | WrongValue]:
    """Each pair that is ordered in `plain`, and in `shimmed` conflicts and is not; and each value
    that has moved wrongly. `account` is of the plain run. Raises Mismatch."""
    pairs = _match(plain, shimmed)
    partners = dict(pairs)
    operators = steps_of_operators(plain, account, partners)

    @cache
    def work_of(op: Op) -> tuple[list[Op], Footprint]:
        step = operators.get(op) if op.kind == "kernel" else None
        step = step or step_of_op(op, partners[op])
        return [each for each in step.ops if each is op or each.kind != "memset"], step.footprint()

    def is_lost(earlier: Op, later: Op) -> bool:
        (first, footprint), (second, other) = work_of(earlier), work_of(later)
        if not footprint.conflicts_with(other):
            return False
        return len(first + second) == 2 or not (
            first == second
            or any(shimmed.ordered(partners[a], partners[b]) for a in first for b in second)
        )

    plain_numbers = {ours: i for i, (ours, _) in enumerate(pairs)}
    shimmed_numbers = {theirs: i for i, (_, theirs) in enumerate(pairs)}
    plain_before = plain.finished_before(plain_numbers)
    shimmed_before = shimmed.finished_before(shimmed_numbers)
    plain_outset = plain.finished_at_outset(plain_numbers)
    shimmed_outset = shimmed.finished_at_outset(shimmed_numbers)

    def overtaken(ours: Op, theirs: Op) -> int:
        mask = plain_before[ours.first_id] & ~shimmed_before[theirs.first_id]
        # Before it waits, a foreign kernel may read whatever had surely ended when it began.
        if ours.kind == "kernel":
            mask |= plain_outset[ours.first_id] & ~shimmed_outset[theirs.first_id]
        return mask

    lost = [
        LostOrdering(pairs[number][1], theirs)
        for ours, theirs in pairs
        for number in _bits(overtaken(ours, theirs))
        if is_lost(pairs[number][0], ours)
    ]
    waits = _lost_waits(plain, shimmed, pairs, plain_before, shimmed_before)
    return [*_wrong_values(partners, operators), *lost, *waits]
