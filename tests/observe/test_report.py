"""sidestream report, and the records that it reads."""

import json
import os
import random
import re
import signal
import struct
from collections import Counter
from datetime import UTC, datetime
from html.parser import HTMLParser

import pytest
from harness import FORCE, SCENARIOS, SIM

HOSTILE = b"<img src=x onerror=alert(1)>\"&'\\\x1b[31m\xff\xc2\x9b\xc3\xa9"
SHOWN = "<img src=x onerror=alert(1)>\"&'\\?[31m???é"
FIRST_ROWS_COUNTS = 5080 + 144  # see cli/report/record_layout.c


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.elements, self.text = [], ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data

    def classes(self, tag):
        return Counter(found.get("class") for name, found in self.elements if name == tag)


def pids(report):
    return {process["pid"] for process in report["processes"]}


def assert_rows_match_counters(report):
    outcomes = sum((Counter(shape["outcomes"]) for shape in report["shapes"]), Counter())
    totals = report["processes"][0]["stats"]
    assert outcomes == +Counter(totals["inline"] | {"rerouted": totals["gemms_rerouted"]})
    assert outcomes.total() == totals["gemms_seen"] > 0


@pytest.mark.parametrize("policy", ["", FORCE])
@pytest.mark.parametrize(
    "scenario",
    [
        "layers-eager",
        "layers-graph",
        "entry_points-eager",
        "bad_arguments",
        "threads",
        "graph_captured_in_parts",
        "graph_node_edit",
        "graph_with_allocation",
    ],
)
def test_the_rows_hold_every_gemm_that_the_counters_do(shell, scenario, policy):
    """Only the rows count plain replays, and these programs make at most one for each capture."""
    shell.shimmed(SCENARIOS, scenario, "100", env=shell.policy(policy))
    assert_rows_match_counters(shell.report())


def test_a_report_names_the_setting_the_shapes_and_their_rules(shell):
    env = shell.policy("[rule experts]\nmode = graph\naction = reroute\n")
    shell.shimmed(shell.decoder, "--model", "experts", env=env)
    report = shell.report()
    (process,) = report["processes"]
    assert (process["program"], process["gpu"]) == ("decoder", "Simulated H100")
    assert process["command"].endswith("decoder --model experts")
    assert (process["policy"], report["simulated"]) == (str(env["SIDESTREAM_POLICY"]), True)
    assert re.fullmatch(
        r"13\.\d+ 13\.\d+\.\d+", "{driver_version} {cublas_version}".format(**process)
    )
    for shape in report["shapes"]:
        gemm = shape["gemm"]
        assert gemm["rule"] == ("experts" if gemm["mode"] == "graph" else None)
        assert shape["bytes"] == shape["count"] * gemm["m"] * gemm["k"] * 2
    steps = report["kinds"][0]["layer"]["steps"]
    assert len({step.get("lane") for step in steps} - {None}) == report["totals"]["lanes_used"] > 1


def test_the_guards_times_are_shown_and_marked_as_simulated(shell):
    shell.shimmed(SCENARIOS, "long_decode", "320")
    (guard,) = shell.report()["kinds"][0]["guards"]
    assert guard["simulated"] and guard["arms"] and guard["trials"] > 0
    for words in ([], ["--html", "-"]):
        shown = shell.run(shell.command, "report", *words).out
        marks = re.findall(r"\d (?:us|% less)\b( \(simulated\))?", shown)
        assert len(marks) >= 2 and all(marks)


def test_times_from_elsewhere_are_not_marked(shell):
    shell.record("llama:2")
    shown = shell.run(shell.command, "report").out
    assert "100.0 us  " in shown and "10.0% less, kept" in shown and "simulat" not in shown


def opening_of(shell, *words):
    """The three lines, which every format must have alike."""
    summary = shell.report(*words)["summary"]
    lines = [summary[key] for key in ("each_step", "gain", "next")]
    shown = shell.run(shell.command, "report", *words).out.splitlines()[1:4]
    assert [line.split(":", 1)[1].strip() for line in shown] == lines
    page = Page(shell.run(shell.command, "report", "--html", "-", *words).out)
    assert page.text.index(lines[2]) < page.text.index("The job")
    assert not re.search("twin|gap|GEMM|lane|guard", " ".join(lines))
    return lines


