"""The programs that the demo and the GPU check run, and the ways in which they run them."""

from __future__ import annotations

import os
import sys
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("SIDESTREAM_BUILD_DIR") or ROOT / "build").resolve()
SIDESTREAM = str(BUILD / "sidestream")
DECODER = str(BUILD / "examples/decoder")
SCENARIOS = str(BUILD / "tests/scenarios")
INTERPRETER = str(BUILD / "tests/hunter/interpreter")

MODES = ("graph", "eager")
GEMM_KINDS = ("gemmex", "sgemm", "hgemm", "lt")
MODELS = ("llama", "qwen2", "bert", "gpt2")


@dataclass(frozen=True)
class Program:
    name: str
    command: tuple[str, ...]
    limit_seconds: float  # a run that takes longer counts as hung
    captures: bool = False


@dataclass(frozen=True)
class Variant:
    name: str
    policy: Path | None  # None is the plain run
    forces_reroute: bool = False
    forces_prefetch: bool = False


PLAIN = Variant("plain", None)
# An empty policy is the same as none, and keeps the user's own out of the measurement.
NO_POLICY = Variant("no policy", Path(os.devnull))
BRANCHES_ONLY = Variant("branches only", ROOT / "examples/branches-only.ini", forces_reroute=True)
PREFETCH_ONLY = Variant("prefetch only", ROOT / "examples/prefetch-only.ini", forces_prefetch=True)
FORCED = Variant("both forced", ROOT / "examples/force.ini", True, True)


def decoder(mode: str, gemm: str, *, simulated: bool) -> Program:
    command = [DECODER, "--mode", mode, "--gemm", gemm]
    command += (
        ["--size", "small", "--steps", "3"] if simulated else ["--size", "large", "--steps", "20"]
    )
    return Program(f"example {mode} {gemm}", tuple(command), 20, captures=mode != "eager")


def transformers(mode: str) -> Program:
    """All the models share a process, because importing PyTorch takes seconds."""
    command = [sys.executable, str(ROOT / "tests/workloads/transformers_model.py")]
    command += ["--model", *MODELS, "--mode", mode]
    return Program(f"pytorch {mode}", tuple(command), 90, captures=mode != "eager")


def pytorch_steps(name: str, *words: str) -> Program:
    command = (sys.executable, str(ROOT / f"tests/workloads/{name}.py"), *words)
    return Program(f"pytorch {name.replace('_', ' ')}", command, 90, captures=True)


def scenario(name: str) -> Program:
    return Program(f"scenario {name}", (SCENARIOS, name), 30)
