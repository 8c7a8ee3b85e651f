"""docs/operating.md, followed with the wheel's command on a server of two ranks over NCCL."""

import json
import re
import time
from pathlib import Path

import psutil
import pytest
from harness import SIM
from installs import need_command
from packages import wheel_prefix
from real_programs.runs import OFFLINE, WORKLOADS, torchrun

SERVER = [*torchrun(2), WORKLOADS / "two_rank_server.py"]
ENV = OFFLINE | {"SIDESTREAM_SIM_DEVICES": 2}
# Until the server has written its address, no other is asked.
READY = 'test -s url && curl -sf --noproxy "*" $(cat url)/health'
LOAD = 'for seed in 1 2; do curl -sf --noproxy "*" $(cat url)/$seed; done'


@pytest.fixture
def user(shell):
    need_command("curl", "curl")
    shell.command = wheel_prefix() / "bin/sidestream"
    return shell


def test_a_server_is_inspected_scraped_and_switched(user):
    def sidestream(*words):
        return user.run(user.command, *words, launcher).out

    def replays_in_a_load():
        before = user.report(launcher)["totals"]["twin_replays"]
        answers.add(user.run("sh", "-c", LOAD).out)
        return user.report(launcher)["totals"]["twin_replays"] - before

    def states_of_the_ranks():
        rows = [row for row in user.status(launcher)["processes"] if row["rank"] is not None]
        return sorted((row["rank"], *row["devices"], row["state"]) for row in rows)

    answers = set()
    with user.start(SIM, user.command, "run", "--", *SERVER, env=ENV) as server:
        try:
            while not Path(user.folder / "url").exists():
                assert server.poll() is None, server.stderr.read()
                time.sleep(0.1)
            (launcher,) = (str(child.pid) for child in psutil.Process(server.pid).children())
            assert replays_in_a_load() == 2 * 2
            assert states_of_the_ranks() == [("0", "0", "on"), ("1", "1", "on")]
            assert "side by side, and loaded weights early" in sidestream("report")

            sidestream("off")
            assert replays_in_a_load() == 0
            assert states_of_the_ranks() == [("0", "0", "off"), ("1", "1", "off")]
            metrics = sidestream("report", "--prometheus")
            assert re.search(r'(?m)^sidestream_on\{.*rank="1".*\} 0$', metrics)

            sidestream("on")
            assert replays_in_a_load() == 2 * 2
            assert len(answers) == 1 and len(set(answers.pop().split())) == 2
        finally:
            for process in psutil.Process(server.pid).children(recursive=True):
                process.kill()


def test_it_is_compared_with_diff(user):
    options = ["--json", "--pairs=0", "--ready", READY, "--load", f"{LOAD}; rm url"]
    done = user.run(SIM, user.command, "diff", *options, "--", *SERVER, env=ENV)
    verdict = json.loads(done.out)
    assert verdict["verdict"] == "same" and verdict["shim"]["gemms_rerouted"] > 0
    # Ten GEMMs on each of two ranks: once eagerly, and in two replays.
    assert verdict["compared"]["hashes"]["equal"] == 10 * 2 * 3
