"""The hunt with random PyTorch programs."""

import pytest


def test_75_programs_keep_every_conflict_in_order_under_each_policy(hunt):
    done = hunt("--pytorch", "--programs", 75)
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.found["totals"]["kernels_rerouted"] > 2000
    assert done.found["totals"]["twins"] > 70


@pytest.mark.parametrize("mutant", ["short_write", "write_as_read"])
def test_it_finds_a_footprint_that_is_too_small(hunt, mutant):
    done = hunt("--pytorch", "--first-seed", 3, "--programs", 25, mutant=mutant)
    assert done.returncode == 1, done.stdout + done.stderr
    assert "no longer happens before" in done.stdout
    assert "--pytorch --first-seed 3 --programs 25" in done.stdout
