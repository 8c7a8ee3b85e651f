"""The hunter must find each bug that tests/mutants/ plants, and shrink what it finds."""

import re
import subprocess
from pathlib import Path

import pytest
from harness import MUTANT, ROOT
from hunting.model import read_program, repair
from hunting.program import to_text
from hunting.trial import GENERATOR, Setup, open_bench

# The most programs, from seed 1, that each bug may take to find.
WITHIN = {
    # That kind of conflict is ignored.
    "read_after_write": 100,
    "write_after_read": 100,
    "write_after_write": 100,
    # A footprint ends early, or leaves out the gaps between columns.
    "last_element": 100,
    "last_column": 100,
    "leading_dimension": 100,
    # The wrong operation of a lane is waited for, or none.
    "oldest_conflict": 100,
    "tails_only": 100,
    "event_tag": 100,
    # An eager wait is left out.
    "fork": 100,
    "join": 100,
    "conflict_wait": 100,
    # A twin lacks those edges.
    "twin_fork": 100,
    "twin_join": 100,
    # A lane keeps the program's workspace, or has another size or other settings.
    "workspace_swap": 100,
    "workspace_size": 100,
    "handle_state": 100,
    # A prefetch's last range is not aligned.
    "prefetch_rounding": 100,
    # A signal overtakes a prefetch or a GEMM.
    "prefetch_joins": 100,
    "flag": 500,
    # A reissued GEMM still clears the program's workspace.
    "memset_kept": 100,
    # The shim keeps memory that the program needs.
    "reclaim": 100,
    # A value moves without a GEMM or a copy that reads it, or though it outlives its region.
    "reader_left_behind": 100,
    "copy_left_behind": 100,
    "value_outlives": 100,
    # A reader that spans several values, or that cannot move, pins none.
    "pins_ignored": 100,
    # Two live values are in one place, be it private or the program's.
    "two_values_in_one_place": 100,
    "bank_reused_early": 100,
    # An update in place, or a write with gaps, is taken to replace all.
    "update_as_whole": 500,
    "gaps_as_whole": 2000,
    # A private address has another alignment.
    "private_alignment": 500,
    # A lane's workspace is handed on while it is in use.
    "lane_fence": 500,
    # A batch is taken to be packed, or one matrix short.
    "batch_stride": 500,
    "last_matrix": 500,
    # Reads beyond A, B and C, or of scalars, or through a second mapping are missed.
    "fourth_operand": 500,
    "device_scalars": 500,
    "aliases": 500,
    # A copy or the legacy stream's rule does not join.
    "transfer_join": 500,
    "legacy_order": 500,
    "blocking_streams": 500,
    # A lane with pending work changes hands.
    "busy_lane": 500,
    # A twin lacks one edge, or rearranges across a fork.
    "one_twin_edge": 500,
    "run_across_fork": 500,
    # A twin outlives an update.
    "update": 500,
    # One of three conflicts is lost, or a full schedule is cleared without a join.
    "third_conflict": 2000,
    "full_schedule": 2000,
    # A twin ignores an edit, or a mapping that changed.
    "exec_edit": 2000,
    "node_edit": 2000,
    "memory_check": 2000,
    # A twin's workspace is handed on while it is in use.
    "twin_fence": 2000,
    # A twin and the plain graph are launched on two streams with no order.
    "launch_order": 2000,
    "unmarked_launch": 2000,
    # Graphs that replay at once share a lane's workspace.
    "graphs_share_workspaces": 2000,
}

GEMM_THEN_KERNEL = """\
rule action=reroute
alloc buffer=b0 kind=device type=f32 count=8
handle handle=h0
gemm handle=h0 api=typed m=1 n=1 k=1 alpha=1 a=b0+0/1 b=b0+1/1 c=b0+2/1
kernel n=1 x=b0+2 stream=null
finish
"""


def test_with_no_bug_planted_the_mutant_passes(hunt):
    assert hunt("--programs", 100, mutant="none").returncode == 0


def test_every_bug_in_the_scheduler_has_a_stated_number():
    planted = re.findall(r'is\("(\w+)"\)', (ROOT / "tests/mutants/scheduler.c").read_text())
    assert len(planted) >= 19
    assert set(planted) <= WITHIN.keys()


@pytest.mark.parametrize(("mutant", "programs"), WITHIN.items())
def test_it_finds_the_bug(hunt, mutant, programs):
    done = hunt("--programs", programs, "--no-shrink", mutant=mutant)
    assert done.returncode == 1, done.stdout + done.stderr
    assert GENERATOR not in {failure["kind"] for failure in done.found["failures"].values()}
    # So that a failure with another cause does not count.
    assert hunt("--replay", done.found["saved"], mutant="none").returncode == 0


def test_only_the_traces_show_that_a_kernel_did_not_wait(hunt, tmp_path):
    path = tmp_path / "kernel.txt"
    path.write_text(GEMM_THEN_KERNEL)
    assert hunt("--replay", path).returncode == 0
    assert "lost ordering" in hunt("--replay", path, mutant="join").stdout


@pytest.mark.parametrize(
    ("mutant", "most_lines"), [("write_after_read", 16), ("legacy_order", 16), ("exec_edit", 24)]
)
def test_a_failure_shrinks_to_a_small_program_that_still_fails(hunt, mutant, most_lines):
    # Seed 5 shows the first of these in a forked capture, which needs more lines.
    done = hunt("--jobs", 1, "--first-seed", 6, mutant=mutant)
    saved = Path(done.found["saved"])
    assert saved.read_text() in done.stdout
    assert len(read_program(saved.read_text())) <= most_lines

    command = done.stdout.partition("To run it again: ")[2]
    again = subprocess.run(command, shell=True, capture_output=True, text=True)
    assert again.returncode == 1
    assert f"FAILED: {saved}" in again.stdout
    assert hunt("--replay", saved).returncode == 0


def test_no_line_of_a_shrunk_program_can_go(hunt, tmp_path, monkeypatch):
    whole = hunt("--jobs", 1, "--no-shrink", mutant="last_element").found["saved"]
    shrunk = Path(hunt("--shrink", whole, mutant="last_element").found["saved"])
    program = read_program(shrunk.read_text())
    assert len(program) < len(read_program(Path(whole).read_text())) / 2

    monkeypatch.setenv("MUTANT", "last_element")
    with open_bench(Setup(str(MUTANT))) as bench:
        assert bench.judge(program).failure
        for index in range(len(program) - 1):
            smaller = repair(program[:index] + program[index + 1 :])
            assert len(smaller) == len(program) or not bench.judge(smaller).failure, to_text(
                smaller
            )
