"""Which of an operator's kernels tells where an operand is. Both name it here."""

from types import SimpleNamespace

import pytest
from simtrace.account import Operator
from simtrace.places import PRIVATE, _step_of_operator

HOME, AWAY = 0x1000, 0x9000
BYTES = [(HOME, HOME + 32)]
POINTER, STRUCT = [[0, 8]], [[0, 64]]


class Kernel(SimpleNamespace):
    __hash__, __eq__ = object.__hash__, object.__eq__


def kernel(parameters, address):
    edits = {} if address == HOME else {0: HOME}
    record = {"parameters": parameters}
    return Kernel(kind="kernel", record=record, addresses={0: address}, edits=edits)


@pytest.mark.parametrize(
    ("first", "outputs", "has_moved"),
    [(STRUCT, [], True), (POINTER, [], False), (STRUCT, [BYTES], False)],
    ids=["in what may be padding", "as a pointer", "before it is written again"],
)
def test_the_first_kernel_has_the_old_address_and_the_second_the_new(first, outputs, has_moved):
    partners = {kernel(first, HOME): kernel(first, HOME)}
    partners[kernel(POINTER, HOME)] = kernel(POINTER, AWAY)
    operator = Operator([BYTES], outputs, [], "norm", [1], range(2))
    read = _step_of_operator(operator, list(partners), partners).operands[0]
    assert read.shift == (PRIVATE + AWAY - HOME if has_moved else 0)
