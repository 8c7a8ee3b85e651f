"""The hunt itself, and the command."""

import contextlib
from collections import Counter
from pathlib import Path

import pytest
from harness import SHIM
from hunting import order
from hunting.generate import generate
from hunting.model import KINDS
from hunting.program import to_text
from hunting.search import Plan, search
from hunting.trial import GENERATOR, Setup


def test_2000_programs_give_the_same_bytes_and_no_race(hunt):
    done = hunt("--programs", 2000)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "PASSED: 2,000 programs" in done.stdout

    totals = Counter(done.found["totals"])
    assert totals["gemms_rerouted"] > totals["gemms_seen"] / 3 > 8000
    assert min(totals["twins"], totals["twin_replays"], totals["prefetches"]) > 1000
    assert [kind for kind in KINDS if totals[f"op.{kind}"] < 10] == []
    assert 8 < totals["lanes_used"] <= 16
    assert totals["values_moved"] > 400
    assert totals["traces"] > 200
    assert totals["with_full_card"] > 400
    assert min(totals["with_stall"], totals["with_no_policy"]) > 150
    assert totals["guard_trials"] > totals["guard_wins"] > 5
    assert 10 < totals["refused.update"] < totals["op.update"] / 2
    assert totals["refused.gemm"] > 30
    # A difference would be lost in these.
    assert totals["zero"] + totals["not_finite"] < totals["values"] / 10_000


def test_programs_can_share_a_process(hunt):
    done = hunt("--programs", 110, "--per-process", 25, "--first-seed", 5000, "--schedules", 2)
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.found["programs"] == 110 <= done.found["totals"]["op.finish"]


def test_programs_that_once_failed_pass(hunt):
    done = hunt("--replay", *sorted(Path(__file__).with_name("regressions").glob("*.txt")))
    assert done.returncode == 0, done.stdout + done.stderr


def test_a_program_that_races_when_plain_is_the_generators_fault(monkeypatch):
    check = order.Timeline.check

    def overlook_races(*arguments):
        with contextlib.suppress(order.Race):
            check(*arguments)

    monkeypatch.setattr(order.Timeline, "check", overlook_races)
    (failure,) = search(Setup(str(SHIM)), Plan(range(1, 100), 1, 1, 600)).failures.values()
    assert failure.kind == GENERATOR
    assert "sim: fault" in failure.detail


def test_a_shim_that_is_off_is_no_pass(hunt):
    done = hunt("--programs", 5, SIDESTREAM="off")
    assert done.returncode == 2
    assert "the shim saw no GEMM" in done.stderr


def test_without_a_gpu_it_says_so(hunt):
    done = hunt("--gpu", "--programs", 1, CUDA_VISIBLE_DEVICES="")
    assert done.returncode == 2
    assert "no usable GPU" in done.stderr


def test_a_seed_always_gives_the_same_program(hunt):
    for seed in (7, 8):
        shown = hunt("--show", seed, PYTHONHASHSEED=str(seed)).stdout
        assert shown == to_text(generate([seed]))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--programs", "0"], "'0' is not a whole number above zero"),
        (["--shim", "/no/such.so"], "there is no /no/such.so"),
        (["--replay", "/no/such.txt"], "/no/such.txt: No such file"),
    ],
)
def test_bad_usage_is_explained(hunt, arguments, message):
    done = hunt(*arguments)
    assert done.returncode == 2
    assert message in done.stderr


def test_an_invalid_program_is_not_run(hunt, tmp_path):
    path = tmp_path / "bad.txt"
    path.write_text("# nothing is made first\nsync stream=s0\nfinish\n")
    done = hunt("--replay", path)
    assert (done.returncode, done.stderr) == (2, f"hunt: {path}:2: there is no stream s0\n")
