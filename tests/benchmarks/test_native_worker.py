"""The native benchmarks with their kernels run by the CPU, so that their own checks take effect."""

import json
import re
import subprocess

import pytest
from benchmarks.plant_faults import FAULTS
from harness import BUILD, SIM

ON_CPU = BUILD / "tests/benchmarks/native_worker_on_cpu"
# Widths that fill no block evenly, two heads for each of the cache's, and two chunks.
SHAPE = "layers=2 hidden=128 feed_forward=264 heads=4 kv_heads=2 vocabulary=70 context=128"
WIDE_HEADS = "layers=1 hidden=256 feed_forward=2056 heads=2 kv_heads=1 vocabulary=8 context=64"
EXPERTS = "experts experts=20 hidden=64 width=32"
BANDWIDTH = "bandwidth kib=3000 blocks_per_sm=1"


def decode(form, mode="graph", weights="generated", shape=SHAPE):
    return f"decode {shape} form={form} mode={mode} weights={weights}"


def by_hand(where, part):
    return f"{decode('fused')} prefetch={where} part={part} short_gap_kib=99 long_gap_kib=98"


def ask(*requests, **settings):
    return subprocess.run(
        [SIM, "env", *map("=".join, settings.items()), ON_CPU],
        input="".join(f"{request}\n" for request in requests),
        capture_output=True,
        text=True,
        timeout=600,
    )


def hashes(done):
    assert done.returncode == 0, done.stderr
    return [json.loads(text)["hash"] for text in re.findall("^reply (.*)", done.stdout, re.M)]


@pytest.mark.parametrize(
    "case",
    [
        decode("fused"),
        decode("unfused"),
        decode("own", weights="uploaded"),
        decode("fused", "eager", "managed"),
        decode("unfused", shape=WIDE_HEADS),
        decode("fused", shape=WIDE_HEADS),
        f"prefill {SHAPE} tokens=3 mode=eager",
        f"{EXPERTS} form=grouped mode=eager",
        f"{EXPERTS} form=loop mode=eager counts=changing",
    ],
)
def test_a_case_agrees_with_the_host_and_its_hash_follows_its_request_alone(case):
    first, other_seed, longer, again = hashes(
        ask(*(f"{steps} {seed} {case}" for steps, seed in [(1, 1), (1, 2), (2, 1), (1, 1)]))
    )
    assert first == again and len({first, other_seed, longer}) == 3


def test_a_loop_that_waits_does_so_at_each_step_and_has_the_same_bits(tmp_path):
    def take(count, steps):
        calls = tmp_path / f"{steps}-{count}"
        request = f"{count} 1 {EXPERTS} form=loop mode=graph steps={steps}"
        found = hashes(ask(request, SIDESTREAM_SIM_CALLS=str(calls)))
        return found, calls.read_text().count("cuStreamSynchronize")

    (queued, queued_waits), (waited, waits) = take(2, "queued"), take(2, "waited")
    assert queued == waited
    assert (take(5, "queued")[1] - queued_waits, take(5, "waited")[1] - waits) == (0, 3)


def test_the_pool_gives_the_loops_bits_with_no_race():
    forms = [f"form={form} mode={mode}" for form in ("loop", "pool") for mode in ("eager", "graph")]
    assert len(set(hashes(ask(*(f"2 1 {EXPERTS} {form}" for form in forms))))) == 1
    ragged = [f"2 1 {EXPERTS} form={form} mode=eager counts=changing" for form in ("loop", "pool")]
    assert len(set(hashes(ask(*ragged)))) == 1


@pytest.mark.parametrize("where", ["inside", "beside"])
@pytest.mark.parametrize("part", ["rows", "slices"])
def test_prefetching_by_hand_stays_in_the_weights_and_changes_no_bit(where, part):
    done = ask(f"1 1 {by_hand(where, part)}", f"1 1 {decode('fused', 'eager')}")
    assert len(set(hashes(done))) == 1
    # Each gap has time for all of the next weight, and gate and up are split between two gaps.
    layer, head = 2 * 128 * (128 + 64 + 64 + 128 + 3 * 264), 2 * 128 * 70
    checked_step, steps = layer + head, 4
    assert f"prefetched {checked_step + steps * (2 * layer + head)} bytes" in done.stderr


def test_the_bandwidths_kernel_reads_every_word_once():
    words = 3000 * 256
    assert hashes(ask(f"1 1 {BANDWIDTH}")) == [f"{words * (words - 1) // 2:016x}"]


@pytest.mark.parametrize("fault", FAULTS)
def test_a_wrong_kernel_is_noticed_as_the_benchmark_starts(fault):
    case, complaint = {
        "rotation-in-steps": (decode("unfused"), "the host disagrees about the new key"),
        "short-row": (decode("own"), "the host disagrees"),
        "skipped-words": (BANDWIDTH, "did not read every word"),
        "long-prefetch": (by_hand("inside", "slices"), "a prefetch leaves its allocation"),
    }.get(fault, (decode("fused"), "the host disagrees"))
    done = ask(f"1 1 {case}", FAULT=fault)
    assert done.returncode != 0 and complaint in done.stderr and not done.stdout


def test_kernels_that_do_not_run_are_an_error_anywhere_but_on_the_simulator():
    command = [SIM, "env", "-u", "SIDESTREAM_SIM", BUILD / "benchmarks/native_worker"]
    done = subprocess.run(command, input=f"1 1 {BANDWIDTH}\n", capture_output=True, text=True)
    assert done.returncode == 1 and "did not run" in done.stderr


def test_managed_weights_must_fit_well_within_the_card():
    large = SHAPE.replace("vocabulary=70", "vocabulary=400000")
    case = decode("fused", "eager", "managed", large)
    done = ask(f"0 0 {case}", SIDESTREAM_SIM_MEMORY_MIB="256")
    assert done.returncode == 1 and "a quarter of the free memory" in done.stderr


@pytest.mark.parametrize(
    ("request_", "cause"),
    [
        ("decode", "a request is STEPS SEED"),
        ("1 1 zebra", "there is no case 'zebra'"),
        ("1 1 bandwidth kib", "'kib' is not KEY=VALUE"),
        ("1 1 bandwidth kib=4", "bandwidth needs a value for blocks_per_sm"),
        ("1 1 bandwidth kib=4x blocks_per_sm=1", "kib must be a number"),
        (f"1 1 {decode('zebra')}", "form cannot be 'zebra'"),
        (f"1 1 {decode('fused').replace('context=128', 'context=100')}", "multiple of 64"),
    ],
)
def test_a_bad_request_ends_the_worker_with_its_cause(request_, cause):
    done = ask(request_)
    assert done.returncode == 1 and cause in done.stderr
