"""Runs a real program on the simulator: plain, with no policy, and with the forcing one."""

import re
import sys
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import combinations

from harness import BUILD, FORCE, KERNELS_STAY, MUTANT, ROOT, SHIM, Run, run
from simtrace import Trace, compare

WORKLOADS = ROOT / "tests/workloads"

WAYS = {
    "plain": {},
    "default": {"preload": [SHIM], "seed": 2},
    "forced": {"preload": [SHIM], "seed": 3, "policy": FORCE},
}

# No telemetry, no downloads, and no address but the loopback's.
OFFLINE = {
    "DO_NOT_TRACK": "1",
    "FLASHINFER_NO_DOWNLOAD": "1",
    "GLOO_SOCKET_IFNAME": "lo",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_HUB_OFFLINE": "1",
    "LLAMA_OFFLINE": "1",
    "MASTER_ADDR": "127.0.0.1",
    "NCCL_IB_DISABLE": "1",
    "NCCL_RAS_ENABLE": "0",  # which would listen on a fixed port
    "NCCL_SOCKET_IFNAME": "lo",
    "ORT_DISABLE_TELEMETRY": "1",
    "SGLANG_HOST_IP": "127.0.0.1",
    "TRANSFORMERS_OFFLINE": "1",
    "VLLM_HOST_IP": "127.0.0.1",
    "VLLM_LOOPBACK_IP": "127.0.0.1",
    "VLLM_NO_USAGE_STATS": "1",
}
# Packages are installed uncompiled, since a program imports few of their modules.
KEEP_BYTECODE = {"PYTHONDONTWRITEBYTECODE": ""}


def torchrun(ranks):
    loopback = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    return [sys.executable, "-m", "torch.distributed.run", f"--nproc-per-node={ranks}", *loopback]


class Unordered(Exception):
    """The simulator found two operations with no order between them."""


@dataclass
class Traced:
    run: Run
    traces: dict[int, Trace]  # of each process that queued work
    calls: Counter[str]  # to the driver, by the program and the shim

    @property
    def trace(self):
        (only,) = self.traces.values()
        return only

    @property
    def stats(self):
        """Of that process."""
        (only,) = (stats for stats in self.run.all_stats if stats["pid"] in self.traces)
        return only

    def ops(self, kind):
        return [op for op in self.trace.ops if op.kind == kind]


def run_traced(command, folder, env=None, **options):
    folder.mkdir()
    calls = {"SIDESTREAM_SIM_CALLS": f"{folder}/%p.calls"}
    env = OFFLINE | KEEP_BYTECODE | KERNELS_STAY | calls | (env or {})
    done = run(command, env=env, trace=folder / "%p.trace", **options)
    if re.search("sim: fault: (race|use-after-free)", done.stderr):
        raise Unordered(done.stderr)
    assert done.status == 0, done.stdout + done.stderr
    assert "sidestream:" not in done.stdout + done.stderr
    traces = {int(path.stem): Trace.load(path) for path in folder.glob("*.trace")}
    calls = Counter(name for path in folder.glob("*.calls") for name in path.read_text().split())
    return Traced(done, {pid: trace for pid, trace in traces.items() if trace.ops}, calls)


@dataclass
class Runs:
    plain: Traced
    default: Traced
    forced: Traced
    again: Callable[..., Traced]  # takes a name for the run, and its options

    def assert_nothing_is_lost(self):
        """No ordering, and no eager GEMM from the statistics."""
        assert self.plain.run.all_stats == []
        for shimmed in (self.default, self.forced):
            assert compare(self.plain.trace, shimmed.trace) == []
        eager = [op for op in self.plain.ops("gemm") if not op.launch]
        stats = self.default.stats
        learned = stats["inline"]["no_branch"] if stats["eager_loops"] else 0
        assert stats["inline"]["eager"] + learned == len(eager)

    def expose(self, mutant):
        """Whether these checks notice a shim that lacks one safeguard. See tests/mutants."""
        try:
            broken = self.again(mutant, {"MUTANT": mutant}, preload=[MUTANT], policy=FORCE)
        except Unordered:
            return True
        return compare(self.plain.trace, broken.trace) != []


def run_three_ways(command, folder, env=None):
    def run_once(name, more_env=None, **options):
        return run_traced(command, folder / name, (env or {}) | (more_env or {}), **options)

    with ThreadPoolExecutor() as pool:
        return Runs(*pool.map(lambda way: run_once(way, **WAYS[way]), WAYS), again=run_once)


def concurrent_gemms(trace):
    """The pairs of GEMMs that may run at the same time."""
    gemms = [op for op in trace.ops if op.kind == "gemm"]
    return [(a, b) for a, b in combinations(gemms, 2) if not trace.ordered(a, b)]


def weights_by_launch(trace):
    """For each graph launch: the weights that its GEMMs read, and those that it prefetches."""
    launches = {op.launch: (set(), set()) for op in trace.ops if op.launch}
    for op in trace.ops:
        if op.launch and op.kind == "gemm":
            launches[op.launch][0].add(op.a)
        elif op.launch:
            launches[op.launch][1].update(address for address, _ in op.ranges)
    return list(launches.values())


def assert_prefetched_beside(trace, collective):
    """The first GEMM after it has a prefetch, which starts no earlier than the last GEMM's tail."""
    launch = [op for op in trace.ops if op.launch == collective.launch]
    gemms = [op for op in launch if op.kind == "gemm"]
    before = [gemm for gemm in gemms if trace.ordered(gemm, collective)]
    (prefetch,) = [op for op in launch if gemms[len(before)].a in dict(op.ranges)]
    assert all(trace.ordered(gemm, prefetch) for gemm in before[:-1])
    assert not trace.ordered(prefetch, collective) and not trace.ordered(collective, prefetch)


def compilers_caches(folder):
    """So that no run depends on what the user has compiled."""
    names = ["FLASHINFER_WORKSPACE_BASE", "TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR"]
    names += ["VLLM_CACHE_ROOT", "SGLANG_CACHE_DIR", "SGLANG_JIT_CACHE_DIR"]
    return {name: str(folder / name) for name in names} | {
        "TRITON_LIBCUDA_PATH": str(BUILD / "sim"),
        "TORCHINDUCTOR_COMPILE_THREADS": "1",
    }
