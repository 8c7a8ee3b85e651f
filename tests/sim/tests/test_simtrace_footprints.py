"""Which operations the comparison counts as conflicting."""

import pytest
from simtrace.footprint import Access, Footprint


def rows(mode, address, mappings=()):
    return Footprint((Access(mode, address, 32, 4, 64, 2, 1024),), mappings, unknown=False)


@pytest.mark.parametrize(
    ("first", "second", "conflict"),
    [
        (rows("write", 0), rows("write", 32), False),
        (rows("write", 0), rows("read", 31), True),
        (rows("read", 0), rows("write", 1024 + 3 * 64 + 31), True),
        (rows("read", 0), rows("write", 1024 + 3 * 64 + 32), False),
        (rows("read", 0), rows("read", 0), False),
        (rows("workspace", 0), rows("workspace", 0), False),
        (rows("write", 0, ((0, 4096, 7),)), rows("read", 8192, ((8192, 4096, 7),)), True),
        (rows("write", 0, ((0, 4096, 7),)), rows("read", 8192, ((8192, 4096, 8),)), False),
        (Footprint((), (), unknown=True), rows("read", 0), True),
    ],
)
def test_conflicts_are_exact(first, second, conflict):
    assert first.conflicts_with(second) == second.conflicts_with(first) == conflict
