"""Measures what the shim adds on the host, over CUDA libraries that do nothing. Needs no GPU."""

from __future__ import annotations

import argparse
import json
import shutil
import subprocess
import sys
from dataclasses import asdict, dataclass
from itertools import pairwise
from pathlib import Path
from statistics import median

from host_probe import SHIM, Case, Figures, ProbeFailed, probe, spy_on
from programs import ROOT
from tables import align

REROUTE = "[rule]\naction = reroute\n"
OTHER_SHAPES = "[rule]\nn = 2..64\naction = reroute\n"
WARM_UP_CALLS = 5120  # by then the loop over the weights has been learned
COUNTED_CALLS = 2048
TIMED_CALLS = 200_000
LOOK_UP = 250  # instructions for a door, a lock and a hash table


@dataclass(frozen=True)
class Call:
    title: str
    case: str
    run_length: int
    policy: str = ""
    most_instructions: int | None = None
    threads: int = 1
    most_locks: int | None = None

    def repeated(self, calls: int) -> Case:
        steps = calls // self.run_length
        warm_ups = max(600, WARM_UP_CALLS // self.run_length)
        return Case(self.case, self.run_length, steps, self.policy, warm_ups, self.threads)


CALLS = [
    Call("a kernel launch", "kernels", 8, most_instructions=40, most_locks=0),
    Call("an asynchronous copy", "copies", 8, most_instructions=40, most_locks=0),
    Call("a blocking copy", "downloads", 8, most_instructions=40, most_locks=0),
    Call("a graph launch, no twin", "plain_replays", 8, most_instructions=LOOK_UP, most_locks=1),
    Call("a graph launch, twin", "twin_replays", 8, REROUTE + "prefetch = on\n"),
    Call("a handle's stream and workspace", "handle_setups", 8),
    Call("a GEMM inline, no policy", "gemms", 4, most_instructions=600),
    Call("  in no loop", "gemms_in_no_loop", 4, most_instructions=600),
    Call("a GEMM inline, by a rule", "gemms", 4, OTHER_SHAPES, 600),
    Call("an Lt GEMM inline, by a rule", "matmuls", 4, OTHER_SHAPES, 600),
    Call("a GEMM rerouted, runs of 4", "gemms", 4, REROUTE, 2500),
    Call("  among 100,000 allocations", "gemms_among_allocations", 4, REROUTE, 2500),
    Call("  in each of 8 threads", "gemms", 4, REROUTE, 2500, threads=8),
    Call("a GEMM rerouted, runs of 64", "gemms", 64, REROUTE, 2500),
    Call("an Lt GEMM rerouted, runs of 4", "matmuls", 4, REROUTE, 2500),
]


@dataclass(frozen=True)
class Whole:
    title: str
    case: Case
    most_milliseconds: float | None = None
    most_mib: float | None = None
    branches: bool = True


NO_RENAMING = "[graph]\nrename = off\n"
WHOLES = [
    Whole("planning 10,000 nodes", Case("plan", 10_000, 1), 20),
    Whole("planning 10,000 nodes by Lt", Case("plan_matmuls", 10_000, 1), 20),
    Whole("planning 100,000 nodes", Case("plan", 100_000, 1), 250),
    Whole("planning 5,000 nodes of PyTorch's", Case("plan_pytorch", 5000, 1), 20),
    Whole("planning 10,000 nodes of PyTorch's", Case("plan_pytorch", 10_000, 1), 40),
    Whole("  10,000 with no renaming", Case("plan_pytorch", 10_000, 1, NO_RENAMING), 20),
    Whole("planning 100,000 nodes of PyTorch's", Case("plan_pytorch", 100_000, 1), 500),
    Whole("  100,000 with no renaming", Case("plan_pytorch", 100_000, 1, NO_RENAMING), 250),
    Whole("4,000 small graphs and 50 large", Case("start_server", 4000, 1), 2000, 64),
    Whole("a process that never uses CUDA", Case("kernels", 0, 0, threads=0), 1, 1, branches=False),
    Whole("8 threads rerouting", Case("gemms", 64, 200, REROUTE, threads=8), most_mib=16),
]


@dataclass(frozen=True)
class Growth:
    """A call whose cost must not grow with the number of live graphs and allocations."""

    title: str
    name: str

    def among(self, population: int) -> Case:
        return Case(self.name, population, GROWTH_STEPS, ROOM_FOR_ALL)


ROOM_FOR_ALL = "[pool]\nworkspace_budget = 64GiB\n"  # or later graphs would get no twin
POPULATIONS = (405, 4050, 40_500)  # vLLM's is the middle one
GROWTH_STEPS = 400
MOST_GROWTH = 1.5  # in instructions, for ten times as many; a tree's depth may grow
GROWTHS = [
    Growth("among many: freeing a graph's weight", "free_among"),
    Growth("among many: a graph launch", "launch_among"),
    Growth("among many: capturing and instantiating", "instantiate_among"),
    Growth("among many: destroying a graph", "destroy_among"),
    Growth("among many: a launch and a device synchronize", "synchronize_among"),
    Growth("among many: first use of managed memory", "managed_among"),
]


@dataclass
class Result:
    title: str
    figures: Figures
    misses: list[str]


def interleaved(case: Case, rounds: int) -> tuple[Figures, Figures]:
    """The medians of plain and of shimmed runs."""
    pairs = [(probe(case, []), probe(case, [SHIM])) for _ in range(rounds)]
    plain, shimmed = (
        {key: median(run[key] for run in runs) for key in runs[0]}
        for runs in zip(*pairs, strict=True)
    )
    return plain, shimmed


def misses(figures: Figures, limits: dict[str, float | None]) -> list[str]:
    return [
        f"{key} above {limit:,}"
        for key, limit in limits.items()
        if limit is not None and figures.get(key, 0) > limit
    ]


def added_instructions(case: Case) -> float:
    plain, shimmed = (probe(case, preload, callgrind=True) for preload in ([], [SHIM]))
    return shimmed["instructions"] - plain["instructions"]


def measure_call(call: Call, rounds: int, with_callgrind: bool) -> Result:
    counted = call.repeated(COUNTED_CALLS)
    spied = spy_on(counted)
    figures = {
        key: spied[key] / (COUNTED_CALLS * call.threads)
        for key in ("locks", "shared_locks", "allocations", "event_calls")
    }
    if with_callgrind:
        figures["instructions"] = added_instructions(counted) / (COUNTED_CALLS * call.threads)
    plain, shimmed = interleaved(call.repeated(TIMED_CALLS // call.threads), rounds)
    figures["plain_ns"] = plain["nanoseconds"] / TIMED_CALLS
    figures["shimmed_ns"] = shimmed["nanoseconds"] / TIMED_CALLS
    limits: dict[str, float | None] = {
        "instructions": call.most_instructions,
        "locks": call.most_locks,
        "shared_locks": 0,
        "allocations": 0,
        "event_calls": 4,
    }
    return Result(call.title, figures, misses(figures, limits))


def measure_whole(whole: Whole, rounds: int) -> Result:
    key = "nanoseconds" if whole.case.threads else "process_nanoseconds"
    plain, shimmed = interleaved(whole.case, rounds if whole.case.threads else 20 * rounds)
    figures = {
        "plain_ms": plain[key] / 1e6,
        "added_ms": (shimmed[key] - plain[key]) / 1e6,
        "added_mib": (shimmed["peak_kib"] - plain["peak_kib"]) / 1024,
        "twins": shimmed.get("twins", 0),
    }
    limits = {"added_ms": whole.most_milliseconds, "added_mib": whole.most_mib}
    idle = ["no GEMM got a lane"] if whole.branches and not shimmed["gemms_rerouted"] else []
    return Result(whole.title, figures, misses(figures, limits) + idle)


def measure_growth(growth: Growth, rounds: int, with_callgrind: bool) -> Result:
    figures: Figures = {}
    for population in POPULATIONS:
        plain, shimmed = interleaved(growth.among(population), rounds)
        figures["plain_ns"] = plain["nanoseconds"] / GROWTH_STEPS
        figures[f"ns_at_{population}"] = shimmed["nanoseconds"] / GROWTH_STEPS
    if with_callgrind:
        counts = [added_instructions(growth.among(size)) / GROWTH_STEPS for size in POPULATIONS]
        figures |= {f"instructions_at_{n}": c for n, c in zip(POPULATIONS, counts, strict=True)}
        figures["growth"] = max(more / fewer for fewer, more in pairwise(counts))
    return Result(growth.title, figures, misses(figures, {"growth": MOST_GROWTH}))


def table(heading: str, results: list[Result]) -> str:
    keys = list(results[0].figures)
    rows = [[heading, *(key.replace("_", " ") for key in keys), ""]]
    for result in results:
        values = (result.figures[key] for key in keys)
        cells = [f"{value:,.0f}" if value >= 100 else f"{value:.3g}" for value in values]
        rows.append([result.title, *cells, ", ".join(f"MISS: {miss}" for miss in result.misses)])
    return align(rows)


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="scripts/bench-host",
        description=__doc__,
        epilog="Exits 0 if every figure is within its limit, 1 if not, and 2 if it could not tell.",
    )
    parser.add_argument("--rounds", type=int, default=5, metavar="N", help="of timing (default: 5)")
    parser.add_argument("--only", default="", metavar="TEXT", help="rows whose title has this")
    parser.add_argument("--json", type=Path, metavar="FILE", help="write the figures there too")
    options = parser.parse_args()
    calls = [call for call in CALLS if options.only in call.title]
    wholes = [whole for whole in WHOLES if options.only in whole.title]
    growths = [growth for growth in GROWTHS if options.only in growth.title]
    if options.rounds < 1:
        parser.error("--rounds takes a number from 1 up")
    if not (calls or wholes or growths):
        parser.error(f"no row's title has {options.only!r}")
    targets = ["--target", "sidestream_shim", "host_calls", "host_spy"]
    if subprocess.run([ROOT / "scripts/build", *targets], check=False).returncode != 0:
        print("bench-host: the build failed", file=sys.stderr)
        return 2
    with_callgrind = shutil.which("valgrind") is not None
    if not with_callgrind:
        print("bench-host: valgrind is not installed, so no instructions", file=sys.stderr)
    try:
        groups = {
            "added to each call": [measure_call(c, options.rounds, with_callgrind) for c in calls],
            "in all": [measure_whole(whole, options.rounds) for whole in wholes],
            "each call": [measure_growth(g, options.rounds, with_callgrind) for g in growths],
        }
        print("\n\n".join(table(heading, group) for heading, group in groups.items() if group))
        results = [result for group in groups.values() for result in group]
        if options.json:
            options.json.write_text(json.dumps(list(map(asdict, results)), indent=2) + "\n")
    except (ProbeFailed, OSError) as error:
        print(f"bench-host: {error}", file=sys.stderr)
        return 2
    return int(any(result.misses for result in results))


if __name__ == "__main__":
    sys.exit(main())
