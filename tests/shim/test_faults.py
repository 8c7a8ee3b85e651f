"""Each call that the shim makes for itself fails in turn, and the program must not notice."""

import fcntl
import os
import re
import struct
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import cache
from itertools import compress

import pytest
from harness import BUILD, FORCE, ROOT, SCENARIOS, SHIM, run

FAULTY = BUILD / "tests/libsidestream_faulty.so"
LINKING = BUILD / "tests/interception/linking"
EAGER = "[rule]\nmode = eager\n"
ENV = {"SIDESTREAM_SIM_DEVICES": "2", "SIDESTREAM_SIM_MEMORY_MIB": "1024"}
ENV["SIDESTREAM_SIM_KERNEL_NS"] = "30000"  # so that eager loops act
# Between them these reach every call, and each makes its calls in the same order every time.
NAMES = """
    layers-eager layers-graph handle_state-eager hazards-eager independent_default_pool-eager
    lt_operands-eager lt_operands-graph transfer_hazards-eager transfer_hazards-graph
    legacy_order per_thread_order every_device own_contexts barriers_on_another_device
    eager_beside_capture stream_reuse handle_reuse device_reset green_context_destroyed frees
    aliases managed_weights graph_update graph_exec_edit graph_clones graph_captured_in_parts
    graph_with_fork graph_free_midway graph_sleep_and_wake graphs_at_once_default_pools
    graph_free_after_update graph_after_warm_up every_last_byte
    own_kernels own_nodes own_tensor_maps own_mapped_weights managed_loop eager_loop_unmapped
    reused_buffers-graph reused_buffers_beside_a_branch
""".split()  # noqa: SIM905
# With a number of steps, a scenario runs under the guard.
NAMES += ["like_graphs 170", "eager_decode 100", "pytorchs_kernels 3"]
NAMES += ["fused_layers 160", "ragged_experts 40"]
# Calls that only `diff`, hints or a later CUDA lead to.
NAMES += ["hashed layers-graph", "hashed pytorchs_kernels", "doubtful_kernels", "later_cuda"]
NAMES += ["hashed kernels_on_reused_buffers"]
NAMES += ["hinted priorities-eager", "hinted lent_again", "hinted alpha_across_a_lane-graph"]
NAMES += ["hinted managed_prefetch", "lt_forms_graph", "case loop_then_free_async"]
# A hint that blocks tells the program of a shortage, so this one is here for one function alone.
ONLY = {"hinted released": "cuCtxSynchronize"}
NAMES += ONLY
# Memory that is given back, on an idle device and on a busy one.
NAMES += [f"memory fill_the_card {how}" for how in ("malloc", "waiting", "eager in_capture")]
# These destroy all that they have made.
TIDY = [f"memory destroy_the_graph {library} synchronize" for library in ("blas", "lt")]
NAMES += TIDY
HANDLES_BYTES = 17 * (4 << 20)  # which stay with the shim unless it knows the device to be idle


@dataclass(frozen=True)
class Call:
    number: int
    function: str
    path: str


def start(name, shim, env):
    """Runs what the name stands for, under that shim or none."""
    first, *rest = name.split()
    command, preload = [SCENARIOS, first, *rest], [shim] if shim else []
    policy = EAGER if rest else FORCE + "priority = high\n" * (name == "graph_with_fork")
    if first == "hinted":
        command, policy = [BUILD / "tests/hints/hinted", *rest], ""
        env = env | {"SIDESTREAM_SIM_CAPABILITY": "12.0"}
    elif first == "later_cuda":
        steps = "start instantiate update_by_later_cuda launch_graph print"
        command = [LINKING / "host_mixed", *steps.split()]
        preload.append(LINKING / "libwrap_version_1.so")
    elif first == "case":
        command, policy = [BUILD / "tests/mutants/mutant_cases", *rest], FORCE
    elif first == "memory":
        command, policy = [BUILD / "tests/memory/memory_cases", *rest], FORCE
        if shim and rest[0] == "fill_the_card":
            env = env | {"ROOM": str(room_in(name) - HANDLES_BYTES)}
    elif first == "hashed":
        command, policy = [SCENARIOS, *rest], FORCE
    with hash_record() if first == "hashed" else nullcontext({}) as hashes:
        done = run(command, preload=preload, policy=policy, env=ENV | env | hashes)
    return done


@cache
def run_plain(name):
    plain = start(name, None, {})
    assert plain.status == 0, plain.stderr
    return plain


def room_in(name):
    return int(re.search(r"reading room (\d+)", run_plain(name).stdout)[1])


def results(done):
    """Without the hints' answers and the readings of memory."""
    return re.sub(r"(?m)^(#|reading ).*\n", "", done.stdout)


@contextmanager
def hash_record():
    """As `sidestream diff` makes it: see shim/formats/hashes.h."""
    with open(os.memfd_create("hashes", os.MFD_ALLOW_SEALING), "wb", buffering=0) as file:
        file.write(struct.pack("=II", digest_gemm_size(), 1024))
        file.truncate(1 << 24)
        fcntl.fcntl(file, fcntl.F_ADD_SEALS, fcntl.F_SEAL_SHRINK | fcntl.F_SEAL_SEAL)
        path = f"/proc/{os.getpid()}/fd/{file.fileno()}"
        yield {"SIDESTREAM_DIFF_ROLE": "shimmed", "SIDESTREAM_DIFF_RECORD": path}


@cache
def digest_gemm_size():
    """The first word of a record, by which the shim tells that the command is of its version."""
    with tempfile.NamedTemporaryFile() as copy:
        script = f'head -c 4 "$SIDESTREAM_DIFF_RECORD" >>{copy.name}'
        run([BUILD / "sidestream", "diff", "--pairs", "0", "--", "sh", "-c", script])
        return struct.unpack("=I", copy.read(4))[0]


