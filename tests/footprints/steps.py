"""Runs replay.py on the simulator, and judges what it leaves."""

import sys
from dataclasses import dataclass
from functools import cached_property

from footprints.judge import judge
from harness import ROOT, Run, run
from simtrace import Trace, load_account
from simtrace.account import Operator, ops_of_operators

# Packages are installed uncompiled.
ENV = {"PYTHONPATH": f"{ROOT}/tests:{ROOT}/tests/sim", "PYTHONDONTWRITEBYTECODE": ""}
FORCE_INI = (ROOT / "examples/force.ini").read_text()


@dataclass
class Replayed:
    run: Run
    trace: Trace
    account: list[Operator]

    @cached_property
    def operators(self):
        """Each with its records."""
        pairs = ops_of_operators(self.trace, self.account)
        return [(operator, [op.record for op in ops]) for operator, ops in pairs]

    def complaints(self):
        return {
            f"{operator.name}: {complaint}"
            for operator, records in self.operators
            for complaint in judge(operator, records)[0]
        }

    def kernels(self, part_of_name=""):
        ops = [op for op in self.trace.ops if op.kind == "kernel" and op.launch]
        return [op.record for op in ops if part_of_name in op.name]


def replay(folder, *words, python=sys.executable, env=None, **options):
    folder.mkdir(exist_ok=True)
    command = [python, ROOT / "tests/footprints/replay.py", folder / "account", *words]
    done = run(command, env=ENV | (env or {}), trace=folder / "trace", **options)
    assert done.status == 0 and "sidestream:" not in done.stderr, done.stderr
    return Replayed(done, Trace.load(folder / "trace"), load_account(folder / "account"))
