"""The command line itself, and `sidestream check`."""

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


UNDERSTOOD = """\
version = 1

[pool]
lanes = 16
workspace_budget = 1536MiB
branch_max_bytes = auto

[prefetch]
max_bytes = 1000B
part = rows
blocks = 16
threads = 128
min_gap = 2
kernel_ns = 2000
kernels = auto
managed_bytes = 1GiB

[rule Decode]
m = 512..
n = 0..64
k = 8
dtype = f16, bf16
mode = graph
action = reroute
prefetch = off

[rule]
action = auto
prefetch = auto
"""

AS_TYPED = """\
[Prefetch]
max_bytes=1000
[RULE Decode]
  prefetch = No
  DTYPE = bfloat16 fp16
  n = ..64
  m = 512..
  k = 8..8
  mode = "graph"
  action = reroute # always
[rule]
[pool]
workspace_budget = 1.5 GB
"""


@pytest.mark.parametrize("text", [AS_TYPED, UNDERSTOOD], ids=["as typed", "its own output"])
def test_check_prints_the_policy_as_understood(sidestream, text):
    (sidestream.folder / "p.ini").write_text(text)
    result = sidestream("check", "p.ini")
    assert (result.returncode, result.stdout, result.stderr) == (0, UNDERSTOOD, "")


@pytest.mark.parametrize(
    "arguments",
    ["check p.ini", "run --policy p.ini -- touch ran", "diff --policy=p.ini -- touch ran"],
)
def test_a_bad_policy_is_refused_with_file_and_line(sidestream, arguments):
    (sidestream.folder / "p.ini").write_text("[pool]\nlanes = 17\n")
    result = sidestream(*arguments.split())
    assert (result.returncode, result.stdout) == (2, "")
    assert result.stderr == "p.ini:2: lanes = 17: expected a whole number from 1 to 16\n"
    assert not (sidestream.folder / "ran").exists()
