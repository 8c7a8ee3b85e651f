"""`sidestream run`."""

import os
import shutil

import pytest


def test_the_program_replaces_the_command(sidestream):
    script = 'echo "$PPID $*"; cat; exit 7'
    result = sidestream("run", "sh", "-c", script, "sh", "--help", "a b", input="in")
    assert (result.returncode, result.stdout) == (7, f"{os.getpid()} --help a b\nin")


def test_the_shim_goes_first_and_once(sidestream, empty_library):
    other_copy = shutil.copy(sidestream.library, sidestream.folder)
    result = sidestream(
        "run", "--", "printenv", "LD_PRELOAD", env={"LD_PRELOAD": f"{empty_library} {other_copy}"}
    )
    assert result.stdout == f"{sidestream.library}:{empty_library}\n"


def test_the_library_is_found_through_a_link_and_in_lib(sidestream):
    (sidestream.folder / "lib").mkdir()
    library = sidestream.library.rename(sidestream.folder / "lib/libsidestream.so")
    link = sidestream.temporary / "link"
    link.symlink_to(sidestream.executable)
    sidestream.executable = link
    assert str(library) in sidestream("run", "cat", "/proc/self/maps").stdout


def test_a_missing_library_is_named(sidestream):
    sidestream.library.unlink()
    result = sidestream("run", "true")
    assert result.returncode == 2
    assert "cannot find libsidestream.so" in result.stderr


@pytest.mark.parametrize("name", ["with space", "with:colon", "$LIB"])
def test_a_path_that_ld_preload_cannot_hold(sidestream, name):
    sidestream.move_to(name)
    for _ in range(2):
        result = sidestream("run", "sh", "-c", "cd /; cat /proc/self/maps; true")
        assert result.stderr == ""
        assert str(sidestream.library) in result.stdout


def test_a_link_folder_that_others_can_write_is_refused(sidestream):
    sidestream.move_to("with space")
    folder = sidestream.temporary / f"sidestream-links-{os.geteuid()}"
    folder.mkdir()
    folder.chmod(0o777)
    result = sidestream("run", "true")
    assert result.returncode == 2
    assert "not a private folder" in result.stderr


def test_the_policy_path_becomes_absolute(sidestream):
    policy = sidestream.folder / "p.ini"
    policy.touch()
    show = ["printenv", "SIDESTREAM_POLICY"]
    by_option = sidestream("run", "--policy", "p.ini", *show, env={"SIDESTREAM_POLICY": "other"})
    by_variable = sidestream("run", *show, env={"SIDESTREAM_POLICY": "p.ini"})
    assert by_option.stdout == by_variable.stdout == f"{policy}\n"


def test_a_bad_policy_in_the_default_place_is_refused(sidestream):
    policy = sidestream.folder / ".config/sidestream/policy.ini"
    policy.parent.mkdir(parents=True)
    policy.write_text("[poll]\n")
    result = sidestream("run", "true")
    assert result.returncode == 2
    assert result.stderr.startswith(f"{policy}:1: unknown section")


@pytest.mark.parametrize(("program", "status"), [("./missing", 127), ("./data", 126)])
def test_a_program_that_cannot_start(sidestream, program, status):
    (sidestream.folder / "data").touch()
    result = sidestream("run", "--", program)
    assert result.returncode == status
    assert f"cannot run {program}: " in result.stderr


@pytest.mark.parametrize("name", ["bin2", "with space"])
def test_lib_path_can_be_preloaded(sidestream, name):
    sidestream.move_to(name)
    (path,) = sidestream("--lib-path").stdout.splitlines()
    assert " " not in path
    assert sidestream.library.samefile(path)
