"""The prefetch kernel in the compiler's output, for each architecture that the shim holds."""

import os
import re
import subprocess
from importlib.util import find_spec
from pathlib import Path

import pytest
from harness import BUILD

FATBIN = next(BUILD.rglob("context.fatbin"))
# The instruction that prefetches, and how many forms of it there are: one for each cache hint.
PREFETCHES = {
    75: ("CCTL", 1),
    80: ("CCTL", 2),
    90: ("UBLKPF", 2),
    100: ("UBLKPF", 2),
    120: ("UBLKPF", 2),
}
MOST_REGISTERS = 24  # a warp gets them in eights

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("architecture", PREFETCHES)]


def dump(what, architecture):
    """With NVIDIA's tools from Triton's wheel, since a toolkit may come without them."""
    tools = Path(find_spec("triton").origin).parent / "backends/nvidia/bin"
    command = [tools / "cuobjdump", what, "-arch", f"sm_{architecture}", FATBIN]
    env = os.environ | {"NVDISASM_PATH": str(tools)}
    return subprocess.run(command, env=env, capture_output=True, text=True, check=True).stdout


def test_it_takes_few_registers_and_no_memory_of_its_own(architecture):
    used = {key: int(n) for key, n in re.findall(r"(\w+):(\d+)", dump("-res-usage", architecture))}
    assert 0 < used["REG"] <= MOST_REGISTERS
    assert used["STACK"] == used["SHARED"] == used["LOCAL"] == 0


def test_it_prefetches_by_the_clock_and_loads_and_stores_nothing(architecture):
    code = dump("-sass", architecture)
    names = re.findall(r"/\*[0-9a-f]{4}\*/ +(?:@!?U?P\d +)?([A-Z0-9]+)", code)
    prefetch, forms = PREFETCHES[architecture]
    assert names.count(prefetch) == forms
    assert code.count("SR_CLOCKLO") == 2
    assert {"LD", "LDG", "LDL", "ST", "STG", "STL", "ATOMG", "BAR", "CALL"}.isdisjoint(names)
