"""What servers do that single programs seldom do: several ranks, shared memory, a choice of cards,
and an allocator of their own."""

from pathlib import Path

import pytest
from harness import FORCE, SCENARIOS, SHIM, of_kind, run, run_both, run_plain, run_shimmed
from installs import need_command
from simtrace import Trace


@pytest.mark.parametrize("policy", [None, FORCE], ids=["default", "forced"])
@pytest.mark.parametrize("when", ["before", "after"])
def test_a_graph_whose_buffers_are_exported_keeps_a_twin(tmp_path, when, policy):
    name = f"graph_exported_{when}_instantiating"
    done = run_shimmed(name, policy=policy, trace=tmp_path / "trace")
    assert (done.status, done.stats["twin_replays"]) == (0, 2)
    trace = Trace.load(tmp_path / "trace")
    q, k, v = of_kind(trace, "gemm")[:3]
    (copy,) = (op for op in of_kind(trace, "copy") if op.launch == 1)
    assert not trace.ordered(q, k) and all(trace.ordered(gemm, copy) for gemm in (q, k, v))


def test_weights_that_are_shared_gain_for_their_owner_and_are_left_alone_elsewhere():
    shimmed = run_both("shared_weights")
    owner, borrower = (line.split()[-1] for line in shimmed.stdout.splitlines()[:2])
    assert owner == borrower
    borrowed, owned = sorted(shimmed.all_stats, key=lambda stats: stats["gemms_rerouted"])
    assert owned["gemms_rerouted"] > 0 and owned["prefetches"] > 0 == owned["inline"]["memory"]
    assert borrowed["inline"]["memory"] == borrowed["gemms_seen"] > 0 == borrowed["prefetches"]


@pytest.mark.parametrize(
    ("visible", "has_errata"), [("0", False), ("1", True), ("1,0", True), ("GPU-00,1", False)]
)
def test_the_errata_are_those_of_the_card_that_is_visible(visible, has_errata):
    cards = {"SIDESTREAM_SIM_DEVICES": "2", "SIDESTREAM_SIM_CAPABILITY": "9.0,10.0"}
    stats = run_both("layers-graph", env=cards | {"CUDA_VISIBLE_DEVICES": visible}).stats
    assert (stats["inline"]["erratum"] > 0, stats["gemms_rerouted"] == 0) == (has_errata,) * 2


@pytest.fixture(scope="module")
def jemalloc():
    need_command("jeprof", "libjemalloc-dev")
    return next(Path("/usr/lib").glob("*/libjemalloc.so.2"))


@pytest.mark.slow
@pytest.mark.parametrize("is_first", [True, False], ids=["first", "last"])
@pytest.mark.parametrize("name", ["layers-eager", "layers-graph", "threads", "forked_children"])
def test_with_jemalloc_preloaded(jemalloc, name, is_first):
    preload = [jemalloc, SHIM] if is_first else [SHIM, jemalloc]
    # Its statistics show that it is the allocator in use.
    env = {
        "MALLOC_CONF": "junk:true,background_thread:true,stats_print:true,stats_print_opts:gmdablx"
    }
    shimmed = run([SCENARIOS, name], preload=preload, policy=FORCE, env=env)
    assert (shimmed.status, shimmed.stdout) == (0, run_plain(name).stdout)
    assert "Begin jemalloc statistics" in shimmed.stderr and "sidestream:" not in shimmed.stderr
    assert all(stats["gemms_rerouted"] > 0 for stats in shimmed.all_stats) and shimmed.all_stats
