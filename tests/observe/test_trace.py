"""SIDESTREAM_TRACE, and the same under a profiler."""

import json
import os
import re
import resource
import signal
from collections import Counter, defaultdict
from decimal import Decimal

import pytest
from harness import BUILD, FORCE, SCENARIOS, run_both

TRACE = {"SIDESTREAM_TRACE": "trace.json"}
PROFILER = {"NVTX_INJECTION64_PATH": str(BUILD / "tests/observe/libnvtx_listener.so")}


class Timeline:
    """Holds a trace to what Perfetto asks: slices nest, and each end of an arrow is in a slice."""

    def __init__(self, path):
        events = json.loads(path.read_text(), parse_float=Decimal)
        self.head = events[0]["args"]
        self.title = self.head["name"]
        self.is_complete = events[-1]["name"] != "process_labels"
        self.tracks = {e["tid"]: e["args"]["name"] for e in events if e["name"] == "thread_name"}
        self.slices = [e for e in events if e["ph"] == "X"]
        self.by_track = defaultdict(list)
        for each in sorted(self.slices, key=lambda e: (e["ts"], -e["dur"])):
            each |= {"track": self.tracks[each["tid"]], "end": each["ts"] + each["dur"]}
            self.by_track[each["tid"]].append(each)
        for slices in self.by_track.values():
            around = []
            for each in slices:
                around = [other for other in around if other["end"] > each["ts"]]
                assert all(other["end"] >= each["end"] for other in around)
                around.append(each)
        starts = {e["id"]: e for e in events if e["ph"] == "s"}
        self.arrows = [self.arrow(starts.pop(e["id"]), e) for e in events if e["ph"] == "f"]
        assert not starts

    def slice_at(self, event):
        return [s for s in self.by_track[event["tid"]] if s["ts"] <= event["ts"] < s["end"]][-1]

    def arrow(self, start, end):
        assert start["ts"] <= end["ts"]
        return start["name"], self.slice_at(start), self.slice_at(end)

    def named(self, start, category="host"):
        return [s for s in self.slices if s["name"].startswith(start) and s["cat"] == category]

    def count_arrows(self):
        return Counter(name for name, _, _ in self.arrows)


def test_eager_gemms_have_a_lane_each_with_forks_and_joins(shell):
    shell.shimmed(SCENARIOS, "layers-eager", env=TRACE | shell.policy(FORCE))
    timeline, totals = Timeline(shell.folder / "trace.json"), shell.report()["totals"]
    lanes = Counter(gemm["track"] for gemm in timeline.named("GEMM"))
    assert (lanes.total(), len(lanes)) == (totals["gemms_rerouted"], totals["lanes_used"])
    to_gemms = [arrow for arrow in timeline.arrows if arrow[2]["name"].startswith("GEMM")]
    assert [name for name, _, _ in to_gemms].count("fork") == totals["gemms_rerouted"]
    assert timeline.count_arrows()["join"] == totals["joins"] > 0
    for name, start, end in timeline.arrows:
        ends = (start["track"].startswith("home"), end["track"].startswith("home"))
        assert ends == {"fork": (True, False), "join": (False, True), "wait": (False, False)}[name]
    assert "simulated" in timeline.title and timeline.head["simulated"]


def test_replays_and_the_guards_times_are_traced(shell):
    shell.shimmed(SCENARIOS, "long_decode", "320", env=TRACE)
    timeline, totals = Timeline(shell.folder / "trace.json"), shell.report()["totals"]
    replays = Counter(each["name"] for each in timeline.named("replay"))
    assert replays.total() - replays["replay: plain"] == totals["twin_replays"] > 0
    assert timeline.named("GEMM", "plan") and timeline.named("prefetch", "plan")
    clocks = [each["args"]["clock"] for each in timeline.named("guard", "guard")]
    assert clocks == ["simulated"] * totals["guard_trials"] and clocks


def test_only_a_twins_first_replays_are_drawn_in_full(shell):
    shell.record("llama:2", env=TRACE)
    timeline = Timeline(shell.folder / "trace.json")
    assert (len(timeline.named("replay")), len(timeline.named("GEMM", "plan"))) == (5, 3 * 15)
    assert timeline.count_arrows() == {"fork": 3 * 2 * 6, "join": 3 * 2 * 3}
    assert timeline.named("guard", "guard")[0]["args"]["clock"] == "GPU"


@pytest.mark.parametrize(
    "scenario", ["hazards-eager", "threads", "every_device", "per_thread_order", "forked_children"]
)
def test_tracing_changes_no_result(scenario, tmp_path):
    traced = run_both(scenario, env={"SIDESTREAM_TRACE": f"{tmp_path}/%p.json"})
    gemms = [gemm for path in tmp_path.iterdir() for gemm in Timeline(path).named("GEMM")]
    rerouted = sum(gemm["args"]["outcome"] == "rerouted" for gemm in gemms)
    assert rerouted == sum(stats["gemms_rerouted"] for stats in traced.all_stats) > 0


