"""scripts/demo, on the simulator."""

import re


def test_the_demo_shows_equal_outputs_and_what_the_shim_did(script):
    result = script("demo")
    assert result.returncode == 0, result.stderr
    assert "Running on the simulator" in result.stdout
    plain, shimmed = (
        re.findall(rf"^  {run} +(\w+ +\w+ .* hash \w+)", result.stdout, re.MULTILINE)
        for run in ("plain", "shimmed")
    )
    assert len(plain) == 4
    assert plain == shimmed
    assert re.search(r"example eager .* same +[1-9]\d* +[1-9]\d* +16 ", result.stdout)
    assert re.search(r"example graph .* same( +[1-9][\d,]*){5}", result.stdout)
    assert not re.search(r"\d\.\d\dx|icroseconds", result.stdout)


def test_one_flipped_bit_fails_the_demo(script, flip_a_bit):
    result = script("demo", LD_PRELOAD=flip_a_bit)
    assert result.returncode == 1
    assert "different: line 1" in result.stderr
    assert "outputs are the same" not in result.stdout


def test_a_shim_that_does_nothing_fails_the_demo(script):
    result = script("demo", SIDESTREAM="off")
    assert result.returncode == 1
    assert "the shim rerouted nothing" in result.stderr
