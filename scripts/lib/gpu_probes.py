"""The probes: which there are, and how one is run so that whatever it has answered is kept."""

from __future__ import annotations

import json
import platform
import re
import sys
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from gpu_answers import Answer, ProbeResult, Status
from gpu_engines import (
    BENCHMARKS,
    LLAMA_1B,
    OFFLINE,
    SMALL_LLAMA,
    build,
    require_pytorch,
    triton_settings,
)
from gpu_measure import Bench
from programs import (
    BRANCHES_ONLY,
    BUILD,
    NO_POLICY,
    PLAIN,
    PREFETCH_ONLY,
    SIDESTREAM,
    Program,
    Variant,
)
from runner import Run, Runner, StepFailed, StepSkipped, plain_environment, sum_stats

NATIVE_SECONDS = 25
PYTORCH_SECONDS = 80
COUNTING_SHIM = BUILD / "tests/libsidestream_counting.so"
CAN_COUNT = platform.machine() == "x86_64"
UNMODELLED = re.compile(r"sim: fault: unmodelled: (.*)")


@dataclass(frozen=True)
class Probe:
    name: str
    words: tuple[str, ...]  # its program's arguments
    in_pytorch: bool = False
    variant: Variant = PLAIN
    counted: bool = False  # under the counting shim
    settings: tuple[str, ...] = ()
    in_quick_rehearsal: bool = True

    def targets(self) -> list[str]:
        counting = ["sidestream_counting"] if self.counted and CAN_COUNT else []
        return ["graph_reader" if self.in_pytorch else "native_probes", *counting]


def hooks_probe(name: str, probe: str, *settings: str, quick: bool = False) -> Probe:
    return Probe(f"hooks-{name}", (probe,), True, NO_POLICY, True, settings, quick)


# These read times or free memory, and so have the card to themselves. The shim, too, reads free
# memory when it makes a handle.
ALONE = (
    Probe("handle", ("handle",)),
    Probe("prefetch", ("prefetch",)),
    Probe("forks", ("forks",)),
    Probe("bits", ("bits",)),
    Probe("nodes-shimmed", ("nodes",), variant=BRANCHES_ONLY),
)
# The slowest first.
TOGETHER = (
    Probe("record-compiled", ("compiled-step",), True, in_quick_rehearsal=False),
    Probe("record-plain", ("plain-step",), True),
    hooks_probe("triton", "triton"),
    hooks_probe("nccl", "nccl", "NCCL_IB_DISABLE=1", "NCCL_RAS_ENABLE=0", "NCCL_DEBUG=WARN"),
    hooks_probe("cudnn", "cudnn"),
    hooks_probe("pytorch", "operators", quick=True),
    hooks_probe("expandable", "operators", "PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True"),
    hooks_probe("async", "operators", "PYTORCH_CUDA_ALLOC_CONF=backend:cudaMallocAsync"),
    Probe("nodes", ("nodes",)),
    # With every GEMM inline, each call that is counted is the program's own.
    Probe("nodes-counted", ("nodes",), variant=PREFETCH_ONLY, counted=True),
    Probe("record-sample", ("sample",)),
)
UNMAPPED = (Probe("unmapped", ("unmapped",)),)


def program_of(probe: Probe, bench: Bench) -> Program:
    runner, settings = bench.runner, list(probe.settings)
    if not probe.in_pytorch:
        command = [str(BUILD / "benchmarks/native_probes"), *probe.words]
        return Program(probe.name, ("env", *settings, *command), NATIVE_SECONDS)
    settings += [*OFFLINE, *triton_settings(runner, Path(bench.scratch.name))]
    # Two layers show all that repeats. Their widths are real, since those choose the kernels.
    shape = f"{SMALL_LLAMA if runner.simulated else LLAMA_1B} layers=2 context=512"
    command = [sys.executable, str(BENCHMARKS / "pytorch_probes.py")]
    command += [str(BUILD / "benchmarks/libgraph_reader.so"), *probe.words, *shape.split()]
    return Program(probe.name, ("env", *settings, *command), PYTORCH_SECONDS)


def command_of(probe: Probe, program: Program, runner: Runner) -> list[str]:
    if not (probe.counted and CAN_COUNT):
        return runner.command_for(program, probe.variant)
    preload = f"LD_PRELOAD={COUNTING_SHIM}:{plain_environment().get('LD_PRELOAD', '')}"
    command = ("env", preload, f"SIDESTREAM_POLICY={probe.variant.policy}", *program.command)
    return runner.command_for(Program(program.name, command, program.limit_seconds), PLAIN)


def read_answer(text: str) -> Answer:
    """Of the shim's counters before and after, only what they gained is kept."""
    answer: Answer = json.loads(text)
    before, after = (answer.pop(key, None) for key in ("stats_before", "stats_after"))
    if after:
        earlier, later = sum_stats([before or {}]), sum_stats([after])
        gains = {name: count - earlier.get(name, 0) for name, count in later.items()}
        answer["stats"] = {name: gain for name, gain in gains.items() if gain > 0}
    return answer