def test_the_opening_gives_the_winners_gain_and_leaves_out_what_lost(shell):
    shell.record("llama:2", "llama:3")
    did, gain, advice = opening_of(shell)
    assert did == "The shim loaded weights early."
    assert gain.startswith("10.0% less GPU time for a step: 90.0 us in place of 100.0 us. 2 of 2")
    assert "sidestream diff" in advice


@pytest.mark.parametrize(
    ("program", "policy", "did", "advice"),
    [
        ("layers-graph", FORCE, "ran 6 of 8 matrix products side by side, and loaded", "on a GPU"),
        ("long_decode 700", "", "ran up to 3 of 3 matrix products side by side.", "on a GPU"),
        ("layers-eager", FORCE, "Over the whole run, the shim ran 16 of 16", "on a GPU"),
        ("layers-eager", "", "Nothing", "Capture the step"),
        ("graph_with_allocation", "", "Nothing", "Allocate before the capture"),
    ],
)
def test_the_opening_says_what_was_done_and_gives_no_simulated_gain(
    shell, program, policy, did, advice
):
    shell.shimmed(SCENARIOS, *program.split(), env=shell.policy(policy))
    lines = opening_of(shell)
    assert did in lines[0] and advice in lines[2]
    assert "simulator" in lines[1] and not re.search(r"\d", lines[1])


def test_the_opening_says_that_a_change_lost_or_that_the_shim_stopped(shell):
    shell.record("llama:2", "lose:2")
    did, gain, advice = opening_of(shell)
    assert "dropped them" in did and gain.startswith("None") and "sidestream tune" in advice
    shell.record("off")
    assert "sidestream doctor" in opening_of(shell)[2]


