"""A new value for the guard to try is one number in shim/plan/variants.c: here a grid of 3 blocks.
The simulator's times drive the guard, and say nothing about a GPU."""

import pytest
from harness import BUILD, SCENARIOS, SHIM, run

EXTRA = BUILD / "tests/libsidestream_extra_variant.so"
ENV = {"SIDESTREAM_SIM_KERNEL_NS": "30000", "SIDESTREAM_SIM_L2_KIB": "9", "SIDESTREAM_LOG": "info"}


@pytest.mark.parametrize(
    ("name", "policy"), [("long_decode", None), ("eager_decode", "[rule]\nmode = eager\n")]
)
@pytest.mark.parametrize("shim", [EXTRA, SHIM], ids=["extra", "usual"])
def test_the_guard_tries_the_value_for_graphs_and_loops(shim, name, policy):
    done = run([SCENARIOS, name, 450], preload=[shim], policy=policy, env=ENV)
    assert done.status == 0 and "guard: blocks = 8: " in done.stderr, done.stderr
    assert ("guard: blocks = 3: " in done.stderr) == (shim == EXTRA)
