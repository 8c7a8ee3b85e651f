"""The command line itself."""

import re

import pytest


def test_version(sidestream):
    assert re.fullmatch(r"sidestream \d+\.\d+\.\d+\n", sidestream("--version").stdout)


@pytest.mark.parametrize("command", ["run", "diff", "check", "off", "on"])
def test_each_command_has_help(sidestream, command):
    assert f"\n  {command} " in sidestream("--help").stdout
    result = sidestream(command, "--help")
    assert result.returncode == 0
    assert result.stdout.startswith(f"usage: sidestream {command} ")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("", "usage:"),
        ("rnu", "unknown command 'rnu'"),
        ("run", "no program"),
        ("diff --", "no program"),
        ("run --policy", "--policy needs a value"),
        ("run --policy= true", "--policy needs a value"),
        ("run --policy -- true", "--policy needs a value"),
        ("run --policy a --policy b true", "given twice"),
        ("diff --pol a true", "unknown option --pol"),
        ("check", "no file"),
        ("off", "no process"),
        ("check a b", "unexpected argument b"),
    ],
)
def test_bad_usage(sidestream, arguments, cause):
    result = sidestream(*arguments.split())
    assert (result.returncode, result.stdout) == (2, "")
    assert cause in result.stderr
