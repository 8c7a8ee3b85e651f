"""Each decoder against PyTorch's own account of its operators. See docs/kernels.md."""

import struct
import sys

import pytest
from footprints import checks
from footprints.decoder import decode, find
from footprints.steps import FORCE_INI, replay
from harness import SHIM
from simtrace import compare

ADDRESS = 0x7F00_0000_1000


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    return replay(tmp_path_factory.mktemp("cases"), "--cases")


def test_every_family_is_decoded_and_covers_its_operators(cases):
    checks.check_cases(cases)


def test_the_shim_decodes_them_too_and_keeps_their_conflicts_in_order(cases, tmp_path):
    shimmed = replay(tmp_path, "--cases", preload=[SHIM], policy=FORCE_INI)
    assert compare(cases.trace, shimmed.trace, cases.account) == []
    assert shimmed.run.stats["kernels_rerouted"] > 0.8 * len(cases.kernels())


@pytest.mark.parametrize(
    ("mutant", "complaint"),
    [
        ("short_write", "add: a write is missed"),
        ("short_read", "_softmax: a read is missed"),
        ("write_as_read", "cat: a write is missed"),
        ("missed_scratch", "sum: a temporary is missed"),
        ("first_index_only", "index_copy_: a write is missed"),
        ("all_exact", "arange: an exact write is not the operator's"),
    ],
)
def test_a_mutant_is_caught(cases, monkeypatch, mutant, complaint):
    monkeypatch.setenv("MUTANT", mutant)
    assert complaint in cases.complaints()


def test_a_seeded_part_of_op_info(tmp_path, capsys):
    share = checks.survey_op_info(sys.executable, tmp_path, "--share", "0.15", "--samples", "3")
    with capsys.disabled():
        print(f"\nA part of OpInfo, {share}", file=sys.stderr)


def test_each_lambda_has_the_result_that_its_row_says():
    only_later = {"converting_copy_kernel_cuda"}
    assert checks.check_lambdas(sys.executable) == checks.rows_of_the_table() - only_later


def patched(record, parameter, offset, data):
    start = record["parameters"][parameter][0] + offset
    arguments = bytearray.fromhex(record["arguments"])
    arguments[start : start + len(data)] = data
    return record | {"arguments": arguments.hex()}


def read(record, parameter, offset, form="I"):
    start = record["parameters"][parameter][0] + offset
    return struct.unpack_from(form, bytes.fromhex(record["arguments"]), start)[0]


def changed(record, parameter, offset, by=1):
    word = (read(record, parameter, offset) + by) % (1 << 32)
    return patched(record, parameter, offset, struct.pack("I", word))


def test_another_size_of_any_parameter_is_refused(cases):
    for record in {record["name"]: record for record in cases.kernels()}.values():
        for number, (offset, size) in enumerate(record["parameters"]):
            parameters = list(record["parameters"])
            parameters[number] = [offset, size + 8]
            other = record | {"parameters": parameters, "arguments": record["arguments"] + "00" * 8}
            # Only a lambda's state has no size to check.
            assert not decode(other) or (number == 1 and "Ul" in record["name"]), record["name"]
        assert not decode(record | {"parameters": record["parameters"][:-1]})


STRIDED, REDUCTION = "native18elementwise_kernel", "13reduce_kernel"
CALCULATORS = [STRIDED, "index_elementwise_kernel", "_scatter_gather_elementwise_kernel"]


@pytest.mark.parametrize("family", CALCULATORS)
@pytest.mark.parametrize(
    ("parameter", "offset"),
    [(0, 0), (1, 4), (1, 8), (1, 12)],
    ids=["count", "size", "magic", "shift"],
)
def test_a_field_that_disagrees_with_the_others_is_refused(cases, family, parameter, offset):
    records = [record for record in cases.kernels(family) if read(record, 1, 0) != 0]
    assert records and not any(decode(changed(record, parameter, offset)) for record in records)


@pytest.mark.parametrize("family", ["elementwise_kernel", REDUCTION, "softmax_warp", "CatArray"])
def test_a_grid_that_does_not_fit_is_refused(cases, family):
    records = cases.kernels(family)
    assert records
    for record in records:
        x, y, z = record["grid"]
        assert not decode(
            record | {"grid": [x, y + 128, z] if family == "CatArray" else [9 * x, y, z]}
        )


@pytest.mark.parametrize(
    ("family", "slices"),
    [("gatherTopK", 4), ("bitonicSortKV", 1), ("radixSortKV", 1)],
)
def test_a_count_of_slices_that_disagrees_is_refused(cases, family, slices):
    records = [record for record in cases.kernels(family) if read(record, slices, 0) > 1]
    assert records and not any(decode(changed(record, slices, 0, -1)) for record in records)


def test_a_functor_that_holds_an_address_is_refused(cases):
    records = cases.kernels("launch_clamp_scalar")
    assert {STRIDED in record["name"] for record in records} == {True, False}
    for record in records:
        held = patched(
            record, 1, 520 if STRIDED in record["name"] else 0, struct.pack("Q", ADDRESS)
        )
        assert decode(held) and not decode(held, lambda word: word == ADDRESS)


def stale_slots(record):
    """Each a parameter, and a range in it."""
    if any(family in record["name"] for family in CALCULATORS):
        return [(1, 4 + 12 * read(record, 1, 0), 304)]
    if "CatArray" in record["name"]:
        return [(1, 8 * record["grid"][1], 8 * 64)]
    if "indexFunc" in record["name"] or "indexSelect" in record["name"]:
        return [(i, at + 4 * read(record, i, 208), at + 100) for i in range(3) for at in (8, 108)]
    return []


def test_unused_slots_are_never_read(cases):
    records = [record for record in cases.kernels() if stale_slots(record)]
    assert len(records) > 200
    for record in records:
        poisoned = record
        for parameter, begin, end in stale_slots(record):
            poisoned = patched(poisoned, parameter, begin, b"\x7f" * (end - begin))
        assert decode(poisoned, lambda word: word == 0x7F7F7F7F7F7F7F7F) == decode(record)


def test_a_reduction_reads_what_it_accumulates_into_and_a_buffer_for_that_is_refused(cases):
    record = cases.kernels(REDUCTION)[0]
    ((_, size),) = record["parameters"]
    result, *others = decode(record)
    assert all(other.runs != result.runs for other in others)
    accumulates = decode(patched(record, 0, size - 8, b"\1"))
    assert any(touch.runs == result.runs and not touch.writes for touch in accumulates)
    assert not decode(patched(record, 0, size - 40, struct.pack("Q", ADDRESS)))


def test_a_16_bit_index_add_takes_whole_words(cases):
    operator, (record,) = [each for each in cases.operators if each[0].name == "index_add_"][-1]
    ((begin, end),) = operator.writes
    assert begin % 4 == end % 4 == 2
    assert decode(record)[0].runs == [(begin - 2, end + 2)]


def test_no_damage_to_a_name_or_to_the_arguments_makes_a_decoder_crash(cases):
    decoded = 0
    for record in {record["name"][:60]: record for record in cases.kernels()}.values():
        for length in range(len(record["name"])):
            name = record["name"]
            decoded += bool(find(record | {"name": name[:length]}))
            decoded += bool(find(record | {"name": name[:length] + "S" + name[length + 1 :]}))
        for at in range(0, min(len(record["arguments"]) // 2 - 3, 1400), 4):
            decoded += bool(find(patched(record, 0, at, b"\xff\xff\xff\xff")))
    assert decoded > 1000
