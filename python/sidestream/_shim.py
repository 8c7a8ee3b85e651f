"""The shim's table of hints, as include/sidestream/abi.h lays it out."""

from __future__ import annotations

import ctypes
import sys
from ctypes import CFUNCTYPE, POINTER, c_char_p, c_int32, c_size_t, c_uint32, c_void_p


class Error(RuntimeError):
    """A hint was refused, or CUDA could not answer. The message says why."""


class Lane(ctypes.Structure):
    _fields_ = (
        ("stream", c_void_p),
        ("handle", c_void_p),
        ("index", c_int32),
        ("declined", c_int32),
    )


class Range(ctypes.Structure):
    _fields_ = (("address", c_void_p), ("bytes", c_size_t))


_ON_EVENT = CFUNCTYPE(c_int32, c_void_p, c_char_p)
_ON_RANGE = CFUNCTYPE(c_int32, c_void_p, c_void_p, c_size_t)
_PREFETCH = CFUNCTYPE(
    c_int32, c_void_p, POINTER(Range), c_size_t, c_size_t, c_int32, POINTER(c_size_t)
)


class Table(ctypes.Structure):
    _fields_ = (
        ("version", c_uint32),
        ("size", c_uint32),
        ("reason", CFUNCTYPE(c_char_p, c_int32)),
        ("is_active", CFUNCTYPE(c_int32)),
        ("lane_count", CFUNCTYPE(c_uint32)),
        ("pause", CFUNCTYPE(None)),
        ("resume", CFUNCTYPE(c_int32)),
        ("fork", CFUNCTYPE(c_int32, c_void_p, c_char_p, c_uint32, c_int32, POINTER(Lane))),
        ("join", CFUNCTYPE(c_int32, c_void_p, c_char_p, c_uint32, c_uint32, POINTER(c_uint32))),
        ("record", _ON_EVENT),
        ("wait", _ON_EVENT),
        ("writes", _ON_RANGE),
        ("wait_for_writes", _ON_RANGE),
        ("hold", _ON_RANGE),
        ("prefetch", _PREFETCH),
        ("before_synchronize", CFUNCTYPE(c_int32, c_void_p)),
        ("prepare", CFUNCTYPE(c_int32, c_void_p, c_uint32)),
        ("release", CFUNCTYPE(c_int32)),
        ("stats", CFUNCTYPE(c_size_t, c_char_p, c_size_t)),
    )


def _find_table() -> Table | None:
    """Only a preloaded shim will do: one that is loaded later has missed the program's calls."""
    entry = (
        getattr(ctypes.CDLL(None), "sidestream_hints", None) if sys.platform == "linux" else None
    )
    if entry is None:
        return None
    entry.restype = POINTER(Table)
    found = entry()
    return Table.from_buffer_copy(found.contents) if found else None


table = _find_table()


def reason(status: int) -> str:
    text: bytes | None = table.reason(status) if table is not None else None
    return text.decode() if text else f"status {status}"


def check(status: int) -> None:
    if status != 0:
        raise Error(reason(status).replace("sidestream_", "sidestream."))