def run_faulty(name, **env):
    return start(name, FAULTY, env)


@cache
def calls_in(name):
    with tempfile.NamedTemporaryFile("r") as log:
        assert run_faulty(name, FAULT_LOG=log.name).status == 0
        return [Call(number, *line.split()) for number, line in enumerate(log, start=1)]


def first_uses(name):
    return {(c.function, c.path): c for c in reversed(calls_in(name))}.values()


@cache
def calls_to_fail():
    """For each scenario, the ways to a call that no earlier one has: each time that they are first
    and last taken."""
    seen = set()
    chosen = {}
    for name in NAMES:
        new = [call for call in calls_in(name) if (call.function, call.path) not in seen]
        new = [call for call in new if ONLY.get(name, call.function) == call.function]
        ends = [{(c.function, c.path): c for c in calls} for calls in (new, reversed(new))]
        chosen[name] = sorted({c for end in ends for c in end.values()}, key=lambda c: c.number)
        seen |= ends[0].keys()
    return chosen


def complaints(name, setting, calls):
    plain = results(run_plain(name))

    def complaint(call):
        faulty = run_faulty(name, **{setting: str(call.number)})
        warnings = faulty.stderr.splitlines()
        quiet = len(warnings) <= 1 and all(line.startswith("sidestream: ") for line in warnings)
        if (faulty.status, results(faulty)) != (0, plain) or not quiet:
            return f"{setting}={call.number} ({call.function}): {faulty.status} {faulty.stderr}"
        return None

    with ThreadPoolExecutor(os.cpu_count()) as workers:
        return [found for found in workers.map(complaint, calls) if found]


@pytest.mark.parametrize("name", NAMES)
def test_one_call_fails(name):
    assert complaints(name, "FAULT_AT", calls_to_fail()[name]) == []


@pytest.mark.parametrize("name", ["layers-eager", "layers-graph", "graph_update", "every_device"])
def test_a_shortage_lasts(name):
    takes = re.compile("alloc|Alloc|Create|Load|Clone|Instantiate|tsearch|gemm|cuGraphLaunch")
    calls = [call for call in first_uses(name) if takes.search(call.function)]
    assert len(calls) > 10
    assert complaints(name, "FAULT_FROM", calls) == []


def test_every_function_in_the_shims_tables_is_made_to_fail():
    tables = "".join((ROOT / "shim/real" / name).read_text() for name in ("driver.h", "blas.h"))
    functions = {name.removesuffix("_v2") for name in re.findall(r"X\([\s\\]*(cu\w+)", tables)}
    injected = "".join(path.read_text() for path in (ROOT / "tests/faults").glob("*.c"))
    others = set(re.findall(r'fault_strikes\("(\w+)"\)', injected))
    failed = {
        call.function.removesuffix("_v2") for calls in calls_to_fail().values() for call in calls
    }
    assert len(functions) > 80 and {"gemm", "cuGraphLaunch", "malloc"} <= others
    assert (functions | others) - failed == set()


def test_every_allocator_that_the_shim_imports_is_made_to_fail():
    imports = subprocess.check_output(["nm", "-D", "--undefined-only", SHIM], text=True)
    allocators = set(re.findall(r" (\w*(?:alloc|dup|memalign|asprintf)\w*|getline)@", imports))
    failed = {call.function for calls in calls_to_fail().values() for call in calls}
    assert "calloc" in allocators and allocators - failed == set()


def held_at_exit(name, **env):
    """Blocks of the heap, and CUDA objects."""
    with tempfile.NamedTemporaryFile("r") as ledger:
        assert run_faulty(name, LEDGER_AT_EXIT=ledger.name, **env).status == 0
        return tuple(map(int, ledger.read().split()))


@pytest.mark.parametrize("name", TIDY)
def test_a_failed_call_leaks_nothing(name):
    usual = held_at_exit(name)

    def leaks(**env):
        return any(
            now > before for now, before in zip(held_at_exit(name, **env), usual, strict=True)
        )

    assert leaks(MUTANT="kept_twins")
    # With a handle that it does not know, the shim has other state. What it cannot destroy stays.
    first = next((c.number for c in calls_in(name) if c.function == "cublasCreate_v2"), 0)
    calls = [c for c in first_uses(name) if c.number >= first and "Destroy" not in c.function]
    with ThreadPoolExecutor(os.cpu_count()) as workers:
        leaked = workers.map(lambda call: leaks(FAULT_AT=str(call.number)), calls)
        assert list(compress(calls, leaked)) == []


@pytest.mark.parametrize(
    ("function", "name", "warning", "counter"),
    [
        (
            "cuModuleLoadData",
            "layers-graph",
            "no prefetches: the kernel did not load",
            "prefetches",
        ),
        ("cuStreamCreate", "layers-eager", "", "gemms_rerouted"),
        ("cublasCreate_v2", "layers-eager", "", "gemms_rerouted"),
        ("cuMemAlloc_v2", "layers-eager", "", "gemms_rerouted"),
        ("cuGraphInstantiateWithFlags", "layers-graph", "the driver refused a twin", "twins"),
        ("cuGraphLaunch", "layers-graph", "", "twin_replays"),
    ],
)
def test_a_fault_really_takes_away_what_it_should(function, name, warning, counter):
    first = next(call for call in calls_in(name) if call.function == function)
    faulty = run_faulty(name, FAULT_FROM=str(first.number))
    assert warning in faulty.stderr and bool(warning) == bool(faulty.stderr)
    assert faulty.stats[counter] == 0 < run_faulty(name).stats[counter]
