"""The rows of scripts/gpu-check whose workers start processes of their own."""

import json

import pytest
from harness import ROOT
from installs import succeed


@pytest.mark.parametrize(("row", "program"), [("two-gpus", None), ("sglang-1", "sglang")])
def test_a_row_is_rehearsed(installed, tmp_path, row, program):
    if program:
        installed(program)
    succeed(ROOT / "scripts/gpu-check", "--rehearse", "--only", row, "--out", tmp_path)
    (result,) = json.loads((tmp_path / "results.json").read_text())["benchmarks"]
    shimmed = result["arms"]["no policy"]
    assert shimmed["same_bits"] and shimmed["stats"]["prefetches"] > 0
    assert shimmed["winners"] and not result["failures"]
