"""Two ranks on two devices, with one policy file. They use gloo, which adds on the host, so the
sum is real."""

import json
from dataclasses import dataclass

import pytest
from harness import FORCE
from real_programs.runs import WAYS, WORKLOADS, concurrent_gemms, run_traced, torchrun
from simtrace import Trace, compare

EAGER_STEPS = 2
REPLAYS = 3
GEMMS_IN_A_HEAD = 5


@dataclass
class Rank:
    heads: int
    device: str
    digest: str
    trace: Trace
    stats: dict | None


def run_ranks(folder, **options):
    env = {"SIDESTREAM_SIM_DEVICES": "2", "SIDESTREAM_STATS": f"{folder}/rank-%r.json"}
    command = [*torchrun(2), WORKLOADS / "two_ranks.py"]
    traced = run_traced(command, folder / "traces", env, **options)
    # The launcher has no rank, and would write over rank 0's file.
    stats = {path.stem: json.loads(path.read_text()) for path in folder.glob("*.json")}
    ranks = []
    for rank, pid, device, digest in sorted(map(str.split, traced.run.stdout.splitlines())):
        own = stats.pop(f"rank-{rank}", None)
        assert own is None or own["pid"] == int(pid)
        ranks.append(Rank(int(rank) + 1, device, digest, traced.traces[int(pid)], own))
    assert [rank.device for rank in ranks] == ["cuda:0", "cuda:1"] and stats == {}
    return ranks


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return run_ranks(tmp_path_factory.mktemp("plain"))


@pytest.fixture(scope="module")
def default(tmp_path_factory):
    return run_ranks(tmp_path_factory.mktemp("default"), **WAYS["default"])


@pytest.fixture(scope="module")
def forced(tmp_path_factory):
    two_lanes = WAYS["forced"] | {"policy": "[pool]\nlanes = 2\n" + FORCE}
    return run_ranks(tmp_path_factory.mktemp("forced"), **two_lanes)


def test_nothing_is_lost_and_the_sum_is_the_same(plain, default, forced):
    assert len({rank.digest for rank in plain + default + forced}) == 1
    for ours, theirs in zip(plain + plain, default + forced, strict=True):
        assert compare(ours.trace, theirs.trace) == []
        assert theirs.stats["gemms_seen"] == ours.heads * GEMMS_IN_A_HEAD * (EAGER_STEPS + REPLAYS)


def test_with_no_policy_each_rank_gets_a_twin(default):
    for rank in default:
        assert (rank.stats["twins"], rank.stats["twin_replays"]) == (1, REPLAYS)
        assert rank.stats["inline"]["eager"] == rank.heads * GEMMS_IN_A_HEAD * EAGER_STEPS
        assert {a.launch for a, _ in concurrent_gemms(rank.trace)} == {1, 2, 3}


def test_both_ranks_follow_the_one_policy(default, forced):
    assert all(rank.stats["lanes_used"] > 2 for rank in default)
    for rank in forced:
        assert (rank.stats["lanes_used"], rank.stats["inline"]["eager"]) == (2, 0)
        assert {a.launch for a, _ in concurrent_gemms(rank.trace)} == {None, 1, 2, 3}
