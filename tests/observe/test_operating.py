"""status, off and on for a whole server, and its metrics. Other tests' processes run meanwhile, so
each command here names a launcher, or runs in a container."""

import json
import os
import re
import shutil
from contextlib import contextmanager

import psutil
import pytest
from harness import FORCE, SCENARIOS, SHIM, SIM
from installs import need_unpacked, succeed

# A launcher with no shim. Each line of input starts a worker, which waits for the word `go`.
LAUNCHER = """
echo $$
while read -r title; do
    mkfifo "$title.in" "$title.out"
    LD_PRELOAD=$0 bash -c 'echo loaded; read -r go; exec -a "$0" "$1" step_by_step' "$title" "$1" \
        <"$title.in" >"$title.out" &
    echo made
done
wait
"""


class Worker:
    def __init__(self, path):
        self.input, self.output = open(f"{path}.in", "w"), open(f"{path}.out")  # noqa: SIM115
        assert self.output.readline() == "loaded\n"

    def ask(self, line):
        print(line, file=self.input, flush=True)
        return self.output.readline()

    def start_cuda(self):
        self.pid = int(self.ask("go").split()[0])
        return self

    def step(self):
        assert self.ask("") == "done\n"

    def finish(self):
        self.input.close()
        self.output.read()
        self.output.close()


class Server:
    def __init__(self, shell, process):
        self.shell, self.process, self.workers = shell, process, []
        self.pid = process.stdout.readline().strip()

    def add_worker(self, title):
        print(title, file=self.process.stdin, flush=True)
        assert self.process.stdout.readline() == "made\n"
        self.workers.append(Worker(self.shell.folder / title))
        return self.workers[-1]

    def switch(self, word, **options):
        return self.shell.run(self.shell.command, word, self.pid, **options)

    def states(self):
        return [process["state"] for process in self.shell.status(self.pid)["processes"]]

    def rerouted_in_a_step(self):
        before = self.shell.report(self.pid)["totals"]["gemms_rerouted"]
        for worker in self.workers:
            worker.step()
        return self.shell.report(self.pid)["totals"]["gemms_rerouted"] - before


@contextmanager
def serving(shell, *titles, env=None):
    settings = [f"{name}={value}" for name, value in (shell.policy(FORCE) | (env or {})).items()]
    with shell.start(SIM, "env", *settings, "bash", "-c", LAUNCHER, SHIM, SCENARIOS) as process:
        server = Server(shell, process)
        try:
            for title in titles:
                server.add_worker(title).start_cuda()
            yield server
        finally:
            for worker in server.workers:
                worker.finish()
        assert process.communicate()[1] == "" and process.returncode == 0


def metrics_in(text):
    """For each name, its series: their labels as they are written, and their values."""
    metrics = {}
    for name, labels, value in re.findall(r"(?m)^(\w+)(\{.*\})? (\S+)$", text):
        assert labels not in metrics.setdefault(name, {})
        metrics[name][labels] = float(value)
    return metrics


def scrape(shell, *words, **options):
    return shell.run(shell.command, "report", "--prometheus", *map(str, words), **options).out


def values_of(name, text):
    return list(metrics_in(text).get(f"sidestream_{name}", {}).values())


def test_status_lists_workers_by_their_titles_with_their_devices_and_memory(shell):
    titles = ["VLLM::Worker_DP0_TP1", "sglang::scheduler_TP0", "python"]
    env = {"SIDESTREAM_SIM_DEVICES": 2, "CUDA_VISIBLE_DEVICES": "1,0"}
    with serving(shell, *titles, env=env) as server:
        listed = {each["pid"]: each for each in shell.status(server.pid)["processes"]}
        rows = [listed.pop(worker.pid) for worker in server.workers]
        shown = shell.run(shell.command, "status").out
    assert listed == {} and [row["program"] for row in rows] == titles
    assert [row["rank"] for row in rows] == ["DP0_TP1", "TP0", None]
    assert all(row["devices"] == ["1"] and row["held_bytes"] > 0 for row in rows)
    assert re.search(rf"{rows[1]['pid']} +\d+ +TP0 +1 +on +- +[\d.]+ MiB +{titles[1]}\n", shown)