def read_output(result: ProbeResult, run: Run) -> str:
    """Returns the question that was left open, if any."""
    open_question = ""
    for line in run.stdout.splitlines():
        word, _, rest = line.partition(" ")
        if word == "asking":
            open_question = rest
        elif word == "answer":
            try:
                result.answers.append(read_answer(rest))
            except ValueError as error:
                result.answers.append({"question": open_question, "error": f"garbled: {error}"})
            open_question = ""
    result.messages = list(dict.fromkeys(re.findall("^sidestream: (.*)", run.stderr, re.M)))
    return open_question


def why_the_shim_went_off(runner: Runner, records: Path) -> str:
    """From its record, which outlasts a crash. The step's time may be up, and this is quick."""
    command = [SIDESTREAM, "report", "--json", "--top", "1", str(records)]
    if not any(records.glob("*.record")):
        return "it left no record, and so was never at work"
    run = Runner(runner.log, runner.simulated).execute(command, 2)
    if run.failure:
        return f"perhaps, for its record cannot be read: {run.failure}"
    return "; ".join(
        filter(None, (each["disabled"] for each in json.loads(run.stdout)["processes"]))
    )


def run_program(runner: Runner, probe: Probe, program: Program) -> ProbeResult:
    result, started = ProbeResult(probe.name), time.monotonic()
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        records = Path(folder, "records")
        settings = {"SIDESTREAM_STATS": f"{folder}/stats", "SIDESTREAM_RECORDS": str(records)}
        run = runner.execute(command_of(probe, program, runner), program.limit_seconds, settings)
        out_of_time = runner.seconds_left() <= 0
        open_question = read_output(result, run)
        if probe.variant.policy and (result.answers or open_question):
            result.shim_off = why_the_shim_went_off(runner, records)
    result.seconds = round(time.monotonic() - started, 1)

    where = f" (at '{open_question}')" if open_question else ""
    if runner.simulated and (unmodelled := UNMODELLED.search(run.stderr)):
        result.status, result.detail = "skipped", f"not modelled: {unmodelled[1]}{where}"
    elif run.failure and out_of_time:
        result.status, result.detail = "cut short", f"its time ran out{where}"
    elif run.failure or open_question or not result.answers:
        result.status, result.detail = "failed", (run.failure or "gave no answer") + where
    return result


def run_probe(bench: Bench, probe: Probe, unbuilt: dict[str, str]) -> ProbeResult:
    runner = bench.runner
    try:
        if probe.in_pytorch:
            require_pytorch()
        elif probe.counted and not CAN_COUNT:
            raise StepSkipped("the counting shim is for x86-64")
        if bench.quick and not probe.in_quick_rehearsal:
            raise StepSkipped("a quick rehearsal leaves it out")
        for target in unbuilt.keys() & probe.targets():
            status: Status = "cut short" if runner.seconds_left() <= 0 else "failed"
            return ProbeResult(probe.name, status, unbuilt[target])
        return run_program(runner, probe, program_of(probe, bench))
    except StepSkipped as reason:
        return ProbeResult(probe.name, "skipped", str(reason))
    except Exception as error:  # even a bug here must not cost the other probes their answers
        return ProbeResult(probe.name, "failed", repr(error))


def targets_of(probes: Sequence[Probe]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(t for probe in probes for t in probe.targets()))


def run_probes(probes: Sequence[Probe], at_once: int, bench: Bench) -> Iterator[ProbeResult]:
    """Yields each as it ends."""
    unbuilt = {}
    for target in targets_of(probes):
        try:
            build(bench.runner, target)
        except StepFailed as cause:
            unbuilt[target] = str(cause)
    pool = ThreadPoolExecutor(at_once)
    try:
        for ended in as_completed([pool.submit(run_probe, bench, p, unbuilt) for p in probes]):
            if ended.result().status == "cut short":
                bench.cut_short.add(ended.result().name)
            yield ended.result()
    finally:
        pool.shutdown(cancel_futures=True)


def run_again(at_once: int, bench: Bench) -> Iterator[ProbeResult]:
    """A second turn for those that the first minute cut short, now that their caches are warm."""
    for probes, width in ((ALONE, 1), (TOGETHER, at_once), (UNMAPPED, 1)):
        yield from run_probes([p for p in probes if p.name in bench.cut_short], width, bench)


def preload_python(runner: Runner) -> None:
    """On a fresh machine the first import reads and compiles for long, and needs no GPU."""
    modules = "torch._inductor.compile_fx, transformers.models.llama.modeling_llama"
    runner.execute(["env", *OFFLINE, sys.executable, "-c", f"import {modules}"], 30)