def test_tracing_makes_no_call_to_the_driver(shell):
    for name, env in [("plain", {}), ("traced", TRACE)]:
        env = env | shell.policy(FORCE) | {"SIDESTREAM_SIM_CALLS": name}
        shell.shimmed(SCENARIOS, "layers-graph", env=env)
    assert (shell.folder / "plain").read_text() == (shell.folder / "traced").read_text() != ""


def test_nothing_is_lost_to_sigkill(shell):
    shell.record("rounds:50", "die", env=TRACE, status=-signal.SIGKILL)
    timeline = Timeline(shell.folder / "trace.json")
    assert timeline.count_arrows() == {"fork": 100, "join": 100} and timeline.is_complete


def limit_files():
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))


@pytest.mark.parametrize(
    ("options", "size"),
    [
        ({"env": TRACE | {"SIDESTREAM_TRACE_MIB": 1}}, 1 << 20),
        ({"env": TRACE, "preexec_fn": limit_files}, 100_000),
    ],
)
def test_the_file_is_bounded_and_says_that_it_was_cut(shell, options, size):
    done = shell.record("rounds:5000", **options)
    assert done.errors.count("has reached its limit") == 1
    assert size - 2000 < (shell.folder / "trace.json").stat().st_size <= size
    assert not Timeline(shell.folder / "trace.json").is_complete


def test_names_are_expanded_and_an_old_trace_is_replaced(shell):
    done = shell.record(env={"SIDESTREAM_TRACE": "%h.%r.%p", "RANK": 7})
    assert "rank 7" in Timeline(shell.folder / f"{os.uname().nodename}.7.{done.pid}").title
    shell.record("rounds:9", env=TRACE)
    shell.record("rounds:1", env=TRACE)
    assert len(Timeline(shell.folder / "trace.json").named("GEMM")) == 2


def test_a_second_process_takes_a_name_of_its_own(shell):
    with shell.recording("rounds:1", env=TRACE):
        second = shell.record("rounds:2", env=TRACE)
    assert len(Timeline(shell.folder / "trace.json").named("GEMM")) == 2
    assert len(Timeline(shell.folder / f"trace.{second.pid}.json").named("GEMM")) == 4
    assert f"trace.{second.pid}.json" in second.errors


def test_a_daemons_own_file_is_left_alone(shell):
    shell.record("rounds:1", "daemon", "rounds:1", env=TRACE)
    assert (shell.folder / "own").read_text() == ""
    assert len(Timeline(shell.folder / "trace.json").named("GEMM")) == 4


def test_names_from_the_program_stay_text(shell):
    shell.run(b'a"\\\n\xff', "rounds:1", executable=shell.recorder, env=TRACE | {"RANK": '"}'})
    assert Timeline(shell.folder / "trace.json").title.startswith('a"\\??, rank "}')


@pytest.mark.parametrize(
    ("env", "cause"),
    [
        ({"SIDESTREAM_TRACE": "pipe"}, "a file of its own"),
        ({"SIDESTREAM_TRACE": "/dev/stdout"}, "a file of its own"),
        ({"SIDESTREAM_TRACE": "no/such"}, "No such file"),
        ({"SIDESTREAM_TRACE": "x" * 5000}, "too long"),
        (TRACE | {"SIDESTREAM_TRACE_MIB": "lots"}, "so the limit is 64"),
    ],
)
def test_a_bad_setting_gives_one_warning_and_the_program_runs_on(shell, env, cause):
    os.mkfifo(shell.folder / "pipe")
    done = shell.record("rounds:200", env=env)
    (warning,) = done.errors.splitlines()
    assert cause in warning and done.out == ""


def test_a_profiler_gets_ranges_and_the_names_of_lanes(shell):
    said = shell.shimmed(SCENARIOS, "layers-eager", env=PROFILER | shell.policy(FORCE)).errors
    totals = shell.report()["totals"]
    ranges = re.findall(r"^nvtx (push|pop) sidestream", said, re.MULTILINE)
    assert ranges == ["push", "pop"] * totals["gemms_seen"] and "sidestream: GEMM " in said
    lanes = dict(re.findall(r"^nvtx stream (\w+): sidestream lane (\d+)", said, re.MULTILINE))
    assert len(set(lanes.values())) == totals["lanes_used"] > 1
    assert "nvtx mark sidestream: join" in said


def test_a_profiler_that_cannot_be_loaded_changes_nothing():
    assert run_both("layers-eager", env={"NVTX_INJECTION64_PATH": "/no/such.so"}).all_stats


def test_eager_prefetches_are_traced(shell):
    env = TRACE | shell.policy("[rule all]\nprefetch = on\n")
    shell.shimmed(shell.decoder, "--model", "layers", "--mode", "eager", "--steps", "10", env=env)
    timeline, report = Timeline(shell.folder / "trace.json"), shell.report()
    prefetched = sum(each["args"]["bytes"] for each in timeline.named("prefetch"))
    assert prefetched == report["totals"]["prefetch_bytes"] > 0