def test_status_has_a_variables_rank_a_later_title_and_the_gain(shell):
    with shell.recording("llama:2", "title:5", env={"RANK": 3}) as process:
        (row,) = shell.status(process.pid)["processes"]
        assert (row["program"], row["rank"]) == ("VLLM::Worker_TP5", "3")
        assert row["gain"] == pytest.approx(0.1)
        assert " 10.0%  " in shell.run(shell.command, "status", str(process.pid)).out
        assert values_of("gain_ratio", scrape(shell, process.pid)) == [0.1]


def test_a_simulated_gain_is_marked_and_has_a_metric_of_its_own(shell):
    with shell.recording("llama:2", env={"SIDESTREAM_SIM": 1}) as process:
        assert " 10.0% (simulated) " in shell.run(shell.command, "status", str(process.pid)).out
        text = scrape(shell, process.pid)
    assert (values_of("gain_ratio", text), values_of("simulated_gain_ratio", text)) == ([], [0.1])


def test_the_memory_that_is_held_follows_the_budget_and_goes_with_its_context(shell):
    def held_after(scenario, policy):
        shell.shimmed(SCENARIOS, scenario, env=shell.policy(policy))
        (process,) = shell.report()["processes"]
        assert process["stats"]["twins"] > 0
        return process["held_bytes"]

    budget = "[pool]\nworkspace_budget = 16MiB\n"
    assert 0 < held_after("step_by_step", budget + FORCE) <= 16 << 20
    assert held_after("step_by_step", FORCE) > 16 << 20
    assert held_after("device_reset", FORCE) == 0


def test_a_process_is_found_whatever_has_become_of_its_files(shell):
    with shell.recording("llama:2") as process:
        shutil.rmtree(shell.private)
        assert shell.status(process.pid)["processes"][0]["gain"] > 0
    with shell.recording("llama:2", env={"SIDESTREAM_RECORDS": "no/such"}) as process:
        (row,) = shell.status(process.pid)["processes"]
        assert (row["program"], row["state"], row["has_record"]) == ("recorder", "on", False)
        assert "has no record" in shell.run(shell.command, "status", str(process.pid)).out
        assert f'sidestream_on{{pid="{process.pid}"' in scrape(shell)


def test_a_process_in_a_container_goes_by_the_number_that_it_has_here(shell, container):
    with shell.start(*container, shell.recorder, "llama:2", "wait") as outside:
        assert outside.stdout.readline() == "waiting\n"
        (inside,) = psutil.Process(outside.pid).children()
        shell.run(shell.command, "off", str(outside.pid))
        (row,) = shell.status(outside.pid)["processes"]
        assert (row["pid"], row["state"], row["has_record"]) == (inside.pid, "off", True)
        assert f"`sidestream on {inside.pid}`" in shell.report(str(outside.pid))["summary"]["next"]
        outside.communicate()


def test_a_disabled_process_does_not_look_on(shell):
    with shell.recording("off") as process:
        assert shell.status(process.pid)["processes"][0]["state"] == "disabled"
        assert values_of("on", scrape(shell, process.pid)) == [0]


def test_a_launchers_number_switches_its_workers_and_idle_ones_show_it(shell):
    with serving(shell, "a", "b") as server, shell.recording() as stranger:
        assert server.rerouted_in_a_step() == 18
        done = server.switch("off")
        assert (done.out, done.errors, server.states()) == ("", "", ["off", "off"])
        assert shell.status(stranger.pid)["processes"][0]["state"] == "on"
        assert values_of("on", scrape(shell, server.pid)) == [0, 0]
        report = shell.run(shell.command, "report", server.pid).out
        assert "the shim is switched off" in report and report.count(" switched off  ") == 2
        assert server.rerouted_in_a_step() == 0
        server.switch("on")
        assert server.states() == ["on", "on"] and server.rerouted_in_a_step() > 0
        assert values_of("on", scrape(shell, server.pid)) == [1, 1]


def test_workers_that_start_cuda_later_or_are_born_later_start_as_their_launcher_is(shell):
    with serving(shell) as server:
        loaded = server.add_worker("loaded")
        assert shell.status(server.pid) == {"version": 1, "processes": [], "waiting": 1}
        server.switch("off")
        loaded.start_cuda()
        server.add_worker("born").start_cuda()
        assert server.states() == ["off", "off"] and server.rerouted_in_a_step() == 0
        server.switch("on")
        server.add_worker("last").start_cuda()
        assert server.states() == ["on"] * 3


