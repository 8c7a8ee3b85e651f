"""`sidestream diff`, on shell scripts that know when they are shimmed. tests/verify has CUDA."""

import json
import os
import pty
import re
import signal
import subprocess

import pytest

PRELUDE = """
loaded() { grep -q libsidestream /proc/$$/maps; }
shimmed() { loaded && [ "$SIDESTREAM_DIFF_ROLE" != plain ]; }
hashed() { [ -n "$SIDESTREAM_DIFF_RECORD" ]; }
timed() { [ -z "$SIDESTREAM_DIFF_ROLE" ]; }
"""


@pytest.fixture
def diff(sidestream):
    def run(script, *flags, **options):
        result = sidestream("diff", *flags, "--", "sh", "-c", PRELUDE + script, **options)
        assert list(sidestream.temporary.iterdir()) == []
        return result

    return run


def test_a_program_without_cuda_is_the_same(diff):
    result = diff("echo hello; echo $$ >&2; exit 3")
    assert result.returncode == 0
    assert result.stdout.startswith("same: but the program never used CUDA")
    assert "6 bytes of output, exit status 3" in result.stdout


@pytest.mark.parametrize(
    ("script", "status", "text"),
    [
        ("shimmed", 1, "different"),
        ("loaded", 1, "plain again  exit status 1\n    shimmed      exit status 0"),
        ("hashed", 0, "same"),
        ("hashed || shimmed", 1, "different"),
        ('shimmed && mkdir "$SIDESTREAM_RECORDS/1.record" -p; true', 2, "not known what the shim"),
        ("echo >> log; [ $(wc -l < log) -gt 2 ]", 0, "same"),
        ("echo >> log; [ $(wc -l < log) -gt 1 ]", 2, "the program does not repeat"),
        ("echo >> log; echo $((($(wc -l < log) - 1) / 2))", 2, "the program does not repeat"),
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
    hashed, shimmed, bare = (f"{start} {empty_library}" for start in ("1 ", "0 ", "1 off"))
    assert (sidestream.folder / "log").read_text().splitlines() == [hashed, shimmed, bare]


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


NOISY = "echo result; echo took $$ ms; shimmed && echo 'pid' $$; echo end"


@pytest.mark.parametrize(
    ("patterns", "status"),
    [
        ([r"^took \d+ ms$", "pid"], 0),
        ([r"[\d.]+"], 0),
        ([r"[[:space:]]\d"], 0),
        (["took"], 1),
        (["pid"], 2),
    ],
)
def test_lines_are_ignored_by_pattern(diff, patterns, status):
    assert diff(NOISY, *(f"--ignore={pattern}" for pattern in patterns)).returncode == status


def test_no_pattern_hides_binary_data(diff):
    assert diff(r"printf 'took\0'; shimmed && echo 1; true", "--ignore", "took").returncode == 1


@pytest.mark.parametrize(
    ("script", "status", "text"),
    [
        ("echo a > out", 0, "1 file"),
        ("echo a > new; mv new out", 0, "1 file"),
        ("(echo a; shimmed; echo $?) > out", 1, "out first differs at line 2, byte 3"),
        ("shimmed || echo a > out", 1, "shimmed      not written"),
        ("echo a > out; shimmed && rm out; true", 1, "shimmed      not written"),
        ("echo a >> out", 2, "does not repeat"),
        ("true", 2, "did not write a file"),
        ("rm out; mkdir out", 2, "could not tell"),
    ],
)
def test_named_files_are_compared(diff, sidestream, script, status, text):
    (sidestream.folder / "out").write_text("a\n")
    result = diff(script, "--compare", "out")
    assert result.returncode == status
    assert text in result.stdout


def test_a_named_file_is_never_touched(diff, sidestream):
    (sidestream.folder / "out").write_text("mine")
    diff("true", "--compare", "out")
    assert (sidestream.folder / "out").read_text() == "mine"


def test_json_holds_odd_names_and_output(diff):
    name = os.fsdecode(b'\xff"\x1b')
    script = r"""(shimmed; printf '\377"%s' $?) > "$(printf '\377"\033')" """
    report = json.loads(diff(script, "--json", "--compare", name).stdout)
    assert (report["verdict"], report["runs"]) == ("different", ["plain", "shimmed"])
    assert report["differences"] == [
        {
            "kind": "output",
            "file": '\ufffd"\x1b',
            "line": 1,
            "byte": 3,
            "values": [r'\xff"1<end of output>', r'\xff"0<end of output>'],
        }
    ]


def test_the_ratio_has_students_interval(diff):
    script = """
    if timed && shimmed; then echo >> log; echo "rate $(($(wc -l < log) * 100))"
    else echo rate 100; fi
    """
    time = json.loads(diff(script, "--json", "--maximize", r"rate \d+").stdout)["time"]
    assert (time["pairs"], time["plain"], time["shimmed"]) == (3, 100, 200)
    # The mean of ln 1, ln 2 and ln 3, give or take 4.303 standard errors.
    expected = {"ratio": 1.8171, "low": 0.4571, "high": 7.2243}
    assert time["speed"] == pytest.approx(expected, rel=1e-3)
    assert time["simulated"] is False


@pytest.mark.parametrize(
    ("line", "pattern", "figure"),
    [
        ("step 7 took 2.5e1 ms", "took (.*) ms", 25),
        ("step 7 took .5 ms", "took .*", 0.5),
        ("1,234.5 tok/s, 3 runs", r"[\d,.]+ tok/s", 1234.5),
        (r"took 1\ntook 2\ntook none", "took.*", 2),
        (r"took 3\r", r"took \d$", 3),
    ],
)
@pytest.mark.parametrize("stream", [1, 2])
def test_the_figure_that_a_pattern_picks(diff, line, pattern, figure, stream):
    result = diff(rf"printf '{line}\n' >&{stream}", "--json", "--minimize", pattern)
    assert json.loads(result.stdout)["time"]["plain"] == figure


@pytest.mark.parametrize(("line", "cause"), [("none", "picks no number"), ("t -1", "above zero")])
def test_a_missing_figure_is_named(diff, line, cause):
    result = diff(f"echo {line}", "--minimize", "t .*")
    assert cause in result.stderr
    assert "speed" not in result.stdout


def test_timed_runs_take_turns_and_cost_nothing_extra(diff, sidestream):
    script = 'shimmed; echo "$?$SIDESTREAM_DIFF_RECORD$SIDESTREAM_STATS$SIDESTREAM_TRACE" >> log'
    diff(script, "--pairs", "4", env={"SIDESTREAM_STATS": "s"})
    assert "".join((sidestream.folder / "log").read_text().split()[3:]) == "10011001"


def test_a_difference_in_a_timed_run_counts(diff):
    result = diff("timed && shimmed && echo wrong; true", "--pairs", "2")
    assert result.returncode == 1
    assert "speed" not in result.stdout


@pytest.mark.parametrize(("variables", "coloured"), [({}, True), ({"NO_COLOR": "1"}, False)])
def test_only_a_terminal_gets_colour_and_progress(diff, sidestream, variables, coloured):
    piped = diff("true", "--pairs", "2")
    assert (piped.stderr, "\x1b" in piped.stdout) == ("", False)
    screen, terminal = pty.openpty()
    command = [sidestream.executable, "diff", "--pairs", "2", "true"]
    environment = sidestream.environment | variables
    subprocess.run(command, env=environment, stdin=terminal, stdout=terminal, stderr=terminal)
    os.write(terminal, b"over")
    shown = b""
    while not shown.endswith(b"over"):
        shown += os.read(screen, 4096)
    assert re.search(rb"\[#+\.+\] timing pair 2 of 2", shown)
    assert (b"\x1b[1;32msame" in shown) == coloured


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("diff --ignore ( true", "--ignore (: "),
        ("diff --pairs 1 true", "two pairs"),
        ("diff --pairs 2x true", "whole number from 0"),
        ("diff --json=1 true", "takes no value"),
        ("diff --maximize a --minimize b true", "exclude each other"),
        ("diff --ready true true", "both --ready and --load"),
        ("diff --ready a --load b --ready-timeout soon true", "expected a time"),
        ("tune --budget 0 true", "expected a time"),
        ("tune --budget nan true", "expected a time"),
        ("tune --output missing/p.ini true", "cannot write missing/p.ini"),
        ("tune --output bin --force true", "not a regular file"),
    ],
)
def test_bad_options(sidestream, arguments, cause):
    result = sidestream(*arguments.split())
    assert (result.returncode, result.stdout) == (2, "")
    assert cause in result.stderr
    assert list(sidestream.temporary.iterdir()) == []
