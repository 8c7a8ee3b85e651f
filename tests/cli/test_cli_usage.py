"""The command line itself."""

import re

import pytest


def test_version(sidestream):
    assert re.fullmatch(r"sidestream \d+\.\d+\.\d+\n", sidestream("--version").stdout)


@pytest.mark.parametrize("command", ["run", "diff", "check", "off", "on", "help", "completion"])
def test_each_command_has_help(sidestream, command):
    assert f"\n  {command} " in sidestream("--help").stdout
    result = sidestream(command, "--help")
    assert result.returncode == 0
    assert result.stdout.startswith(f"usage: sidestream {command} ")
    helped = sidestream("help", command)
    assert (helped.returncode, helped.stdout) == (0, result.stdout)


def test_help_alone_lists_the_commands(sidestream):
    result = sidestream("help")
    assert (result.returncode, result.stdout) == (0, sidestream("--help").stdout)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("", "usage:"),
        ("rnu", "unknown command 'rnu'"),
        ("help rnu", "unknown command 'rnu'"),
        ("help run diff", "unexpected argument diff"),
        ("completion", "no shell"),
        ("completion csh", "no completion for csh"),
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