def test_a_report_shows_when_the_job_ran(shell):
    shell.record("rounds:1")
    began = datetime.fromtimestamp(shell.report()["processes"][0]["began_ns"] // 10**9, UTC)
    for words in ([], ["--html", "-"]):
        shown = shell.run(shell.command, "report", *words, env={"TZ": "UTC"}).out
        assert re.search(rf"at {began:%F %T} UTC( \(.* ago\))?, and has ended", shown)


def test_a_worker_keeps_the_title_that_it_took_after_its_first_use_of_cuda(shell):
    shell.record("title:1", "llama:2")
    assert shell.report()["processes"][0]["program"] == "VLLM::Worker_TP1"
    assert re.search(r"\d +TP1 .* ended ", shell.run(shell.command, "report").out)


@pytest.mark.parametrize(
    "words",
    [["doctor"], ["diff", "--pairs", "0"], ["tune", "--minimize", "no figure"]],
    ids=lambda w: w[0],
)
@pytest.mark.parametrize("env", [{}, {"SIDESTREAM_RECORDS": "kept"}], ids=["usual", "chosen"])
def test_a_report_shows_the_program_that_another_command_has_just_run(shell, words, env):
    shell.record("rounds:1", env=env)
    program = [SCENARIOS, "long_decode", "2"]
    with shell.start(SIM, shell.command, *words, "--", *program, env=env) as process:
        assert "cannot" not in process.communicate()[1]
    (process,) = shell.report(env=env)["processes"]
    assert process["program"] == "scenarios" and process["stats"]["gemms_seen"] > 0
    assert len(shell.report("--all", env=env)["processes"]) == 2


def test_a_process_is_read_while_it_runs_and_after_it_is_killed(shell):
    with shell.recording("rounds:2") as process:
        running = shell.report(str(process.pid))
        process.kill()
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        killed = shell.report(str(process.pid))
    assert [r["processes"][0]["running"] for r in (running, killed)] == [True, False]
    assert killed["shapes"] == running["shapes"] and killed["shapes"][0]["count"] == 4


def test_a_killed_program_keeps_its_shapes(shell):
    env = shell.policy(FORCE)
    shell.shimmed(SCENARIOS, "killed_after_work", env=env, status=128 + signal.SIGKILL)
    assert_rows_match_counters(shell.report())


def test_a_running_process_is_found_in_another_folder(shell):
    with shell.recording("rounds:1", env={"SIDESTREAM_RECORDS": "elsewhere"}) as process:
        assert pids(shell.report(str(process.pid))) == {process.pid}


def test_the_ranks_of_the_latest_job_are_merged_and_earlier_jobs_are_not(shell):
    earlier = shell.record("rounds:100")
    script = 'echo $$; for rank in 10 2; do RANK=$rank "$0" llama:4 rounds:1; done; true'
    launcher = shell.shimmed("sh", "-c", script, shell.recorder).out.strip()
    report = shell.report()
    assert [process["rank"] for process in report["processes"]] == ["2", "10"]
    assert report["totals"]["gemms_seen"] == 2 * (5 * (4 * 7 + 1) + 2)
    (kind,) = report["kinds"]
    assert (kind["processes"], kind["changed_runs"], len(kind["guards"])) == (2, 10, 2)
    assert [shape["count"] for shape in report["shapes"]] == [10, 80, 40, 80, 80, 4]
    assert shell.report(launcher, launcher) == report
    assert pids(shell.report("--all")) == pids(report) | {earlier.pid}


def test_a_chosen_folder_holds_only_its_own_processes(shell):
    shell.record("rounds:1")
    chosen = shell.record("rounds:2", env={"SIDESTREAM_RECORDS": "run-%r", "RANK": 3})
    (record,) = (shell.folder / "run-3").glob("*.record")
    assert pids(shell.report("run-3")) == pids(shell.report(record)) == {chosen.pid}
    assert pids(shell.report(env={"SIDESTREAM_RECORDS": "run-3"})) == {chosen.pid}
    assert chosen.pid not in pids(shell.report("--all"))


def test_a_folder_that_cannot_be_made_gives_one_warning(shell):
    done = shell.record("rounds:1", env={"SIDESTREAM_RECORDS": "no/such"})
    assert done.errors.count("cannot keep SIDESTREAM_RECORDS in no/such: No such file") == 1


def test_a_full_record_loses_no_count_and_leaves_room_for_graphs(shell):
    shell.record("prompts:5000", "llama:1")
    shapes = shell.report()["shapes"]
    (others,) = [shape for shape in shapes if shape["gemm"] is None]
    assert others["outcomes"].keys() == {"eager"}
    assert sum(shape["outcomes"].get("eager", 0) for shape in shapes) == 5000
    assert "more are left out" in shell.run(shell.command, "report").out


def test_threads_lose_no_count(shell):
    shell.record("threads:40", "threads:40")
    assert [shape["count"] for shape in shell.report()["shapes"]] == [16] * 40


def test_a_full_table_of_kinds_says_so(shell):
    shell.record("loops:200", "llama:2")
    assert len(shell.report()["kinds"]) == 128
    assert "more kinds than" in shell.run(shell.command, "report").out


def test_only_the_newest_records_of_dead_processes_are_kept(shell):
    shell.private.mkdir(mode=0o700)
    paths = [shell.private / f"{2**30 + i}.json" for i in range(140)]
    for age, path in enumerate(paths):
        path.touch()
        path.with_suffix(".record").touch()
        os.utime(path, (path.stat().st_mtime - 60 * age,) * 2)
    shell.record()
    for suffix in (".json", ".record"):
        assert [path.with_suffix(suffix).exists() for path in paths] == [True] * 128 + [False] * 12


def test_a_server_that_ran_for_days_keeps_its_record_through_a_restart(shell):
    server = shell.record("rounds:1")
    for path in shell.private.iterdir():
        os.utime(path, (0, 0))
    shell.record()
    shell.record()
    assert server.pid in pids(shell.report("--all"))


def test_the_picture_has_a_layers_lanes_prefetches_forks_and_joins(shell):
    shell.record("llama:16")
    assert shell.report()["kinds"][0]["layer"]["repeats"] == 16
    assert shell.run(shell.command, "report", "--html", "page.html").out == ""
    page = Page((shell.folder / "page.html").read_text())
    assert page.classes("g") == {"moved": 3, "gemm": 4, "prefetch": 3, "work": 5}
    assert (page.classes("path")["fork"], page.classes("path")["join"]) == (6, 3)
    assert not any(
        {"src", "href"} & found.keys() or tag == "script" for tag, found in page.elements
    )


def test_names_from_the_program_stay_text(shell):
    name = os.fsdecode(HOSTILE)
    shell.run(name, "off", "llama:2", executable=shell.recorder, env={"RANK": name[:23]})
    (process,) = shell.report()["processes"]
    assert process["program"] == SHOWN and process["disabled"].endswith(SHOWN)
    assert SHOWN in shell.run(shell.command, "report").out
    page = Page(shell.run(shell.command, "report", "--html", "-").out)
    assert page.text.count(SHOWN) == 4 and not page.classes("img")


def test_every_reason_has_a_meaning(shell):
    shell.record()
    (path,) = shell.private.glob("*.json")
    stats = json.loads(path.read_text())
    groups = {group: dict.fromkeys(stats[group], 1) for group in ("inline", "graphs_left_plain")}
    path.unlink()
    path.write_text(json.dumps(stats | groups))
    path = path.with_suffix(".record")
    content = bytearray(path.read_bytes())
    columns = 1 + len(groups["inline"])
    struct.pack_into(f"{columns}q", content, FIRST_ROWS_COUNTS, *[1] * columns)
    rewrite(path, content)
    report = shell.report()
    for group, reasons in groups.items():
        assert {reason["reason"] for reason in report[group]} == set(reasons), "see reasons.c"


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ([], "there is no record in"),
        (["."], "there is no record in ."),
        ([str(2**30)], "there is no record of process"),
        (["missing"], "cannot read missing: No such file"),
        ([__file__], "is not a record"),
        (["--all", "1"], "--all takes no"),
        (["--prometheus", "--json"], "--prometheus excludes"),
        (["--output", "x.prom"], "--output needs --prometheus"),
        (["--top", "0"], "--top"),
        (["--json", "--html", "-"], "share standard output"),
    ],
)
def test_a_refusal_names_its_cause(shell, words, cause):
    done = shell.run(shell.command, "report", *words, status=2)
    assert cause in done.errors and done.out == ""


