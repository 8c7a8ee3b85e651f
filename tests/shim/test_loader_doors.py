"""Each caller reaches the library that it would have reached, and the loader shows no trace."""

import pytest
from harness import BUILD, FORCE, SHIM, run

FOLDER = BUILD / "tests/interception"
OTHER = FOLDER / "libother_interposer.so"


def probe(plugins, *preload, **env):
    """A capital letter loads that plug-in globally."""
    paths = [f"{'+' * p.isupper()}{FOLDER}/libplugin_{p.lower()}.so" for p in plugins]
    done = run([FOLDER / "loader_probe", *paths], preload=preload, env=env, sim=False)
    assert done.status == 0, done.stderr
    return done


@pytest.mark.parametrize("plugins", ["", "b", "ab", "ba", "Ab", "Ba", "aB", "Bc"])
@pytest.mark.parametrize("switch", ["on", "off"])
def test_the_loader_answers_as_it_does_plain(plugins, switch):
    plain = probe(plugins).stdout
    assert "cuLaunchKernel is missing" in plain
    assert plain.count("kept: no-such-library.so") == len(plugins)
    assert probe(plugins, SHIM, SIDESTREAM=switch).stdout == plain


def test_two_copies_of_one_release_each_serve_their_own_plugin():
    answers = [line for line in probe("bc", SHIM).stdout.splitlines() if "answers" in line]
    assert answers == ["answers bbb+b", "answers ccc+c"]


@pytest.mark.parametrize("preload", [[OTHER, SHIM], [SHIM, OTHER]], ids=["before", "after"])
def test_another_interposer_keeps_working(preload):
    plain = probe("B", OTHER).stdout
    assert "answers BBb+b" in plain
    assert probe("B", *preload).stdout == plain


def test_a_process_that_never_uses_cuda_writes_and_says_nothing(tmp_path):
    done = probe("", SHIM, XDG_RUNTIME_DIR=str(tmp_path), SIDESTREAM_POLICY="/missing")
    assert (done.stderr, done.all_stats, list(tmp_path.iterdir())) == ("", [], [])


def call_the_future(library, name):
    command = [FOLDER / "future_call", FOLDER / library, name]
    shimmed = run(command, preload=[SHIM], policy=FORCE)
    assert (shimmed.status, shimmed.stdout) == (0, run(command).stdout)
    assert "answer b" in shimmed.stdout
    return shimmed


def test_an_unknown_function_that_is_looked_up_is_a_barrier():
    shimmed = call_the_future("libcudart-b.so.13", "cudaFutureCall")
    # With no join in the middle, the four GEMMs would have taken four lanes.
    assert (shimmed.stats["gemms_rerouted"], shimmed.stats["lanes_used"]) == (4, 2)
    assert shimmed.stderr == ""


def test_an_unknown_function_that_is_linked_stops_rerouting_and_says_why():
    shimmed = call_the_future("libfuture_plugin.so", "call_the_future")
    assert (shimmed.stats["gemms_rerouted"], shimmed.reasons()) == (2, {"disabled": 2})
    (message,) = shimmed.stderr.splitlines()
    assert "rerouting is off" in message and "cudaFutureCall" in message
