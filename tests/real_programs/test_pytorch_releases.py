"""The decoders of kernels, on the oldest and the newest release of PyTorch that they cover."""

import sys

import pytest
from footprints import checks
from footprints.steps import replay

RELEASES = ["pytorch-oldest", "pytorch-newest"]


@pytest.fixture(params=RELEASES)
def python(request, installed):
    return installed(request.param) / "bin/python"


def test_every_family_is_decoded_and_covers_its_operators(python, tmp_path):
    checks.check_cases(replay(tmp_path, "--cases", python=python))


def test_all_of_op_info(python, tmp_path, capsys):
    share = checks.survey_op_info(python, tmp_path)
    with capsys.disabled():
        print(f"\nAll of OpInfo, {share}", file=sys.stderr)


def test_each_row_of_the_table_of_lambdas_is_checked_by_some_release(installed):
    exact = [checks.check_lambdas(installed(release) / "bin/python") for release in RELEASES]
    assert set.union(*exact) == checks.rows_of_the_table()
