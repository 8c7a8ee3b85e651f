"""The hash kernel's source, and the simulator's model of it, against a hash taken byte by byte."""

import subprocess
from pathlib import Path

from harness import BUILD, ROOT, run

ALL_RIGHT = "right\n" * 40


def test_the_kernels_source_on_the_host(tmp_path):
    source = Path(__file__).with_name("kernel_on_host.cu")
    flags = ["-std=c++17", "-pthread", "-fsanitize=alignment", "-fsanitize-undefined-trap-on-error"]
    program = tmp_path / "kernel"
    subprocess.run(["c++", *flags, "-I", ROOT, "-x", "c++", source, "-o", program], check=True)
    assert subprocess.run([program], capture_output=True, text=True).stdout == ALL_RIGHT


def test_the_simulators_model():
    checked = run([BUILD / "tests/verify/hash_check", BUILD / "shim/digest.fatbin"])
    assert (checked.status, checked.stdout) == (0, ALL_RIGHT)
