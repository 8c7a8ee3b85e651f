"""Captured steps of real models. No kernel of PyTorch's runs on the simulator, so the evidence is
the order of operations."""

import subprocess

import pytest
from footprints.steps import FORCE_INI, replay
from harness import MUTANT, ROOT, SHIM, all_unordered, of_kind, run
from simtrace import compare

MODELS = ["--models", "llama", "qwen3", "peft", "qwen2_moe", "experts"]
LAYERS, HIDDEN, FEED_FORWARD, RANK = 3, 256, 512, 16  # as in decode_step.py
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


@pytest.fixture(scope="module")
def by_default(folder):
    return replay(folder / "default", *MODELS, preload=[SHIM])


@pytest.fixture(scope="module")
def chains(folder):
    return replay(folder / "chains", "--chains")


def test_every_footprint_covers_its_operator(plain):
    assert len(plain.kernels()) > 500 and plain.complaints() == set()


def test_sim_compare_accepts_the_new_order_only_with_pytorchs_account(folder, plain, forced):
    command = [ROOT / "scripts/sim-compare", folder / "plain/trace", folder / "forced/trace"]
    with_account = [*command, "--account", folder / "plain/account"]
    assert [
        subprocess.run(each, capture_output=True).returncode for each in (command, with_account)
    ] == [1, 0]
    assert forced.run.stats["kernels_rerouted"] > 250


def test_with_no_policy_kernels_move_and_each_graph_keeps_one_root(plain, by_default):
    shimmed = by_default
    assert compare(plain.trace, shimmed.trace, plain.account) == []
    assert shimmed.run.stats["kernels_rerouted"] > 150
    for launch in (1, 2, 3):
        root, *others = [op for op in shimmed.trace.ops if op.launch == launch]
        assert all(shimmed.trace.ordered(root, op) for op in others)


def gemms_of(replayed, model, test):
    gemms = of_kind(replayed.trace, "gemm")
    return [op for op in gemms if op.launch == MODELS.index(model) and test(op)]


def beside(replayed, op, others):
    return sum(other is not op and all_unordered(replayed.trace, [op, other]) for other in others)


def test_with_no_policy_pefts_adapters_run_beside_their_bases(by_default):
    adapters = gemms_of(by_default, "peft", lambda op: op.m == RANK)
    bases = gemms_of(by_default, "peft", lambda op: op.k == HIDDEN and RANK < op.m <= HIDDEN)
    assert len(adapters) == len(bases) == 4 * LAYERS
    assert all(beside(by_default, adapter, bases) for adapter in adapters)


def test_with_no_policy_the_shared_expert_runs_beside_the_routed_ones(by_default):
    shared = gemms_of(by_default, "qwen2_moe", lambda op: op.k == FEED_FORWARD)
    routed = gemms_of(by_default, "qwen2_moe", lambda op: op.batch == 2)
    assert (len(shared), len(routed)) == (LAYERS, 2 * LAYERS)
    # Nothing overwrites the last layer's values, so they cannot move.
    assert [beside(by_default, gemm, routed) for gemm in shared[:-1]] == [2] * (LAYERS - 1)


def test_with_no_policy_a_loop_over_experts_spreads(by_default):
    firsts = gemms_of(by_default, "experts", lambda op: op.k == HIDDEN)
    assert len(firsts) == 8 and all(beside(by_default, gemm, firsts) >= 6 for gemm in firsts)


def test_the_account_exposes_a_shim_that_takes_a_write_for_a_read(plain, tmp_path):
    env = {"MUTANT": "write_as_read", "SIDESTREAM_GRAPH_RENAME": "off"}
    shimmed = replay(tmp_path, *MODELS, preload=[MUTANT], policy=FORCE_INI, env=env)
    assert compare(plain.trace, shimmed.trace, plain.account) != []


def test_kernels_alone_have_their_values_moved(chains, tmp_path):
    shimmed = replay(tmp_path, "--chains", preload=[SHIM], policy=FORCE_INI)
    assert compare(chains.trace, shimmed.trace, chains.account) == []
    assert shimmed.run.stats["values_moved"] >= 5


@pytest.mark.parametrize(
    ("mutant", "complaint"),
    [
        ("kernel_left_behind", "does not read the result of"),
        ("value_outlives", "still needed at"),
        ("two_values_in_one_place", "no longer happens before"),
    ],
)
def test_the_account_exposes_a_planted_bug(chains, tmp_path, mutant, complaint):
    options = {"preload": [MUTANT], "policy": FORCE_INI}
    broken = replay(tmp_path, "--chains", env={"MUTANT": mutant}, **options)
    assert any(
        complaint in str(each) for each in compare(chains.trace, broken.trace, chains.account)
    )


def test_the_longest_chains_shorten():
    done = run([ROOT / "scripts/chain-length", "--model", *LEAST_RATIOS], sim=False)
    assert done.status == 0, done.stderr
    ratios = {row.split()[0]: float(row.split()[-1]) for row in done.stdout.splitlines()[1:]}
    assert ratios.keys() == LEAST_RATIOS.keys()
    assert {name: ratio for name, ratio in ratios.items() if ratio < LEAST_RATIOS[name]} == {}
