"""What a rehearsal never reaches: ratios, verdicts, the sweep's choice, and workers that fail."""

import io
import json
import sys
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import gpu_check
import gpu_engines
import gpu_steps
import gpu_sweep
import pytest
from gpu_engines import NATIVE, Engine
from gpu_measure import Bench
from gpu_results import Results
from gpu_rows import CONTROL, Arm, Catalogue, Row, Target
from gpu_tables import row_table, sweep_table, target_table
from gpu_targets import Measurement
from programs import NO_POLICY, Program
from runner import Runner, StepFailed, StepSkipped

WORKER = Program("fake", (sys.executable, str(Path(__file__).with_name("fake_worker.py"))), 30)
FAKE = Engine("fake", lambda: None, lambda *_: WORKER)
H100 = {"memory_bytes": "85017493504", "l2_bytes": "52428800", "devices": "1"}


@pytest.fixture
def bench():
    with closing(Bench(Runner(io.StringIO()), H100)) as bench:
        yield bench


def row(plain="", shimmed="", *others, targets=(), **more):
    arms = [Arm("plain", (f"fake {plain}",)), Arm("no policy", (f"fake {shimmed}",), NO_POLICY)]
    settings = {"steps": 10, "rounds": 3, "warm_up": (5, 2)} | more
    return Row("row", "group", FAKE, [*arms, *others], targets, **settings)


def test_the_arms_are_built_one_after_another(bench, tmp_path, monkeypatch):
    monkeypatch.setenv("BUILDS", str(tmp_path / "builds"))
    bench.measure(row("name=a", "name=b", Arm("peer", ("fake name=c",))))
    expected = [f"{name} {moment}" for name in "abc" for moment in ("begins", "ends")]
    assert (tmp_path / "builds").read_text().splitlines() == expected


def test_the_first_rows_have_their_time_whatever_hangs_before_them():
    steps = gpu_steps.all_steps(simulated=False)
    names = [step.name for step in steps]
    before, first = steps[: names.index("bandwidth")], Catalogue(small=False).rows()[0]
    assert names[len(before) :][: len(first)] == [each.name for each in first]
    probes = [step for step in before if "probes" in step.groups]
    assert steps[0] in probes and sum(step.budget_seconds for step in probes) < 60
    worst = gpu_check.BUILD_SECONDS + sum(step.budget_seconds for step in before)
    assert worst + sum(each.seconds for each in first) <= gpu_check.TOTAL_SECONDS < 8 * 60


def test_each_arm_warms_up_alone_and_then_they_take_turns(bench, tmp_path, monkeypatch):
    monkeypatch.setenv("TURNS", str(tmp_path / "turns"))
    bench.measure(row("name=a", "name=b", Arm("peer", ("fake name=c",))))
    warm_up = ["a 5", "a 2", "b 5", "b 2", "c 2"]  # the peer has no search to get past
    rounds = [f"{name} 10" for name in "abc" + "bca" + "cab"]
    assert (tmp_path / "turns").read_text().splitlines() == warm_up + rounds


def test_targets_are_met_or_missed_and_a_close_call_is_marked(bench):
    hand = Arm("by hand", ("fake us=90 depth=1", "fake us=79 depth=2", "fake us=85 depth=3"))
    targets = [Target(1.10), Target(1.24), Target(1.30), Target(1.00, "by hand"), Target(1, "none")]
    result = bench.measure(row("us=100", "us=78,80,82", hand, targets=targets))
    assert [line.split("  ")[-1].strip() for line in target_table([result]).splitlines()[1:]] == [
        "met",
        "met, within the spread",
        "missed",
        "missed, within the spread",
        "not measured",
    ]
    assert "1.250x (1.220 to 1.282)" in target_table([result])
    assert "80.0 +-2.5% us   1.250x  same bits" in row_table(result)
    assert result.arms["by hand"].case == "fake us=79 depth=2"


def test_the_floor_comes_from_the_measured_bandwidth(bench):
    bench.measure(replace(row("us=100,120,110"), group="bandwidth"))
    result = bench.measure(row("us=200", "us=125", targets=[Target(2.5)], has_floor=True))
    assert "300.0 MB, 5.7 times the L2, floor 100.0 us" in row_table(result)
    assert "80% of bandwidth" in row_table(result)
    assert "missed, the target is beyond the floor" in target_table([result])


def test_weights_that_the_l2_could_hold_are_pointed_out(bench):
    bench.machine = H100 | {"l2_bytes": "200000000"}
    assert "1.5 times the L2, which may hold them" in row_table(bench.measure(row()))


@pytest.mark.parametrize(("steps", "p99"), [(50, 900), (100, 100)])
def test_p99_is_over_single_steps(bench, steps, p99):
    result = bench.measure(row("", "slowest=900", steps=steps, has_p99=True))
    assert (result.arms["plain"].p99, result.arms["no policy"].p99) == (100, p99)


