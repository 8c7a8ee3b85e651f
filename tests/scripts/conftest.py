"""Runs the scripts as on a machine with no GPU, and lets tests import their modules."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
sys.path.append(str(ROOT / "scripts/lib"))


@pytest.fixture
def script():
    def run(name, *arguments, **settings):
        return subprocess.run(
            [ROOT / "scripts" / name, *arguments],
            env=os.environ | {"CUDA_VISIBLE_DEVICES": ""} | settings,
            capture_output=True,
            text=True,
            timeout=2400,
        )

    return run


@pytest.fixture(scope="session")
def flip_a_bit(tmp_path_factory):
    library = tmp_path_factory.mktemp("plant") / "libflip.so"
    source = Path(__file__).with_name("flip_a_bit.c")
    subprocess.run(
        ["cc", "-D_GNU_SOURCE", "-shared", "-fPIC", source, "-o", library, "-ldl"], check=True
    )
    return str(library)
