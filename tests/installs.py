"""Tools that only some tests need, which they install on first use."""

import shutil
import subprocess

import pytest
from harness import ROOT


def succeed(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def call_installer(*words):
    script = 'source scripts/lib/common.sh; source scripts/lib/install.sh; "$@"'
    succeed("bash", "-c", script, "tests", *words, cwd=ROOT)


def need_command(command, *packages):
    """From those packages of Debian's."""
    call_installer("need_command", command, *packages)


def need_conda(name, *packages):
    """The folder that holds those packages of conda-forge's."""
    prefix = (ROOT / ".deps" / name).resolve()
    if not prefix.exists() and not shutil.which("micromamba"):
        pytest.skip(f"{name} comes from conda-forge, and micromamba is missing")
    call_installer("need_conda", name, *packages)
    return prefix


def need_unpacked(package):
    """A folder with a package of Debian's in it. Unlike installing, this starts no service."""
    prefix = (ROOT / ".deps" / f"debian-{package}").resolve()
    succeed(ROOT / "scripts/lib/fetch-dependencies", "--only", package, prefix)
    return prefix
