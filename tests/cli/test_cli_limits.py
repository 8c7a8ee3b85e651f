"""The commands under ulimit and with no room in TMPDIR. tests/verify has the cases with CUDA."""

import os
import signal
import subprocess
import time
from resource import RLIMIT_CORE, RLIMIT_CPU, RLIMIT_FSIZE, RLIMIT_NOFILE, setrlimit

import pytest

MIB = 1 << 20
SHIMMED = '[ "$SIDESTREAM_DIFF_ROLE" = shimmed ]'


def limit(kind, most):
    def apply():
        setrlimit(RLIMIT_CORE, (0, 0))
        setrlimit(kind, (most, most))

    return apply


@pytest.fixture
def limited(sidestream):
    def run(kind, most, *words, **options):
        result = sidestream(*words, preexec_fn=limit(kind, most), **options)
        assert list(sidestream.temporary.iterdir()) == []
        return result

    return run


@pytest.mark.parametrize("most", [MIB, 1024 * MIB])
def test_diff_works_under_a_limit_on_file_size(limited, most):
    result = limited(RLIMIT_FSIZE, most, "diff", "--pairs", "2", "echo", "hello")
    assert (result.returncode, result.stderr) == (0, "")
    assert "6 bytes of output" in result.stdout and "speed:" in result.stdout


def test_tune_works_under_a_limit_on_file_size(limited):
    result = limited(RLIMIT_FSIZE, MIB, "tune", "--minimize", r"\d", "echo", "1")
    assert result.returncode == 0 and result.stdout.startswith("no gain")


@pytest.mark.parametrize("command", ["diff", "tune", "doctor"])
@pytest.mark.parametrize("most", [0, 4096])
def test_a_limit_too_low_for_the_shims_record_is_named(limited, command, most):
    result = limited(RLIMIT_FSIZE, most, command, "true")
    assert result.returncode == 2 and "ulimit -f" in result.stderr


FLOOD = "head -c 2000000 /dev/zero"


@pytest.mark.parametrize(
    "words",
    [
        ["diff", "sh", "-c", FLOOD],
        ["diff", "--hashes", "1000000", "true"],
        ["diff", "sh", "-c", f"exec {FLOOD} >out"],
        ["diff", "sh", "-c", f"if {SHIMMED}; then {FLOOD} >out; exit; fi"],
        ["diff", "--pairs", "2", "sh", "-c", f"trap '' XFSZ; {FLOOD} >&2"],
        ["tune", "sh", "-c", f"trap '' XFSZ; {FLOOD} >&2"],
        ["tune", "--ready=test -e up", "--load=true", "sh", "-c", f"{FLOOD}; touch up; sleep 60"],
        ["doctor", "sh", "-c", f"exec {FLOOD} >out"],
    ],
    ids=["output", "hashes", "all runs", "one run", "timed errors", "errors", "log", "doctor"],
)
def test_a_file_that_outgrows_the_limit_gives_no_verdict(limited, words):
    result = limited(RLIMIT_FSIZE, MIB, *words)
    assert result.returncode == 2 and "ulimit -f" in result.stderr
    assert not result.stdout.startswith(("same", "different"))


def test_an_input_that_outgrows_the_limit_is_named(limited):
    result = limited(RLIMIT_FSIZE, MIB, "diff", "wc", input="x" * 2 * MIB)
    assert result.returncode == 2 and "ulimit -f" in result.stderr


def test_standard_output_that_outgrows_the_limit_is_named(sidestream):
    with (sidestream.folder / "out").open("w") as out:
        result = subprocess.run(
            [sidestream.executable, "check", "--keys"],
            stdout=out,
            stderr=subprocess.PIPE,
            preexec_fn=limit(RLIMIT_FSIZE, 100),
        )
    assert result.returncode == 2 and b"File too large" in result.stderr


@pytest.mark.parametrize("name", ["XCPU", "KILL"])
def test_a_run_that_ends_as_under_the_limit_on_cpu_time_is_not_different(limited, name):
    result = limited(RLIMIT_CPU, 600, "diff", "sh", "-c", f"{SHIMMED} && kill -{name} $$; true")
    assert result.returncode == 2 and "ulimit -t" in result.stderr


@pytest.mark.parametrize("words", [["diff", "--pairs=2"], ["tune", r"--minimize=\d"], ["doctor"]])
def test_with_few_descriptors_it_works_or_names_the_limit(limited, words):
    unlimited = limited(RLIMIT_NOFILE, 1024, *words, "echo", "1").returncode
    for most in range(4, 40):
        result = limited(RLIMIT_NOFILE, most, *words, "echo", "1")
        if result.returncode != 2:
            break
        assert "Too many open files" in result.stderr and "TMPDIR" not in result.stderr, most
    assert most > 4 and result.returncode == unlimited != 2


@pytest.mark.parametrize("command", ["run", "diff", "doctor"])
@pytest.mark.parametrize("inherited", [signal.SIG_DFL, signal.SIG_IGN])
def test_the_program_inherits_the_signals_that_it_would_have(sidestream, command, inherited):
    def prepare():
        for number in (signal.SIGXFSZ, signal.SIGXCPU, signal.SIGPIPE, signal.SIGCHLD):
            signal.signal(number, inherited)

    program = ["sed", "-nE", "/^Sig(Ign|Blk)/w /dev/stderr", "/proc/self/status"]
    plain = subprocess.run(program, preexec_fn=prepare, capture_output=True, text=True).stderr
    seen = sidestream(command, *program, preexec_fn=prepare).stderr
    assert "SigIgn" in plain and set(seen.splitlines()) == set(plain.splitlines())


@pytest.mark.parametrize("command", ["diff", "tune", "doctor"])
@pytest.mark.parametrize("number", [signal.SIGXCPU, signal.SIGKILL])
def test_the_folder_goes_however_the_command_ends(sidestream, command, number):
    with subprocess.Popen(
        [sidestream.executable, command, "sh", "-c", "touch started; exec sleep 60"],
        env=sidestream.environment,
        cwd=sidestream.folder,
        stdin=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        preexec_fn=limit(RLIMIT_CORE, 0),
        start_new_session=True,
    ) as process:
        while not (sidestream.folder / "started").exists():
            time.sleep(0.01)
        assert len(list(sidestream.temporary.iterdir())) == 1
        os.killpg(process.pid, number)
        process.communicate()
    assert process.returncode == -number
    assert list(sidestream.temporary.iterdir()) == []