@pytest.mark.parametrize("path", ["no/such/page.html", "/dev/full"])
def test_a_page_that_cannot_be_written_is_an_error(shell, path):
    shell.record("rounds:1")
    assert (
        f"cannot write {path}"
        in shell.run(shell.command, "report", "--html", path, status=2).errors
    )


def rewrite(path, content):
    path.unlink()
    path.write_bytes(content)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda b: b[:5000], "cut short"),
        (lambda b: b[:18], "cut short"),
        (lambda b: b[:16] + b"\x03" + b[17:], "version 3, from a later release"),
        (lambda b: b[:16] + b"\x63" + b[17:20] + bytes(40), "version 99, from a later release"),
        (lambda b: b[:16] + bytes(8) + b[24:], "is damaged"),
        (lambda b: b[:20] + b"\xff" + b[21:], "is damaged"),
    ],
)
def test_a_bad_record_is_named_and_the_others_are_shown(shell, damage, cause):
    good, bad = shell.record("rounds:1"), shell.record("rounds:1")
    path = shell.private / f"{bad.pid}.record"
    rewrite(path, damage(path.read_bytes()))
    done = shell.run(shell.command, "report", "--json")
    assert cause in done.errors and pids(json.loads(done.out)) == {good.pid}
    (shell.private / f"{good.pid}.record").unlink()
    (message,) = shell.run(shell.command, "report", status=2).errors.splitlines()
    assert cause in message


def test_any_bytes_in_a_record_give_a_well_formed_report(shell):
    shell.record("llama:4", "loops:2")
    (path,) = shell.private.glob("*.record")
    original = path.read_bytes()
    dice = random.Random(1)
    places = [i for i, byte in enumerate(original) if byte and i >= 24]
    for round_ in range(30):
        content = bytearray(original[:24] + dice.randbytes(len(original) - 24))
        if round_ >= 2:
            content = bytearray(original)
            for place in dice.choices(places, k=200):
                content[place + dice.randrange(8)] = dice.randrange(256)
        rewrite(path, content)
        assert len(shell.report()["processes"]) == 1
        assert "\x1b" not in shell.run(shell.command, "report").out
        assert shell.run(shell.command, "report", "--html", "-").out.endswith("</html>\n")


def test_a_process_that_never_uses_cuda_leaves_no_file(shell):
    env = {"SIDESTREAM_RECORDS": "records", "SIDESTREAM_TRACE": "trace.json"}
    shell.run(SIM, shell.command, "run", "--", "true", env=env)
    assert list(shell.folder.iterdir()) == []


def test_a_learned_loop_has_its_layer_and_the_guards_times(shell):
    shell.shimmed(
        shell.decoder,
        "--model",
        "layers",
        "--mode",
        "eager",
        "--steps",
        "100",
        env=shell.policy("[rule]\nmode = eager\n"),
    )
    (kind,) = shell.report()["kinds"]
    assert kind["type"] == "loop" and kind["guards"][0]["arms"] and kind["layer"]["repeats"] == 3
