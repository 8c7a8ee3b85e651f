"""Replays one captured step of each model on the simulator, under the shim, and divides the sum of
its ops by its longest chain. That is a property of the graph, and no speed-up."""

from __future__ import annotations

import argparse
import re
import subprocess
import sys
import tempfile
from itertools import groupby
from pathlib import Path

from programs import ROOT, SIDESTREAM
from simtrace import Op, Trace
from tables import align

GEMM_MICROSECONDS, ATTENTION_MICROSECONDS, OTHER_MICROSECONDS = 6.0, 7.0, 1.7
ATTENTION = re.compile("fmha|flash_fwd|sdpa")


def length_of(op: Op) -> float:
    if op.kind == "gemm":
        return GEMM_MICROSECONDS
    return ATTENTION_MICROSECONDS if ATTENTION.search(op.name) else OTHER_MICROSECONDS


def longest_chain(trace: Trace, ops: list[Op]) -> float:
    """Of one launch, whose ops are in the order of their capture."""
    ends: list[float] = []
    for op in ops:
        earlier = (end for other, end in zip(ops, ends) if trace.ordered(other, op))  # noqa: B905
        ends.append(max(earlier, default=0) + length_of(op))
    return max(ends)


def launches_of(trace: Trace) -> list[list[Op]]:
    ops = [op for op in trace.ops if op.launch and op.kind != "prefetch"]
    return [list(launch) for _, launch in groupby(ops, lambda op: op.launch)]


def main() -> int:
    parser = argparse.ArgumentParser(prog="chain-length", description=__doc__)
    parser.add_argument("--policy", default=ROOT / "examples/force.ini")
    parser.add_argument("--model", nargs="+", help="of tests/workloads/decode_step.py; default all")
    options = parser.parse_args()
    program = [sys.executable, ROOT / "tests/workloads/decode_step.py", "--replays", "1"]
    program += ["--model", *options.model] if options.model else []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "trace.jsonl")
        shimmed = [SIDESTREAM, "run", "--policy", options.policy, "--", *program]
        command = [ROOT / "scripts/sim", "--trace", path, *shimmed]
        done = subprocess.run(list(map(str, command)), stdout=subprocess.PIPE, text=True)
        if done.returncode != 0:
            return done.returncode
        trace = Trace.load(path)
    rows = [["model", "ops", "sum", "longest chain", "ratio"]]
    for line, ops in zip(done.stdout.splitlines(), launches_of(trace), strict=True):
        total, chain = sum(map(length_of, ops)), longest_chain(trace, ops)
        figures = f"{len(ops)} {total:.1f} {chain:.1f} {total / chain:.2f}"
        rows.append([line.split()[1], *figures.split()])
    print(align(rows))
    return 0


if __name__ == "__main__":
    sys.exit(main())
