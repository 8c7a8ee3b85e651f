"""Runs programs plain and under the shim, for the shim's tests."""

import json
import os
import subprocess
import tempfile
from dataclasses import dataclass
from functools import cache
from itertools import combinations
from pathlib import Path

from simtrace import Trace

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("SIDESTREAM_BUILD_DIR", ROOT / "build")).resolve()
SHIM = BUILD / "libsidestream.so"
MUTANT = BUILD / "tests/libsidestream_mutant.so"  # see tests/mutants
SCENARIOS = BUILD / "tests/scenarios"
SIM = ROOT / "scripts/sim"
SIM_FAULT = 70

FORCE = "[graph]\nrename = on\n[rule all]\naction = reroute\nprefetch = on\n"
# With no account, the simulator takes a foreign kernel to conflict with everything.
KERNELS_STAY = {"SIDESTREAM_GRAPH_KERNELS": "off"}


@dataclass
class Run:
    status: int
    stdout: str
    stderr: str
    all_stats: list  # one for each process that used CUDA

    @property
    def stats(self):
        (only,) = self.all_stats
        return only

    def reasons(self, group="inline"):
        return {reason: count for reason, count in self.stats[group].items() if count}


@cache
def simulator_variables():
    """What scripts/sim sets. To start it for each of thousands of runs would double their cost."""
    bare = {"PATH": os.environ["PATH"], "SIDESTREAM_BUILD_DIR": str(BUILD)}
    lines = subprocess.check_output([SIM, "env"], env=bare, text=True).splitlines()
    prefixes = ("SIDESTREAM", "LD_", "GLIBC_")
    return dict(line.split("=", 1) for line in lines if line.startswith(prefixes))


def simulated(environment, seed, trace, faults):
    added = simulator_variables() | {"SIDESTREAM_SIM_FAULT_FILE": faults}
    added["SIDESTREAM_SIM_SEED"] = str(seed)
    if trace:
        added["SIDESTREAM_SIM_TRACE"] = Path(trace).resolve()
    if "LD_AUDIT" in environment and added["LD_AUDIT"] not in str(environment["LD_AUDIT"]):
        added["LD_AUDIT"] += f":{environment['LD_AUDIT']}"
    if "GLIBC_TUNABLES" in environment:
        added["GLIBC_TUNABLES"] += f":{environment['GLIBC_TUNABLES']}"
    return environment | added


def run(command, *, preload=(), policy=None, env=None, sim=True, seed=1, trace=None):
    """Runs with a clean environment. `policy` is the text of a policy file. On the simulator, the
    status is the one that scripts/sim would give."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        unwanted = ("SIDESTREAM", "CUDA_VISIBLE_DEVICES") if sim else "SIDESTREAM"
        environment = {k: v for k, v in os.environ.items() if not k.startswith(unwanted)}
        environment |= {
            "SIDESTREAM_BUILD_DIR": str(BUILD),
            "SIDESTREAM_STATS": f"{folder}/%p.json",
            "XDG_CONFIG_HOME": name,
            "XDG_RUNTIME_DIR": name,
        }
        if policy is not None:
            (folder / "policy.ini").write_text(policy)
            environment["SIDESTREAM_POLICY"] = str(folder / "policy.ini")
        environment |= env or {}
        faults = folder / "faults"
        faults.touch()
        if sim:
            environment = simulated(environment, seed, trace, faults)
        prefix = ["env", "LD_PRELOAD=" + ":".join(map(str, preload))]
        done = subprocess.run(
            [str(word) for word in [*prefix, *command]],
            env=environment,
            capture_output=True,
            text=True,
        )
        stats = [json.loads(path.read_text()) for path in folder.glob("*.json")]
        status = 128 - done.returncode if sim and done.returncode < 0 else done.returncode
        status = SIM_FAULT if faults.read_bytes() else status
    return Run(status, done.stdout, done.stderr, stats)


def run_plain(*scenario, **options):
    plain = run([SCENARIOS, *scenario], **options)
    assert plain.status == 0, plain.stderr
    return plain


def run_shimmed(*scenario, policy=FORCE, **options):
    return run([SCENARIOS, *scenario], preload=[SHIM], policy=policy, **options)


def assert_same(shimmed, plain):
    assert (shimmed.status, shimmed.stderr, shimmed.stdout) == (0, plain.stderr, plain.stdout)
    for stats in shimmed.all_stats:
        assert stats["gemms_seen"] == stats["gemms_rerouted"] + sum(stats["inline"].values())


def run_both(*scenario, policy=FORCE, **options):
    """The shimmed run, which has been held to the plain one."""
    shimmed = run_shimmed(*scenario, policy=policy, **options)
    assert_same(shimmed, run_plain(*scenario, **options))
    return shimmed


def traced(tmp_path, name, **options):
    shimmed = run_shimmed(name, trace=tmp_path / "trace", **options)
    assert shimmed.status == 0, shimmed.stderr
    return Trace.load(tmp_path / "trace")


def of_kind(trace, kind):
    return [op for op in trace.ops if op.kind == kind]


def all_unordered(trace, ops):
    return not any(trace.ordered(a, b) or trace.ordered(b, a) for a, b in combinations(ops, 2))


def launches_by_grid(path):
    """The launches of a trace's file that prefetch with each number of blocks."""
    with path.open() as lines:
        prefetches = [json.loads(line) for line in lines if '"kind":"prefetch"' in line]
    found = {}
    for prefetch in prefetches:
        found.setdefault(prefetch["grid"][0], set()).add(prefetch["launch"])
    return found
