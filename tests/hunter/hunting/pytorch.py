"""Hunts with random PyTorch programs. On the simulator PyTorch's own account of each operator
judges the order of its kernels, and on a GPU the bits do."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from comparison import first_difference
from programs import ROOT
from runner import plain_environment, sum_stats
from simtrace import Mismatch, Trace, compare, load_account

from hunting.search import Findings, Plan
from hunting.trial import GENERATOR, Failure, Setup

PER_PROCESS = 25  # since importing PyTorch takes seconds
# A process's first seed chooses.
POLICIES = [
    "[graph]\nkernels = on\nrename = on\n[rule]\naction = reroute\nmode = graph\nprefetch = on\n",
    "",
    "[pool]\nlanes = 2\n[graph]\nkernels = on\nrename = on\n",
]


def python_with_pytorch() -> str:
    tests_own = ROOT / ".venv/bin/python"
    return str(tests_own) if tests_own.exists() else sys.executable


def run_steps(
    setup: Setup, seeds: range, stem: Path, settings: dict[str, str]
) -> subprocess.CompletedProcess[str]:
    command = ["env", *(f"{name}={value}" for name, value in settings.items())]
    command += [python_with_pytorch()]
    if setup.simulated:
        command = [f"{ROOT}/scripts/sim", "--trace", f"{stem}.trace", *command]
        command += [f"{ROOT}/tests/footprints/replay.py", f"{stem}.account"]
    else:
        command += [f"{ROOT}/tests/workloads/random_steps.py"]
    return subprocess.run(
        [*command, "--seeds", str(seeds.start), str(seeds.stop)],
        env=plain_environment() | {"PYTHONPATH": f"{ROOT}/tests{os.pathsep}{ROOT}/tests/sim"},
        capture_output=True,
        text=True,
    )


def lost_order(folder: Path, seeds: range) -> Failure | None:
    plain, shimmed = (Trace.load(folder / f"{name}.trace") for name in ("plain", "shimmed"))
    try:
        lost = compare(plain, shimmed, load_account(folder / "plain.account"))
    except Mismatch as cause:
        return Failure("order", str(cause))
    found = (f"seed {seeds[(each.launch or 1) - 1]}: {each}" for each in lost[:1])
    return next((Failure("order", text) for text in found), None)


def judge(setup: Setup, seeds: range) -> Findings:
    findings = Findings(len(seeds))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "policy.ini").write_text(POLICIES[seeds.start % len(POLICIES)])
        plain = run_steps(setup, seeds, folder / "plain", {})
        settings = {
            "LD_PRELOAD": setup.shim,
            "SIDESTREAM_POLICY": f"{folder}/policy.ini",
            "SIDESTREAM_STATS": f"{folder}/%p.json",
        }
        shimmed = run_steps(setup, seeds, folder / "shimmed", settings)
        findings.totals = Counter(
            sum_stats(json.loads(f.read_text()) for f in folder.glob("*.json"))
        )
        if plain.returncode or shimmed.returncode:
            kind, run = (GENERATOR, plain) if plain.returncode else ("status", shimmed)
            failure: Failure | None = Failure(kind, run.stderr[-2000:])
        elif setup.simulated:
            failure = lost_order(folder, seeds)
        else:
            difference = first_difference(plain.stdout, shimmed.stdout)
            failure = Failure("bytes", difference) if difference else None
    findings.failures = {seeds.start: failure} if failure else {}
    return findings


def search_pytorch(setup: Setup, plan: Plan) -> Findings:
    findings, started = Findings(), time.monotonic()

    def judge_unless_over(first: int) -> Findings:
        is_over = findings.failures or time.monotonic() - started > plan.seconds
        return Findings() if is_over else judge(setup, plan.group(first))

    with ThreadPoolExecutor(plan.jobs) as pool:
        for found in pool.map(judge_unless_over, plan.seeds[:: plan.per_process]):
            findings.programs += found.programs
            findings.totals.update(found.totals)
            findings.failures |= found.failures
    return findings
