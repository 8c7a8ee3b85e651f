"""Runs the example plain and shimmed, on the GPU if there is one and else on the simulator."""

from __future__ import annotations

import argparse
import io
import subprocess
import sys
import textwrap

from comparison import Comparison, compare
from machine import NoDevice, describe_device
from programs import FORCED, NO_POLICY, ROOT, decoder
from runner import Runner, exit_on_termination
from tables import comparison_table, time_table
from timing import measure

TIMED_ROUNDS = 3


def choose_device(runner: Runner) -> None:
    try:
        print(f"Running on the GPU: {describe_device(runner)['gpu']}.")
    except NoDevice as reason:
        runner.simulated = True
        print(f"Running on the simulator, since there is no usable GPU ({reason}).")


def show_outputs(comparison: Comparison) -> None:
    print(textwrap.indent(comparison.plain_output, "  plain    "), end="")
    print(textwrap.indent(comparison.shimmed_output, "  shimmed  "), end="")


def demonstrate(runner: Runner) -> list[str]:
    """Returns what went wrong."""
    comparisons: list[Comparison] = []
    for mode, title in (("eager", "Called eagerly"), ("graph", "Captured and replayed")):
        print(f"\n{title}:", flush=True)
        comparisons += compare(runner, decoder(mode, "sgemm", simulated=runner.simulated), [FORCED])
        show_outputs(comparisons[-1])
    print(f"\n{comparison_table(comparisons)}\n", flush=True)
    problems = [str(each) for each in comparisons if each.is_failure]
    if problems or runner.simulated:
        return problems
    program = decoder("both", "sgemm", simulated=False, timed=True)
    timing = measure(runner, program, [NO_POLICY, FORCED], TIMED_ROUNDS)
    print(time_table([timing]) + "\n")
    return [f"timing, {variant}: {failure}" for variant, failure in timing.failures.items()]


def main() -> int:
    argparse.ArgumentParser(prog="scripts/demo", description=__doc__).parse_args()
    if subprocess.run([ROOT / "scripts/build"], check=False).returncode != 0:
        print("demo: the build failed", file=sys.stderr)
        return 2
    exit_on_termination()
    log = io.StringIO()
    runner = Runner(log)
    choose_device(runner)
    print(
        "The program is examples/decoder: decoder layers and a loop over 48 experts, on cuBLAS.\n"
        "It runs plain, and then under `sidestream run --policy examples/force.ini`."
    )
    problems = demonstrate(runner)
    if problems:
        print(
            log.getvalue(), *(f"demo: {problem}" for problem in problems), sep="\n", file=sys.stderr
        )
        return 1
    print("The outputs are the same, bit for bit.")
    if runner.simulated:
        print("The simulator cannot tell speed. For times, run this or scripts/gpu-check on a GPU.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
