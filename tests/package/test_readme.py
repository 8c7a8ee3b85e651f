"""The README, followed as a new user would: from the wheel, outside the checkout."""

import re
import sys

import pytest
from harness import ROOT, SCENARIOS, SIM
from packages import wheel_prefix
from real_programs.runs import OFFLINE, WORKLOADS

BLOCKS = re.findall(r"(?ms)^```text\n(.*?)^```$", (ROOT / "README.md").read_text())
RUN, REPORT, CHECK_AND_TUNE = (block for block in BLOCKS if block.startswith("sidestream "))


@pytest.fixture
def follow(shell):
    """Runs a block, where `python decode.py` runs that shell command."""

    def run(block, command):
        (shell.folder / "python").write_text(f"#!/bin/sh\n{command}\n")
        (shell.folder / "python").chmod(0o755)
        path = f"{shell.folder}:{wheel_prefix()}/bin:/usr/bin:/bin"
        return shell.run(SIM, "bash", "-ec", block, env=OFFLINE | {"PATH": path}).out

    return run


def test_the_report_is_the_one_that_is_shown(follow):
    assert REPORT in follow(RUN, f"exec {sys.executable} {WORKLOADS}/decode_step.py --model llama")


def test_tune_writes_the_policy_that_the_next_line_uses(follow, shell):
    """A program that starts at once stands in for PyTorch, since `tune` runs it many times."""
    output = follow(CHECK_AND_TUNE, f"{SCENARIOS} long_decode 600 && echo ms per token: 2.79")
    assert output.startswith("same") and "Wrote sidestream.ini" in output
    assert shell.report()["processes"][0]["policy"] == str(shell.folder / "sidestream.ini")
