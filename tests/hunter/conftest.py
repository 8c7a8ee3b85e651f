"""Runs scripts/hunt, and lets tests import its modules."""

import json
import os
import subprocess
import sys

import pytest
from harness import MUTANT, ROOT

sys.path += [str(ROOT / "tests/hunter"), str(ROOT / "scripts/lib")]


@pytest.fixture
def hunt(tmp_path):
    """Returns the finished process, with the summary as its `found`."""

    def run(*arguments, mutant=None, **settings):
        report = tmp_path / "report.json"
        report.unlink(missing_ok=True)
        command = [ROOT / "scripts/hunt", "--out", tmp_path, "--json", report, *arguments]
        if mutant:
            command += ["--shim", MUTANT]
            settings["MUTANT"] = mutant
        done = subprocess.run(
            [str(word) for word in command],
            env=os.environ | settings,
            capture_output=True,
            text=True,
            timeout=2400,
        )
        done.found = json.loads(report.read_text()) if report.exists() else None
        return done

    return run
