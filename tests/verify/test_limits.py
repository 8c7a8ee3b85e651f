"""`diff`, `tune` and `doctor` with the real shim, under ulimit and with little room in TMPDIR."""

import json
import subprocess

import pytest
from harness import BUILD, FORCE, run

COMMAND = BUILD / "sidestream"
WORKERS = BUILD / "tests/verify/workers"
DECODER = [BUILD / "examples/decoder", "--model", "layers", "--mode", "graph", "--time", "1"]
DIFF = [COMMAND, "diff", "--json", "--pairs", "0"]
TUNE = [COMMAND, "tune", "--json", "--minimize", r"time_us .* ([\d.]+)"]
HASHES = 2 * 5 * 4  # workers, steps, GEMMs
LEAVE_NOTHING = '"$@"; status=$?; ls -A "$TMPDIR" | sed "s/^/left behind: /" >&2; exit $status'


@pytest.fixture
def after(tmp_path):
    """Runs a command after some lines of bash, in which ulimit counts in KiB."""

    def start(lines, *words, before=()):
        script = ["bash", "-c", f"{lines} || exit; {LEAVE_NOTHING}", "bash"]
        result = run([*before, *script, *words], policy=FORCE, env={"TMPDIR": str(tmp_path)})
        assert "left behind" not in result.stderr
        return result

    return start


@pytest.fixture
def with_room(after):
    """TMPDIR is a file system of that size, in a namespace of the test's own."""
    private = ["unshare", "--map-root-user", "--mount"]
    if subprocess.run([*private, "true"]).returncode != 0:
        pytest.skip("a small file system needs a mount namespace, which is not allowed here")
    return lambda size, *words: after(
        f'mount -t tmpfs -o size={size} tmpfs "$TMPDIR"', *words, before=private
    )


@pytest.mark.parametrize("kib", [1024, 1 << 20])
def test_every_hash_is_compared_under_a_limit_on_file_size(after, kib):
    same = after(f"ulimit -f {kib}", *DIFF, WORKERS)
    assert (same.status, json.loads(same.stdout)["compared"]["hashes"]["equal"]) == (0, HASHES)
    wrong = after(f"ulimit -f {kib}", *DIFF, WORKERS, "wrong")
    assert (wrong.status, json.loads(wrong.stdout)["differences"][0]["kind"]) == (1, "gemm")


def test_more_contexts_than_the_limit_has_room_for_give_no_verdict(after):
    result = after("ulimit -f 1024", *DIFF, WORKERS, "reset")
    assert result.status == 2
    assert "4 CUDA contexts" in result.stderr and "ulimit -f" in result.stderr


def test_more_gemms_than_the_limit_has_room_for_give_no_verdict(after):
    many = [DECODER[0], "--model", "experts", "--mode", "eager", "--steps", "16"]
    result = after("ulimit -f 1024", *DIFF, *many)
    assert result.status == 2
    assert "hashes" in result.stderr and "ulimit -f" in result.stderr


def test_hashes_that_one_process_cannot_map_give_no_verdict(after):
    script = '"$0" && ulimit -v 8000000 && "$0"'
    small_device = "export SIDESTREAM_SIM_ADDRESSES_GIB=1"
    result = after(small_device, *DIFF, "--hashes", "60000000", "sh", "-c", script, DECODER[0])
    assert result.status == 2 and "ulimit -v" in result.stderr


def test_a_record_that_the_shim_could_not_keep_is_not_taken_for_no_cuda(after):
    script = 'ulimit -f 32 && exec "$0"'
    result = after("true", *DIFF, "--hashes", "0", "sh", "-c", script, WORKERS)
    assert result.status == 2 and "could not keep its record" in result.stderr


@pytest.mark.parametrize("words", [[*DIFF, "--hashes", "0"], TUNE, [COMMAND, "doctor"]])
def test_a_small_tmpdir_is_named(with_room, words):
    result = with_room("64k", *words, *DECODER)
    assert result.status == 2
    assert "No space left on device" in result.stderr and "TMPDIR" in result.stderr


def test_a_tmpdir_that_fills_up_during_a_run_is_named(with_room):
    script = """[ "$SIDESTREAM_DIFF_ROLE" != shimmed ] ||
        cat /dev/zero 2>&- >"$SIDESTREAM_RECORDS.filler" || exit"""
    result = with_room("2m", *DIFF, "sh", "-c", script)
    assert result.status == 2 and "No space left on device" in result.stderr


def test_the_records_of_many_runs_need_no_more_room_than_those_of_one(with_room):
    result = with_room("4m", *DIFF[:3], "--pairs", "5", WORKERS)
    assert (result.status, result.stderr) == (0, "")
    assert json.loads(result.stdout)["time"]["pairs"] == 5


def test_doctor_does_not_take_a_record_that_found_no_room_for_no_work(with_room):
    script = 'cat /dev/zero 2>&- >"$SIDESTREAM_RECORDS/filler"; "$@"'
    result = with_room("2m", COMMAND, "doctor", "sh", "-c", script, "sh", *DECODER)
    assert result.status == 2 and "set TMPDIR" in result.stderr
