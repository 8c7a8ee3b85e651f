"""The reference page and the shipped policies, held to what `sidestream check` says."""

import json
import subprocess

import pytest
from harness import BUILD, ROOT, SHIM, assert_same, run

SHIPPED = sorted([*ROOT.glob("policies/*.ini"), *ROOT.glob("examples/*.ini")])


def check(*arguments):
    command = [BUILD / "sidestream", "check", "--json", *arguments]
    return json.loads(subprocess.check_output(command))


def table(columns, keys):
    def cell(key, column):
        text = key[column.lower().replace("meaning", "help")]
        return f"`{text}`" if column in ("Key", "Default") else text

    rows = [columns, *([cell(key, column) for column in columns] for key in keys)]
    lines = [f"| {' | '.join(row)} |\n" for row in rows]
    return lines[0] + "|---" * len(columns) + "|\n" + "".join(lines[1:])


def test_the_reference_page_has_the_table_of_options():
    page = (ROOT / "docs/policy.md").read_text()
    groups = {}
    for key in check("--keys")["keys"]:
        groups.setdefault((key["section"], key["is_test"]), []).append(key)
    assert len(groups) == 5
    for (_, is_test), keys in groups.items():
        expected = table(["Key", "Values", *([] if is_test else ["Default"]), "Meaning"], keys)
        if f"\n\n{expected}\n" not in page:
            pytest.fail(f"docs/policy.md should have this table:\n\n{expected}", pytrace=False)


@pytest.mark.parametrize("path", SHIPPED, ids=lambda path: path.name)
def test_a_shipped_policy_has_no_warning_and_changes_no_result(path):
    assert check(path)["warnings"] == []
    decoder = [BUILD / "examples/decoder", "--steps", "1"]
    shimmed = run(decoder, preload=[SHIM], policy=path.read_text())
    assert_same(shimmed, run(decoder))
    stats = shimmed.stats
    assert stats["gemms_seen"] > 0
    if path.name == "observe.ini":
        assert (stats["gemms_rerouted"], stats["prefetches"], stats["lanes_used"]) == (0, 0, 0)
    else:
        assert stats["gemms_rerouted"] + stats["prefetches"] > 0
