"""Files that users may have stored open whole.

Each folder holds what a release wrote, and is never made again. In v1/:

records/       the decoder under policy.ini, and with no policy; both eager and in graphs
report.json    `report --json` of those
check.json     `check --json policy.ini`
trace-*.json   the decoder's layers: forced, and through a trial
"""

import gzip
import html
import json
import re
import shutil
from pathlib import Path

import pytest
from harness import FORCE, SIM

RELEASES = sorted(Path(__file__).parent.glob("v*"))
# Explanations that a report now words differently.
REWORDED = {
    "the guard has not shown that rerouting pays in its loop": (
        "the guard has not shown that rerouting pays in its graph or loop"
    ),
}
TRACED = {
    "forced": (FORCE, ["--steps", "4"]),
    "trial": ("", ["--mode", "graph", "--steps", "600"]),
}
PLANT_RECORDS = [
    "sh",
    "-c",
    'mkdir -p "${SIDESTREAM_RECORDS:=.}"; cp records/* "$SIDESTREAM_RECORDS"',
]


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def stored(request, shell):
    """Unpacks a release's files into the shell's folder, and gives a reader of the JSON ones."""
    shutil.copytree(request.param, shell.folder, dirs_exist_ok=True)
    for path in list(shell.folder.rglob("*.gz")):
        path.with_suffix("").write_bytes(gzip.decompress(path.read_bytes()))
        path.unlink()
    return lambda name: json.loads((shell.folder / name).read_text())


def assert_holds(today, released, place=""):
    """Objects may have gained keys, and nothing else may differ."""
    assert type(today) is type(released), place
    if isinstance(released, dict):
        assert not released.keys() - today.keys(), place
        for key, value in released.items():
            assert_holds(today[key], value, f"{place}/{key}")
    elif isinstance(released, list):
        assert len(today) == len(released), place
        for index, value in enumerate(released):
            assert_holds(today[index], value, f"{place}/{index}")
    else:
        assert today == REWORDED.get(released, released), place


def test_the_report_has_every_key_and_value_that_the_release_gave(shell, stored):
    assert_holds(shell.report("records"), stored("report.json"))


def test_each_record_opens_alone(shell, stored):
    for process in stored("report.json")["processes"]:
        report = shell.report("records/{host}-{pid}.record".format(**process))
        assert_holds(report["processes"], [process])


@pytest.mark.parametrize("words", [["--top", "999"], ["--html", "-"]], ids=["text", "html"])
def test_a_page_shows_all_of_the_report(shell, stored, words):
    done = shell.run(shell.command, "report", *words, "records")
    page = " ".join(html.unescape(re.sub("<[^>]*>", " ", done.out)).split())
    report = stored("report.json")
    shown = [
        " {gemms_seen:,} {gemms_rerouted:,} {lanes_used} {joins:,} ".format(**report["totals"])
    ]
    for process in report["processes"]:
        counts = "{gemms_seen:,} {gemms_rerouted:,} {prefetches:,}".format(**process["stats"])
        shown.append("{pid} {rank} {host} unknown {} {command}".format(counts, **process))
    for shape in report["shapes"]:
        gemm = shape["gemm"]
        names = "{dtype} {transposes} {entry} {mode}".format(**gemm)
        shown += ["{m}x{n}x{k}".format(**gemm), f"{names} {gemm['rule'] or '-'} {shape['count']:,}"]
        shown.append(", ".join(f"{name} {count:,}" for name, count in shape["outcomes"].items()))
    for number, kind in enumerate(report["kinds"], 1):
        shown.append("{type} {} {size} {processes} {changed_runs}".format(number, **kind))
        for guard in kind["guards"]:
            times = "{arm} {baseline_microseconds:.1f} us (simulated) {microseconds:.1f} us"
            shown += [times.format(**variant) for variant in guard["arms"]]
    shown += [" {reason} {count:,} ".format(**reason) for reason in report["inline"]]
    assert ([text for text in shown if text not in page], done.errors) == ([], "")


def test_doctor_reads_the_records_and_the_policy(shell, stored):
    words = ["doctor", "--json", "--policy", "policy.ini", "--", *PLANT_RECORDS]
    diagnosis = json.loads(shell.run(SIM, shell.command, *words).out)
    assert_holds(diagnosis["report"], stored("report.json"))
    policy = stored("check.json")
    assert {
        (value["section"], value["key"])
        for value in diagnosis["settings"]["values"]
        if "policy.ini:" in value["origin"]
    } == {(section, key) for section in ("pool", "prefetch") for key in policy[section]}


def test_diff_reads_the_records(shell, stored):
    done = shell.run(
        shell.command, "diff", "--json", "--hashes", "0", "--pairs", "0", *PLANT_RECORDS
    )
    assert_holds(json.loads(done.out)["shim"], stored("report.json")["totals"])


def test_check_understands_the_policy_as_the_release_did(shell, stored):
    done = shell.run(shell.command, "check", "--json", "policy.ini")
    assert_holds(json.loads(done.out), stored("check.json"))


def keys_in(statistics):
    groups = {"": statistics} | {k: v for k, v in statistics.items() if isinstance(v, dict)}
    return {(name, key) for name, group in groups.items() for key in group}


def test_the_shim_follows_the_policy_and_writes_every_counter(shell, stored):
    released = stored("report.json")
    (process,) = [process for process in released["processes"] if process["policy"]]
    (shell.folder / process["program"]).symlink_to(shell.decoder)
    shell.shimmed(f"./{process['program']}", env={"SIDESTREAM_POLICY": "policy.ini"})
    report = shell.report()
    ruled = [
        {json.dumps(shape["gemm"]) for shape in each["shapes"] if shape["gemm"]["rule"]}
        for each in (report, released)
    ]
    assert ruled[0] == ruled[1] != set()
    assert keys_in(report["processes"][0]["stats"]) >= keys_in(process["stats"])


def forms_in(events):
    """What a reader of traces goes by: each kind of event and track, with each of its fields."""
    forms = set()
    for event in events:
        name = event["args"]["name"] if event["name"] == "thread_name" else event["name"]
        kind = (event["ph"], event.get("cat"), re.sub(r"0x\w+|[\d.]+( \w*B)?", "N", name))
        fields = [*event.items(), *event.get("args", {}).items()]
        forms |= {(*kind, key, type(value)) for key, value in fields}
    return forms


@pytest.mark.parametrize("name", TRACED)
def test_a_trace_has_every_field_that_the_releases_had(shell, stored, name):
    policy, words = TRACED[name]
    env = {"SIDESTREAM_TRACE": "today.json", "SIDESTREAM_POLICY": "today.ini"}
    (shell.folder / "today.ini").write_text(policy)
    shell.shimmed(shell.decoder, "--model", "layers", *words, env=env)
    today, released = stored("today.json"), stored(f"trace-{name}.json")
    assert not forms_in(released) - forms_in(today)
    version = "sidestream_trace_version"
    assert today[0]["args"][version] == released[0]["args"][version]
