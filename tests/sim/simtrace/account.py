"""A framework's own account of the bytes that its operators touch, which stands in for the
footprints of their foreign kernels. docs/simulator.md has the file's format."""

from __future__ import annotations

import json
import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

from .runs import Runs, union
from .trace import Op, Record, Trace


@dataclass
class Operands:
    """The bytes of each tensor, and of each block that is allocated, be it for a result."""

    inputs: list[Runs]
    outputs: list[Runs]
    blocks: list[Runs]

    @property
    def reads(self) -> Runs:
        return union(chain(*self.inputs))

    @property
    def writes(self) -> Runs:
        return union(chain(*self.outputs))

    @property
    def temporaries(self) -> Runs:
        return union(chain(*self.blocks))


@dataclass
class Operator(Operands):
    name: str
    launches: list[int]
    nodes: range


def _read_operator(line: Record) -> Operator:
    inputs, outputs, blocks = (
        [[(a, b) for a, b in runs] for runs in line[key]] for key in ("inputs", "outputs", "blocks")
    )
    return Operator(inputs, outputs, blocks, line["name"], line["launches"], range(*line["nodes"]))


def load_account(path: str | os.PathLike[str]) -> list[Operator]:
    """Raises OSError or ValueError if the file is not an account."""
    with open(path, encoding="utf-8") as file:
        try:
            return [_read_operator(line) for line in map(json.loads, file)]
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
