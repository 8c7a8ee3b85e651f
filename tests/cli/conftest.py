"""Installs the command beside an empty library, so that these tests need neither shim nor CUDA."""

import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("SIDESTREAM_BUILD_DIR", ROOT / "build")).resolve()


@dataclass
class Installation:
    executable: Path
    library: Path
    folder: Path
    temporary: Path
    environment: dict[str, str]

    def __call__(self, *arguments, env=None, **options):
        if "input" not in options:
            options.setdefault("stdin", subprocess.DEVNULL)
        return subprocess.run(
            [self.executable, *arguments],
            env=self.environment | (env or {}),
            cwd=self.folder,
            capture_output=True,
            text=True,
            timeout=60,
            **options,
        )

    def move_to(self, name):
        folder = self.executable.parent.rename(self.folder / name)
        self.executable = folder / self.executable.name
        self.library = folder / self.library.name


@pytest.fixture(scope="session")
def empty_library(tmp_path_factory):
    library = tmp_path_factory.mktemp("library") / "libempty.so"
    subprocess.run(["cc", "-shared", "-x", "c", "/dev/null", "-o", library], check=True)
    return library


@pytest.fixture
def sidestream(tmp_path, empty_library):
    for name in ("bin", "tmp"):
        (tmp_path / name).mkdir()
    return Installation(
        executable=Path(shutil.copy(BUILD / "sidestream", tmp_path / "bin")),
        library=Path(shutil.copy(empty_library, tmp_path / "bin/libsidestream.so")),
        folder=tmp_path,
        temporary=tmp_path / "tmp",
        environment={
            "PATH": os.environ["PATH"],
            "HOME": str(tmp_path),
            "TMPDIR": str(tmp_path / "tmp"),
        },
    )
