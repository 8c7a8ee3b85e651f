"""A trace: the operations of one process, and the happens-before order between them."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from graphlib import TopologicalSorter
from itertools import accumulate
from typing import Any

from .footprint import Access, Footprint

Record = dict[str, Any]

GEMM_KEYS = ("m", "n", "k", "batch", "a", "b", "c", "d", "workspace", "workspace_size")


@dataclass(eq=False)
class Op:
    """One operation. A library call that takes several nodes is still one."""

    kind: str  # gemm, copy, memset, kernel, blas, prefetch, host, wait-value or write-value
    name: str
    stream: int  # for a graph's node, the stream of the launch
    launch: int | None  # graph launches are numbered from 1
    priority: int
    sm_count: int  # fewer than the device has, in a green context
    thread: int
    first_id: int  # of its first and last records; fault messages show these after a #
    last_id: int
    footprint: Footprint = field(repr=False)
    ranges: list[tuple[int, int]]  # a prefetch's addresses and sizes
    node: list[int]  # its number in its graph, and in any child graph
    record: Record = field(repr=False)  # its first
    edits: dict[int, int]  # what it had at a place among its addresses, before its node was set
    m: int = 0
    n: int = 0
    k: int = 0
    batch: int = 0
    a: int = 0
    b: int = 0
    c: int = 0
    d: int = 0
    workspace: int = 0
    workspace_size: int = 0
    index: int = 0  # in Trace.ops

    @cached_property
    def addresses(self) -> dict[int, int]:
        """Of its accesses by their indices, or a foreign kernel's words by their offsets."""
        if self.kind != "kernel":
            accesses = enumerate(self.footprint.accesses)
            return {i: each.address for i, each in accesses if each.mode in ("read", "write")}
        data = bytes.fromhex(self.record.get("arguments", ""))
        return {at: int.from_bytes(data[at : at + 8], "little") for at in range(0, len(data), 8)}

    def __str__(self) -> str:
        shape = f" {self.m}x{self.n}x{self.k}" if self.kind == "gemm" else ""
        launch = f", graph launch {self.launch}" if self.launch else ""
        return f"{self.name[:80]}{shape} (#{self.first_id}, stream {self.stream}{launch})"


@dataclass(frozen=True)
class Observation:
    """The host learned, by a wait or a query, that some operations had finished."""

    id: int
    thread: int


def _make_op(parts: Sequence[Record]) -> Op:
    first = parts[0]
    accesses = tuple(Access(*access) for part in parts for access in part["accesses"])
    mappings = tuple({tuple(mapping) for part in parts for mapping in part["mappings"]})
    opaque = first["kind"] in ("kernel", "host", "wait-value", "write-value")
    unknown = opaque or any(a.mode == "indirect" for a in accesses)
    firsts = accumulate((len(part["accesses"]) for part in parts), initial=0)
    edits = zip(firsts, (part.get("edits", []) for part in parts), strict=False)
    return Op(
        kind=first["kind"],
        name=first["name"],
        stream=first["stream"],
        launch=first.get("launch"),
        priority=first["priority"],
        sm_count=first["sm_count"],
        thread=first["thread"],
        first_id=first["id"],
        last_id=parts[-1]["id"],
        footprint=Footprint(accesses, mappings, unknown),
        ranges=[(a.address, a.width) for a in accesses if a.mode == "prefetch"],
        node=first.get("node", []),
        record=first,
        edits={start + place: was for start, own in edits for place, was in own},
        **{key: first[key] for key in GEMM_KEYS if key in first},
    )


def _group_calls(records: Sequence[Record]) -> list[list[Record]]:
    """The records of each operation, in issue order; within a launch, in node creation order."""
    launch_starts: dict[int, int] = {}

    def position(record: Record) -> tuple[int, list[int]]:
        if "launch" not in record:
            return record["id"], []
        return launch_starts.setdefault(record["launch"], record["id"]), record["node"]

    groups: list[list[Record]] = []
    latest: dict[tuple[int, int], list[Record]] = {}
    for record in sorted((record for record in records if "name" in record), key=position):
        call = (record.get("launch", 0), record.get("call", 0))
        if record.get("part") and call in latest:
            latest.pop(call).append(record)
        else:
            groups.append([record])
            if record.get("parts", 1) > 1 and not record["part"]:
                latest[call] = groups[-1]
    return groups


def _predecessors(records: Sequence[Record]) -> dict[int, list[int]]:
    """By id, earlier ones first. A wait for a value has a second record, which names the writer."""
    after: dict[int, list[int]] = {}
    for record in records:
        after.setdefault(record["id"], []).extend(record["after"])
    if len(after) == len(records):
        return after
    return {record: after[record] for record in TopologicalSorter(after).static_order()}


class Trace:
    def __init__(self, records: Sequence[Record]) -> None:
        self._predecessors = _predecessors(records)
        self._early = {r["id"]: r for r in records if "begins_beside" in r}
        ops = [_make_op(parts) for parts in _group_calls(records)]
        # cuBLAS's own, which are no operations of the program's.
        self.workspace_memsets = [op for op in ops if op.kind == "workspace-memset"]
        self.ops = [op for op in ops if op.kind != "workspace-memset"]
        for index, op in enumerate(self.ops):
            op.index = index
        self.observations = [
            Observation(r["id"], r["thread"]) for r in records if r["kind"] == "observation"
        ]

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Trace:
        """Raises OSError or ValueError if the file is not a trace."""
        with open(path, encoding="utf-8") as file:
            try:
                return cls([json.loads(line) for line in file])
            except (KeyError, TypeError, json.JSONDecodeError) as error:
                raise ValueError(f"{path} is not a trace: {error!r}") from error

    def finished_before(self, numbering: Mapping[Op, int]) -> dict[int, int]:
        """For each record's id, a bit for each numbered operation that ends before it acts."""
        bits = {op.last_id: 1 << number for op, number in numbering.items()}
        before: dict[int, int] = {}
        for record, predecessors in self._predecessors.items():
            mask = 0
            for predecessor in predecessors:
                mask |= before[predecessor] | bits.get(predecessor, 0)
            before[record] = mask
        return before

    def finished_at_outset(self, numbering: Mapping[Op, int]) -> dict[int, int]:
        """The same, but for a programmatic launch only what ends before its kernel begins."""
        bits = {op.last_id: 1 << number for op, number in numbering.items()}
        before = self.finished_before(numbering)
        outset = dict(before)
        for number, record in self._early.items():
            outset[number] = 0
            for ended in record["begins_after"]:
                outset[number] |= before[ended] | bits.get(ended, 0)
            for begun in record["begins_beside"]:
                outset[number] |= outset[begun]
        return outset

    @cached_property
    def _before(self) -> dict[int, int]:
        return self.finished_before({op: op.index for op in self.ops})

    @cached_property
    def _outset(self) -> dict[int, int]:
        return self.finished_at_outset({op: op.index for op in self.ops})

    def begins_after(self, a: Op, b: Op) -> bool:
        """Whether `b` cannot even begin, as a programmatic launch may, until `a` has ended."""
        return bool(self._outset[b.first_id] >> a.index & 1)

    def ordered(self, a: Op, b: Op) -> bool:
        """Whether all of `a` happens before any of `b`."""
        return bool(self._before[b.first_id] >> a.index & 1)
