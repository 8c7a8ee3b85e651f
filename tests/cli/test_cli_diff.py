"""`sidestream diff`, on shell scripts that know when they are shimmed and write its statistics."""

import json
import os
import signal
import subprocess

import pytest

PRELUDE = """
shimmed() { grep -q libsidestream /proc/$$/maps; }
report() { if shimmed; then echo "$2" > "$(echo "$SIDESTREAM_STATS" | sed "s/%p/$1/")"; fi; }
"""


def report(pid=1, **counts):
    return f"report {pid} '{json.dumps(counts)}'; "


@pytest.fixture
def diff(sidestream):
    def run(script, **options):
        result = sidestream("diff", "--", "sh", "-c", PRELUDE + script, **options)
        assert list(sidestream.temporary.iterdir()) == []
        return result

    return run


def test_a_program_without_cuda_is_the_same(diff):
    result = diff("echo hello; echo $$ >&2; exit 3")
    assert result.returncode == 0
    assert result.stdout.startswith("same: but the program never used CUDA")
    assert "6 bytes of output, exit status 3" in result.stdout


def test_what_the_shim_did_is_summed_over_processes(diff):
    result = diff(
        report(1, gemms_seen=9, gemms_rerouted=4, lanes_used=3, joins=2, inline={"a": 5, "b": 0})
        + report(2, gemms_seen=1, lanes_used=2, prefetches=6, prefetch_bytes=2**40, inline={"a": 1})
    )
    assert result.returncode == 0
    assert result.stdout.startswith("same: the shimmed run matches")
    assert "10 seen, 4 rerouted, on 3 lanes, with 2 joins" in result.stdout
    assert f"prefetches: 6, of {2**40} bytes" in result.stdout
    assert "GEMMs left inline: a 6\n" in result.stdout


@pytest.mark.parametrize(
    ("script", "status", "text"),
    [
        (report(prefetches=1), 0, "same"),
        (report(gemms_seen=5, gemms_rerouted=0), 2, "but the shim changed nothing"),
        (report(gemms_seen=5) + "shimmed", 1, "different"),
        ("report 1 '{'", 2, "it is not known what the shim did"),
        ("report 1 '{'; shimmed", 1, "different"),
        ("echo $$", 2, "the program does not repeat"),
        ("if [ -e seen ]; then exit 1; fi; touch seen", 2, "the program does not repeat"),
        ("shimmed && exit 5; exit 0", 1, "shimmed      exit status 5"),
        ("shimmed && kill -KILL $$; exit 9", 1, "shimmed      killed by signal 9"),
        ("kill -TERM $$", 0, "killed by signal 15"),
        ("exit 127", 0, "exit status 127"),
        ("echo a; shimmed && echo b; true", 1, "plain        <end of output>"),
        ("printf a; shimmed && echo; true", 1, "plain        a<end of output>\n"),
        ("if shimmed; then (sleep 0.2; echo late) & fi", 1, "shimmed      late"),
    ],
)
def test_verdicts(diff, script, status, text):
    result = diff(script)
    assert result.returncode == status
    assert text in result.stdout


def test_the_first_differing_line_is_shown(diff):
    result = diff("seq 100000; if shimmed; then echo 'x = 2'; else echo 'x = 1'; fi; seq 5")
    assert result.returncode == 1
    assert (
        "line 100001, byte 588900:\n    plain        x = 1\n    shimmed      x = 2\n"
        in result.stdout
    )


def test_large_binary_output_gets_a_short_escaped_excerpt(diff):
    result = diff(r"head -c 30000000 /dev/zero; shimmed && printf '\377'; head -c 999 /dev/zero")
    assert result.returncode == 1
    assert r"\x00\xff\x00" in result.stdout
    assert len(result.stdout) < 2000


def test_a_program_that_cannot_start(sidestream):
    result = sidestream("diff", "--", "./missing")
    assert result.returncode == 2
    assert result.stdout.startswith("could not tell")
    assert "cannot run ./missing: No such file" in result.stderr


@pytest.mark.parametrize("folder", ["bin2", "with space"])
def test_only_the_middle_run_is_shimmed_whatever_was_set(diff, sidestream, empty_library, folder):
    other_copy = sidestream.folder / "libsidestream.so"
    other_copy.write_bytes(empty_library.read_bytes())
    sidestream.move_to(folder)
    diff(
        'shimmed; echo "$? $SIDESTREAM ${LD_PRELOAD##*:}" >> log',
        env={"LD_PRELOAD": f"{other_copy}:{empty_library}", "SIDESTREAM": "off"},
    )
    plain, shimmed = f"1 off {empty_library}", f"0  {empty_library}"
    assert (sidestream.folder / "log").read_text().splitlines() == [plain, shimmed, plain]


def test_each_run_gets_all_of_a_piped_input(diff, sidestream):
    text = "".join(f"{number}\n" for number in range(200_000))
    assert diff("tee -a log", input=text).returncode == 0
    assert (sidestream.folder / "log").read_text() == text * 3


def test_a_later_run_may_read_further_than_the_first(diff, sidestream):
    diff("shimmed && wc -c > log; true", input="x" * 1_000_000)
    assert int((sidestream.folder / "log").read_text()) == 1_000_000


def test_a_file_is_read_from_where_it_stood(diff, sidestream):
    (sidestream.folder / "in").write_text("skip keep")
    with (sidestream.folder / "in").open("rb", buffering=0) as file:
        file.seek(5)
        diff("cat >> log", stdin=file)
    assert (sidestream.folder / "log").read_text() == "keep" * 3


@pytest.mark.parametrize("open_ends", [os.pipe, lambda: os.openpty()[::-1]], ids=["pipe", "tty"])
def test_an_input_that_never_ends_holds_nothing_up(diff, open_ends):
    reader, writer = open_ends()
    result = diff("echo hello", stdin=reader)
    os.close(reader)
    os.close(writer)
    assert result.returncode == 0


def test_a_closed_input_counts_as_empty(diff):
    result = diff("cat", preexec_fn=lambda: os.close(0))
    assert "0 bytes of output, exit status 0" in result.stdout


def test_a_signal_stops_the_program_and_leaves_no_files(sidestream):
    with subprocess.Popen(
        [sidestream.executable, "diff", "sh", "-c", "echo $$ >&2; exec sleep 60"],
        env=sidestream.environment,
        stdin=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
    ) as process:
        program = int(process.stderr.readline())
        process.terminate()
        assert process.wait(timeout=20) == -signal.SIGTERM
    assert not os.path.exists(f"/proc/{program}")
    assert list(sidestream.temporary.iterdir()) == []