def test_a_worker_that_cannot_be_switched_is_named_and_the_others_are_switched(shell):
    script = 'exec 3<&0; "$0" daemon wait <&3 & "$0" wait <&3 & wait'
    with shell.start("sh", "-c", script, shell.recorder) as launcher:
        assert [launcher.stdout.readline() for _ in range(2)] == ["waiting\n"] * 2
        errors = shell.run(shell.command, "off", str(launcher.pid), status=2).errors
        pids = {each["state"]: each["pid"] for each in shell.status(launcher.pid)["processes"]}
        launcher.communicate()
    assert pids.keys() == {"off", "unknown"} and "1 of 2 processes were switched" in errors
    assert f"cannot switch process {pids['unknown']}: it has closed its switch" in errors


def test_all_switches_every_process_under_the_shim(shell, container):
    script = """
        mkfifo ready never
        for folder in a b; do
            SIDESTREAM_RECORDS=$folder "$0" wait <>never >ready & read -r line <ready
        done
        for word in off on; do "$1" $word --all; "$1" status --json >$word; done"""
    shell.run(*container, "sh", "-ec", script, shell.recorder, shell.command)
    for word in ("off", "on"):
        listed = json.loads((shell.folder / word).read_text())["processes"]
        assert [process["state"] for process in listed] == [word] * 2


def test_with_no_process_status_and_metrics_say_so_and_off_fails(shell, container):
    command = [*container, shell.command]
    assert shell.run(*command, "status").out == "No process is using CUDA under the shim.\n"
    text = shell.run(*command, "report", "--prometheus").out
    assert metrics_in(text) == {"sidestream_processes": {"": 0}}
    assert "no process of yours" in shell.run(*command, "off", "--all", status=2).errors


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["off"], "no process was named"),
        (["on", "--all", "1"], "--all takes no process"),
        (["status", "x"], "'x' is not a process number"),
        (["status", str(2**30)], f"there is no process {2**30}"),
        (["report", "--prometheus", "--output", "no/x.prom"], "cannot write no/x.prom: No such"),
        (["report", "--prometheus", "--output", "."], "not a regular file"),
    ],
)
def test_a_refusal_names_its_cause(shell, words, cause):
    done = shell.run(shell.command, *words, status=2)
    assert cause in done.errors and done.out == ""


def test_the_metrics_file_is_replaced_whole_and_others_can_read_it(shell):
    (shell.folder / "metrics").mkdir()
    path = shell.folder / "metrics/sidestream.prom"
    path.write_text("earlier")
    with path.open() as reader, shell.recording("rounds:2") as process:
        assert scrape(shell, "--output", path, process.pid, umask=0o022) == ""
        assert reader.read() == "earlier"
    assert values_of("gemms_total", path.read_text()) == [4]
    assert (path.stat().st_mode & 0o777, list(path.parent.iterdir())) == (0o644, [path])


def test_a_restarted_containers_metrics_are_those_of_its_latest_process(shell, container):
    for rounds in (1, 2):
        shell.run(*container, shell.recorder, f"rounds:{rounds}")
    text = scrape(shell, "sidestream-0")
    assert (values_of("gemms_total", text), values_of("processes", text)) == ([4], [0])


@pytest.mark.slow
def test_promtool_accepts_the_metrics(shell):
    promtool = need_unpacked("prometheus") / "usr/bin/promtool"
    name = os.fsdecode(b'a"} 1\\n\\\n\xff\xc3\xa9')
    hostile = [name, "llama:2", "wait"]
    with (
        serving(shell, "VLLM::Worker_TP0", "VLLM::Worker_TP1") as server,
        shell.start(*hostile, executable=shell.recorder, env={"RANK": name}) as other,
    ):
        assert other.stdout.readline() == "waiting\n"
        text = scrape(shell, server.pid, other.pid)
        other.communicate()
    assert values_of("processes", text) == [3] and r'program="a\"} 1\\n\\??é"' in text
    for each in (text, scrape(shell, "--all"), "".join(text.splitlines(keepends=True)[:3])):
        assert succeed(promtool, "check", "metrics", input=each) == ""