def test_other_bits_fail_the_check_and_get_no_verdict(bench):
    grouped = Arm("grouped", ("fake hash=g",), exact=False)
    result = bench.measure(row("", "us=50 hash=x", grouped, targets=[Target(1.1)]))
    assert result.failures == {"no policy": "DIFFERENT bits from plain in 5 of 5 runs"}
    assert result.arms.keys() == {"plain", "grouped"} and result.arms["grouped"].same_bits is False
    assert result.judgements[0].verdict == "not measured"
    assert "row, no policy: DIFFERENT" in Results(False, True, benchmarks=[result]).failures()[0]


def test_a_program_that_does_not_repeat_is_not_blamed_on_the_shim(bench):
    result = bench.measure(row("", "hash=x", Arm(CONTROL, ("fake hash=y",))))
    assert result.failures.keys() == {CONTROL} and result.arms["no policy"].same_bits is None


def test_an_arm_that_dies_drops_out_and_the_next_row_starts_it_again(bench):
    result = bench.measure(row("", "dies=4", Arm("peer", ("fake dies=2",))))
    assert result.failures == {"no policy": "exit status 1: out of memory"}
    assert result.left_out == {"peer": "exit status 1: out of memory"}
    assert len(result.arms["plain"].microseconds) == 3
    plain = bench.workers[FAKE, "plain"]
    assert bench.measure(row()).arms.keys() == {"plain", "no policy"}
    assert bench.workers[FAKE, "plain"] is plain


def test_without_plain_there_is_no_row(bench):
    with pytest.raises(StepFailed, match="plain: exit status 1: out of memory"):
        bench.measure(row("dies=3"))
    assert all(worker.process.poll() is not None for worker in bench.workers.values())


def test_a_hung_arm_is_stopped(bench):
    bench.measure(row())
    hung = bench.workers[FAKE, "no policy"]
    hung.program = replace(WORKER, limit_seconds=1)
    assert "with no reply" in bench.measure(row("", "hangs=3")).failures["no policy"]
    assert hung.process.poll() is not None


def test_a_row_that_outlasts_the_check_is_skipped(bench):
    bench.runner.deadline = time.monotonic() + 1
    with pytest.raises(StepSkipped, match="time ran out"):
        bench.measure(row("hangs=1"))


def test_a_small_card_takes_the_arms_that_fit(bench):
    extra = Arm("extra", ("fake",), optional=True)
    assert bench.measure(row("", "", extra, gigabytes=30)).left_out.keys() == {"extra"}
    with pytest.raises(StepSkipped, match="2 times 50 GB"):
        bench.measure(row(gigabytes=50))


def test_an_h100_has_room_for_every_target_and_for_a_forced_run(bench):
    bench.machine = H100 | {"devices": "2"}
    for each in sum(Catalogue(small=False).rows(), []):
        result = Measurement(each.name)
        names = {arm.name for arm in bench.arms_that_fit(each, result)}
        assert all({target.arm, target.over} <= names for target in each.targets)
        assert result.left_out.keys() <= {CONTROL}


def test_the_sweep_finds_the_best_settings(bench, tmp_path):
    bench.programs[NATIVE] = WORKER
    *_, found = gpu_sweep.sweep(bench)
    assert sweep_table(found).splitlines()[-1].split() == [
        "best:",
        *(
            f"SIDESTREAM_PREFETCH_{setting}"
            for setting in ("PART=slices", "KERNEL_NS=4000", "BLOCKS=64", "THREADS=32", "MIN_GAP=1")
        ),
    ]
    assert found.stages[-1].policy == "no policy" and found.stages[-1].speed_ups["defaults"] == 1
    Results(False, sweep=found).save(tmp_path)
    assert json.loads((tmp_path / "results.json").read_text())["sweep"]["best"]["blocks"] == "64"


@pytest.mark.parametrize(
    "engine", [gpu_engines.VLLM, gpu_engines.SGLANG, gpu_engines.LLAMA_CPP], ids=lambda e: e.name
)
def test_a_real_program_that_is_missing_is_skipped(engine, tmp_path, monkeypatch):
    monkeypatch.setattr(gpu_engines, "INSTALLED", tmp_path)
    monkeypatch.setattr(gpu_engines, "package_version", lambda _: None)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(StepSkipped, match=f"{engine.name} is not installed"):
        engine.find()


def test_a_row_for_two_gpus_is_skipped_on_one(bench):
    with pytest.raises(StepSkipped, match="it needs 2 GPUs"):
        bench.measure(Catalogue(small=False).two_gpus())


def test_a_hashing_kernel_that_sees_no_difference_fails_the_diff_step(bench, monkeypatch):
    compared = {"hashes": {"equal": 9, "different": 0}}
    always = {"verdict": "same", "reason": "equal", "shim": {}, "compared": compared}
    monkeypatch.setattr(gpu_steps, "run_diff", lambda *_: always)
    with pytest.raises(StepFailed, match="did not change with their inputs"):
        list(gpu_steps.diff_example(bench))
