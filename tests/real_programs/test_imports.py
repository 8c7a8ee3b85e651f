"""A linked CUDA function that the shim does not know turns rerouting off. This covers the libraries
that a tiny model never loads."""

import re
import subprocess

import pytest
from generate import read_table
from harness import ROOT

# cuFile is a library of its own. NVIDIA's cuBLAS calls cuBLASLt only inside calls that are wrapped.
CUDA_NAME = re.compile(r" [Uw] ((?:__cuda|cuda|cublas|cu(?!File))[A-Z]\w+)")


@pytest.mark.parametrize(
    ("name", "at_least"), [("llama-cpp", 60), ("onnxruntime", 120), ("vllm", 400), ("sglang", 400)]
)
def test_every_cuda_function_that_it_links_is_classified(installed, name, at_least):
    libraries = [
        path
        for path in installed(name).rglob("*.so*")
        if re.search(r"\.so[.\d]*$", path.name) and not path.name.startswith("libcublas")
    ]
    listing = subprocess.run(
        ["nm", "-D", "--undefined-only", *libraries], capture_output=True, text=True
    )
    linked = set(CUDA_NAME.findall(listing.stdout))
    known = {entry.name for entry in read_table(ROOT / "shim/intercept/entry_points.txt")}
    assert len(linked) >= at_least
    assert linked - known == set()
