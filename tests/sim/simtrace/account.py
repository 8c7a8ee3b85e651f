"""A framework's own account of the bytes that its operators touch, which stands in for the
footprints of their foreign kernels. docs/simulator.md has the file's format."""

from __future__ import annotations

import json
import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from .footprint import Access, Footprint
from .runs import Runs
from .trace import Op, Trace


@dataclass(frozen=True)
class Operator:
    name: str
    launches: list[int]
    nodes: range
    reads: Runs
    writes: Runs
    temporaries: Runs

    def footprint(self) -> Footprint:
        modes = ("read", self.reads), ("write", self.writes + self.temporaries)
        accesses = (Access(mode, a, b - a, 1, 0, 1, 0) for mode, runs in modes for a, b in runs)
        return Footprint(tuple(accesses), (), unknown=False)


def load_account(path: str | os.PathLike[str]) -> list[Operator]:
    """Raises OSError or ValueError if the file is not an account."""
    with open(path, encoding="utf-8") as file:
        try:
            return [
                Operator(
                    line["name"],
                    line["launches"],
                    range(*line["nodes"]),
                    *([(a, b) for a, b in line[key]] for key in ("reads", "writes", "temporaries")),
                )
                for line in map(json.loads, file)
            ]
        except (KeyError, TypeError, ValueError) as error:
            raise ValueError(f"{path} is not an account: {error!r}") from error


def ops_of_operators(trace: Trace, account: Sequence[Operator]) -> list[tuple[Operator, list[Op]]]:
    """Once for each launch of an operator."""
    by_node: dict[tuple[int | None, int], list[Op]] = defaultdict(list)
    for op in trace.ops:
        if op.node:
            by_node[op.launch, op.node[0]].append(op)
    return [
        (operator, [op for node in operator.nodes for op in by_node[launch, node]])
        for operator in account
        for launch in operator.launches
    ]
