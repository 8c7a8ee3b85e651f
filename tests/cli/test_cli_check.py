"""`sidestream check`, and how the other commands refuse a bad policy."""

import json

import pytest

UNDERSTOOD = """\
version = 1

[pool]
lanes = 16
workspace_budget = 1536MiB
branch_max_bytes = auto

[prefetch]
max_bytes = 1000B
part = auto
short_gap = auto
long_gap = auto
attention_gap = auto
collective_gap = auto
pace = auto
hint = auto
blocks = auto
threads = 32
min_gap = 1
kernel_ns = 2000
kernels = auto
managed_bytes = 1GiB

[graph]
kernels = auto
rename = auto
branches = auto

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


def test_a_bad_variable_is_refused_before_the_program_starts(sidestream):
    result = sidestream("run", "--", "touch", "ran", env={"SIDESTREAM_PREFETCH_BLOKS": "4"})
    assert result.returncode == 2
    assert result.stderr.endswith("did you mean 'SIDESTREAM_PREFETCH_BLOCKS'?\n")
    assert not (sidestream.folder / "ran").exists()


def test_a_rule_that_can_never_match_is_a_warning(sidestream):
    (sidestream.folder / "p.ini").write_text("[rule a]\nn = ..64\n[rule b]\nn = 8\n")
    result = sidestream("check", "p.ini")
    assert result.returncode == 0
    assert result.stderr == (
        "p.ini:3: warning: [rule b] can never match: "
        "[rule a], on line 1, takes all its GEMMs first\n"
    )


def test_json_has_typed_values_and_the_warnings(sidestream):
    text = AS_TYPED.encode() + b"[rule caf\xe9]\ndevice = 1..2\nweight_bytes = 1K..\nlane = Q\n"
    (sidestream.folder / "p.ini").write_bytes(text)
    result = sidestream("check", "--json", "p.ini")
    assert (result.returncode, result.stderr) == (0, "")
    policy = json.loads(result.stdout)
    assert (policy["file"], policy["valid"], policy["version"]) == ("p.ini", True, 1)
    assert policy["pool"] == {"lanes": 16, "workspace_budget": 3 << 29, "branch_max_bytes": "auto"}
    first, _, last = policy["rules"]
    assert (first["line"], first["dtype"], first["action"]) == (3, ["f16", "bf16"], "reroute")
    assert (last["name"], last["device"], last["lane"]) == ("caf\ufffd", [1, 2], "q")
    assert last["weight_bytes"] == {"min": 1024, "max": None}
    assert [warning["line"] for warning in policy["warnings"]] == [last["line"]]


def test_json_has_the_mistake(sidestream):
    (sidestream.folder / "p.ini").write_text("[rule]\nacton = inline\n")
    result = sidestream("check", "--json", "p.ini")
    error = {"line": 2, "message": "unknown key 'acton'; did you mean 'action'?"}
    assert result.returncode == 2
    assert json.loads(result.stdout) == {"file": "p.ini", "valid": False, "error": error}


def test_the_listing_has_every_key(sidestream):
    listing = sidestream("check", "--keys").stdout
    keys = json.loads(sidestream("check", "--keys", "--json").stdout)["keys"]
    assert len(keys) > 20
    for key in keys:
        assert f"  {key['key']}: {key['values']}" in listing and key["help"] in listing
    assert "SIDESTREAM_POOL_LANES" in listing
    assert sidestream("check", "--keys", "p.ini").returncode == 2
