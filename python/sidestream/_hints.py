"""Events, ranges, prefetches, and the state of the shim."""

from __future__ import annotations

import ctypes
import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal

from . import _lanes, _shim
from ._arguments import buffers_in, name_bytes, ranges_of, unsigned
from ._devices import call_driver

_WAITS = (None, "stream", "host")
_TOTALS = ("gemms_seen", "gemms_rerouted", "lanes_used", "joins", "prefetches", "prefetch_bytes")
_BY_EVENTS = "order streams with sidestream.join, or sidestream.record and sidestream.wait"


def _call(row: str, *arguments: Any) -> None:
    if _shim.table is not None:
        _shim.check(getattr(_shim.table, row)(*arguments))


def _refuse_in_a_lane() -> None:
    """Here and not in the shim, so that the mistake shows on a machine without it."""
    if _lanes.is_in_a_lane():
        raise _shim.Error(f"that would block the host inside a lane's block: {_BY_EVENTS}")


def record(event: str, *, stream: Any = None) -> None:
    """Marks the stream's work so far. Each home stream and its lanes have their own names."""
    _call("record", _lanes.resolve(stream), name_bytes(event))


def wait(event: str, *, stream: Any = None) -> None:
    """The stream's later work waits for that mark."""
    _call("wait", _lanes.resolve(stream), name_bytes(event))


def writes(*buffers: Any, stream: Any = None) -> None:
    """Promises that this block writes nothing else. One that is silent may write anything."""
    address = _lanes.resolve(stream)
    for memory in ranges_of(buffers_in(buffers)) or [(0, 0)]:
        _call("writes", address, *memory)


def wait_for_writes(*buffers: Any, stream: Any = None) -> None:
    """The stream waits for its home stream and lanes, as far as they may write those."""
    address = _lanes.resolve(stream)
    for memory in ranges_of(buffers_in(buffers)):
        _call("wait_for_writes", address, *memory)


def prefetch(
    *buffers: Any,
    max_bytes: int | None = None,
    wait: Literal["stream", "host"] | None = None,
    stream: Any = None,
) -> int:
    """Loads them into the L2 cache, or migrates managed memory, beside the stream's next work.

    It takes them in order, up to `max_bytes` or else the policy's limits, and returns how much.
    """
    if wait not in _WAITS:
        raise ValueError(f"wait must be None, 'stream' or 'host', not {wait!r}")
    if wait == "host":
        _refuse_in_a_lane()
    limit = 0 if max_bytes is None else unsigned(max_bytes, "max_bytes")
    found = ranges_of(buffers_in(buffers))
    count = len(found) if max_bytes != 0 else 0
    ranges = (_shim.Range * len(found))(*(_shim.Range(*memory) for memory in found))
    taken = ctypes.c_size_t()
    address = _lanes.resolve(stream)
    _call("prefetch", address, ranges, count, limit, _WAITS.index(wait), ctypes.byref(taken))
    return taken.value


def synchronize(*, stream: Any = None) -> None:
    """Joins every lane, and waits for the stream. It waits without the shim too."""
    _refuse_in_a_lane()
    address = _lanes.resolve(stream)
    capturing = ctypes.c_int()
    call_driver("cuStreamIsCapturing", ctypes.c_void_p(address), ctypes.byref(capturing))
    if capturing:
        raise _shim.Error(f"that would block the host during a capture: {_BY_EVENTS}")
    _call("before_synchronize", address)
    _lanes.join(stream=address)
    call_driver("cuStreamSynchronize", ctypes.c_void_p(address))


def prepare(handle: int | None = None, count: int = 0) -> None:
    """Loads the prefetch kernel, and with a cuBLAS handle keeps `count` like it spare for lanes."""
    _refuse_in_a_lane()
    _call("prepare", unsigned(handle or 0, "a handle"), unsigned(count, "count", 32))


def release() -> None:
    """Frees the handles and workspaces of the current device's pool, but for those of graphs."""
    _refuse_in_a_lane()
    _call("release")


@contextmanager
def off() -> Iterator[None]:
    """In the block this thread's calls run as written, and its forks and prefetches do nothing."""
    if _shim.table is not None:
        _shim.table.pause()
    try:
        yield
    finally:
        _call("resume")


def is_active() -> bool:
    """Whether the shim is loaded, and switched on for this thread."""
    return _shim.table is not None and bool(_shim.table.is_active())


def lane_count() -> int:
    """What indices are taken modulo. Zero without the shim, or before CUDA has started."""
    return int(_shim.table.lane_count()) if _shim.table is not None else 0


def stats() -> dict[str, Any]:
    """The process's counters. Without the shim, or before CUDA has started, the main ones, as 0."""
    length = _shim.table.stats(None, 0) if _shim.table is not None else 0
    if _shim.table is None or length == 0:
        return dict.fromkeys((*_TOTALS, "hint_forks", "hint_forks_declined"), 0)
    text = ctypes.create_string_buffer(length + 1)
    _shim.table.stats(text, len(text))
    counters: dict[str, Any] = json.loads(text.value)
    return counters
