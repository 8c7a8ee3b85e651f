"""Runs the shim's decoders on the kernels of a simulator's trace."""

import ctypes as c
from dataclasses import dataclass
from functools import cache

from harness import BUILD
from simtrace.runs import Runs, strided

LIBRARY = c.CDLL(str(BUILD / "tests/libfootprint_decoder.so"))
LIBRARY.recognize.restype = LIBRARY.decode.restype = c.c_bool
IS_ADDRESS = c.CFUNCTYPE(c.c_bool, c.c_uint64)


class Span(c.Structure):
    _fields_ = [("begin", c.c_uint64), ("end", c.c_uint64), ("width", c.c_int64)]
    _fields_ += [("level", c.c_int64 * 2 * 2)]


class Found(c.Structure):
    _fields_ = [("loose", c.c_uint32), ("items", c.c_uint64), ("traffic", c.c_uint64)]
    _fields_ += [("result_bytes", c.c_uint64), ("count", c.c_uint32), ("written", c.c_uint32)]
    _fields_ += [("span", Span * 16), ("field", c.c_void_p * 16)]


class Launch(c.Structure):
    _fields_ = [("parameters", c.c_void_p), ("grid", c.c_uint32 * 3), ("block", c.c_uint32 * 3)]
    _fields_ += [("is_address", IS_ADDRESS)]


@dataclass(frozen=True)
class Touch:
    runs: Runs
    writes: bool
    is_exact: bool


@cache
def form_of(name, sizes):
    """None if no family knows the kernel."""
    form = c.create_string_buffer(256)
    known = LIBRARY.recognize(name.encode(), (c.c_size_t * len(sizes))(*sizes), len(sizes), form)
    return form if known else None


def find(record, is_address=lambda word: False):
    """None if the kernel stays a barrier."""
    parameters = record.get("parameters", [])
    form = form_of(record["name"], tuple(size for _, size in parameters))
    if form is None:
        return None
    buffer = c.create_string_buffer(bytes.fromhex(record["arguments"]))
    pointers = (c.c_void_p * len(parameters))(*(c.addressof(buffer) + at for at, _ in parameters))
    launch = Launch(
        c.addressof(pointers), (*record["grid"],), (*record["block"],), IS_ADDRESS(is_address)
    )
    found = Found()
    return found if LIBRARY.decode(form, c.byref(launch), c.byref(found)) else None


def decode(record, is_address=lambda word: False):
    """A Touch for each span, or None."""
    found = find(record, is_address)
    return found and [
        Touch(
            strided(span.begin, span.width, [(stride, count) for stride, count in span.level]),
            writes=bool(found.written >> i & 1),
            is_exact=not found.loose >> i & 1,
        )
        for i, span in enumerate(found.span[: found.count])
    ]


def element_sizes(name):
    """Zero for a size that is not known, and None for a functor that is refused."""
    sizes = (c.c_uint8 * 8)()
    count = LIBRARY.element_sizes(name.encode(), sizes)
    return tuple(sizes[:count]) if count >= 0 else None
