"""Captured steps of real models. No kernel of PyTorch's runs on the simulator, so the evidence is
the order of operations."""

import subprocess

import pytest
from footprints.steps import FORCE_INI, replay
from harness import BUILD, ROOT, SHIM, run
from simtrace import compare

MODELS = ["--models", "llama", "qwen3", "peft", "experts"]
LEAST_RATIOS = {
    "llama": 1.38,
    "qwen3": 1.40,
    "adapters": 1.60,
    "peft": 1.60,
    "olmo2": 1.40,
    "experts": 4.0,
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("models")


@pytest.fixture(scope="module")
def plain(folder):
    return replay(folder / "plain", *MODELS)


@pytest.fixture(scope="module")
def forced(folder):
    return replay(folder / "forced", *MODELS, preload=[SHIM], policy=FORCE_INI, seed=2)


def test_every_footprint_covers_its_operator(plain):
    assert len(plain.kernels()) > 500 and plain.complaints() == set()


def test_sim_compare_accepts_the_new_order_only_with_pytorchs_account(folder, plain, forced):
    command = [ROOT / "scripts/sim-compare", folder / "plain/trace", folder / "forced/trace"]
    with_account = [*command, "--account", folder / "plain/account"]
    assert [
        subprocess.run(each, capture_output=True).returncode for each in (command, with_account)
    ] == [1, 0]
    assert forced.run.stats["kernels_rerouted"] > 250


def test_with_no_policy_kernels_move_and_each_graph_keeps_one_root(plain, tmp_path):
    shimmed = replay(tmp_path, *MODELS, preload=[SHIM])
    assert compare(plain.trace, shimmed.trace, plain.account) == []
    assert shimmed.run.stats["kernels_rerouted"] > 150
    for launch in (1, 2, 3):
        root, *others = [op for op in shimmed.trace.ops if op.launch == launch]
        assert all(shimmed.trace.ordered(root, op) for op in others)


def test_the_account_exposes_a_shim_that_takes_a_write_for_a_read(plain, tmp_path):
    mutant = {
        "preload": [BUILD / "tests/libsidestream_mutant.so"],
        "env": {"MUTANT": "write_as_read"},
    }
    shimmed = replay(tmp_path, *MODELS, policy=FORCE_INI, **mutant)
    assert compare(plain.trace, shimmed.trace, plain.account) != []


def test_the_longest_chains_shorten():
    done = run([ROOT / "scripts/chain-length", "--model", *LEAST_RATIOS], sim=False)
    assert done.status == 0, done.stderr
    ratios = {row.split()[0]: float(row.split()[-1]) for row in done.stdout.splitlines()[1:]}
    assert ratios.keys() == LEAST_RATIOS.keys()
    assert {name: ratio for name, ratio in ratios.items() if ratio < LEAST_RATIOS[name]} == {}
