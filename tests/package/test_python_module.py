"""`python -m sidestream` against the command itself, wherever pip has put the wheel."""

import os
import signal
import subprocess
import sys

import pytest
from harness import BUILD, FORCE, ROOT, assert_same, run
from installs import succeed
from packages import build_packages

DECODER = [BUILD / "examples/decoder", "--steps", "1"]
BASE_PYTHON = os.path.realpath(sys.executable)


def pip_install(python, *options, variables=None):
    env = {k: v for k, v in os.environ.items() if k != "PYTHONPATH"} | (variables or {})
    env["PIP_BREAK_SYSTEM_PACKAGES"] = "1"  # Debian asks for it even with a user's own folder
    pip = [sys.executable, "-m", "pip", "--python", python]
    succeed(*pip, "install", "--no-index", *options, build_packages()[".whl"], env=env)


def in_a_venv(folder):
    succeed(sys.executable, "-m", "venv", "--without-pip", folder)
    pip_install(folder / "bin/python")
    return folder / "bin/python", {}


def for_the_user(folder):
    variables = {"PYTHONUSERBASE": str(folder)}
    pip_install(BASE_PYTHON, "--user", variables=variables)
    return BASE_PYTHON, variables


def in_a_target(folder):
    pip_install(BASE_PYTHON, "--target", folder)
    return BASE_PYTHON, {"PYTHONPATH": str(folder)}


class Installed:
    def __init__(self, folder, install):
        python, self.variables = install(folder)
        self.folder = folder
        self.starts = [folder / "bin/sidestream"], [python, "-m", "sidestream"]

    def alike(self, *words):
        """What both gave, with no locale and no sidestream on the PATH."""
        env = {"PATH": os.defpath} | self.variables
        command, module = (
            subprocess.run([*start, *words], env=env, cwd="/", input=b"in", capture_output=True)
            for start in self.starts
        )
        assert (module.returncode, module.stderr) == (command.returncode, command.stderr)
        assert module.stdout == command.stdout
        return module


@pytest.fixture(scope="module", params=[in_a_venv, for_the_user, in_a_target])
def installed(request, tmp_path_factory):
    return Installed(tmp_path_factory.mktemp("installed"), request.param)


def test_both_do_the_main_job(installed):
    plain = run(DECODER)
    for start in installed.starts:
        shimmed = run([*start, "run", "--", *DECODER], policy=FORCE, env=installed.variables)
        assert_same(shimmed, plain)
        assert shimmed.stats["gemms_rerouted"] > 0


def test_the_exit_status_and_the_output_are_the_commands(installed):
    for words, status in [
        (["help", "diff"], 0),
        ([], 2),
        (["run", "--", "missing"], 127),
        (["run", "sh", "-c", "cat; exit 7"], 7),
        (["run", "sh", "-c", "kill -INT $$"], -signal.SIGINT),
        (["diff", "sh", "-c", "echo $SIDESTREAM_DIFF_ROLE | grep shimmed"], 1),
    ]:
        assert installed.alike(*words).returncode == status


def test_the_program_sees_nothing_of_python(installed):
    assert b"SigIgn" in installed.alike("run", "grep", "^Sig[IB]", "/proc/self/status").stdout
    assert b"PATH=" in installed.alike("run", "env", "--unset=LD_PRELOAD").stdout
    assert installed.alike("run", "echo", b"\xff", "", "-m").stdout == b"\xff  -m\n"


def test_a_target_that_already_has_a_bin_folder(tmp_path):
    (tmp_path / "bin").mkdir()
    python, variables = in_a_target(tmp_path)
    library = succeed(python, "-m", "sidestream", "--lib-path", env=variables).strip()
    assert os.path.isfile(library) and library.startswith(str(tmp_path))


def test_the_sources_alone_say_what_is_missing():
    done = run([sys.executable, "-m", "sidestream"], env={"PYTHONPATH": ROOT / "python"}, sim=False)
    assert done.status == 2 and "cannot start the command that pip installs" in done.stderr
