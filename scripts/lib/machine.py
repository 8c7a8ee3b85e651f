"""Finds out whether there is a GPU, and which versions a measurement holds for."""

from __future__ import annotations

import os
import platform
from importlib import metadata

from programs import DECODER, ROOT, Program
from runner import Runner

PACKAGES = ("torch", "transformers", "nvidia-cublas", "nvidia-cuda-runtime")


class NoDevice(Exception):
    """CUDA cannot be used; the message says why."""


def describe_device(runner: Runner) -> dict[str, str]:
    if not runner.simulated and os.environ.get("SIDESTREAM_SIM"):
        raise NoDevice("this is running under scripts/sim")
    run = runner.run(Program("device", (DECODER, "--device"), 30))
    if run.failure:
        raise NoDevice(run.failure.rpartition("no usable GPU: ")[2])
    return dict(line.split(": ", 1) for line in run.stdout.splitlines() if ": " in line)


def package_version(name: str) -> str | None:
    try:
        return metadata.version(name)
    except metadata.PackageNotFoundError:
        return None


def describe_software(runner: Runner) -> dict[str, str]:
    """Leaves out what cannot be found."""
    versions = {name: package_version(name) for name in PACKAGES}
    versions["python"] = platform.python_version()
    versions["kernel"] = platform.release()
    prefixes = ("SIDESTREAM_POOL_", "SIDESTREAM_PREFETCH_", "CUDA_DEVICE_MAX_CONNECTIONS")
    versions |= {name: value for name, value in os.environ.items() if name.startswith(prefixes)}
    queries = {
        "driver": ["nvidia-smi", "--query-gpu=driver_version", "--format=csv,noheader", "--id=0"],
        "commit": ["git", "-C", str(ROOT), "describe", "--always", "--dirty"],
    }
    for name, command in queries.items():
        run = runner.execute(command, 10)
        versions[name] = None if run.failure else run.stdout.strip()
    return {name: version for name, version in versions.items() if version}
