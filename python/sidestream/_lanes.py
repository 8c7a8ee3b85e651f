"""Forks and joins, and what is kept alive between them."""

from __future__ import annotations

import ctypes
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

from . import _devices, _shim
from ._arguments import (
    LEGACY_STREAM,
    buffers_in,
    name_or_index,
    ranges_of,
    stream_address,
    torch_glue,
    unsigned,
)

NORMAL = 0
HIGH = -100
_PER_THREAD_STREAM = 2
_ALL_LANES = (1 << 32) - 1

# A home stream's address, and for a default stream the device and the thread that it belongs to.
_Home = tuple[int, int, int]


@dataclass(frozen=True)
class Lane:
    """What a `with lane(...)` block runs on."""

    cuda_stream: int
    handle: int | None  # the cuBLAS handle to use there, if one was passed
    index: int | None  # None without the shim, and for "home"
    declined: str | None  # why the stream is the caller's own

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, self.cuda_stream


@dataclass(eq=False)
class _Fork:
    stream: int
    home: _Home
    index: int
    held: dict[int, Any]
    open_in: int | None  # the thread that is in its block
    blocks: int = 1


class _Scopes(threading.local):
    def __init__(self) -> None:
        self.streams: list[int] = []


_scopes = _Scopes()
_lock = threading.RLock()  # a finalizer may give a hint at any time
_unjoined: list[_Fork] = []


def resolve(stream: Any) -> int:
    """With None: PyTorch's current stream, or the innermost lane, or the legacy stream."""
    if stream is not None:
        return stream_address(stream)
    torch = torch_glue()
    if torch is not None:
        return torch.current_stream()
    return _scopes.streams[-1] if _scopes.streams else LEGACY_STREAM


def _latest_fork_onto(stream: int) -> _Fork | None:
    with _lock:
        return next((fork for fork in reversed(_unjoined) if fork.stream == stream), None)


def _as_home(stream: int) -> _Home:
    if stream > _PER_THREAD_STREAM:
        return stream, 0, 0
    thread = threading.get_ident() if stream == _PER_THREAD_STREAM else 0
    return stream, _devices.current_device(), thread


def _note_fork(source: int, given: _shim.Lane) -> _Fork | None:
    """None if the work stays on the home stream."""
    outer = _latest_fork_onto(source)
    if given.index < 0 or (outer is None and given.stream == source):
        return None
    home = outer.home if outer is not None else _as_home(source)
    with _lock:
        # One entry for each lane, so that a loop that never joins holds each weight only once.
        place = (given.stream, home, given.index)
        for fork in _unjoined:
            if (fork.stream, fork.home, fork.index) == place and fork.open_in is None:
                fork.open_in = threading.get_ident()
                fork.blocks += 1
                return fork
        fork = _Fork(*place, held={}, open_in=threading.get_ident())
        _unjoined.append(fork)
        return fork


def _fork(source: int, which: str | int, priority: int, handle: int | None) -> _shim.Lane:
    name, index = name_or_index(which)
    priority = max(HIGH, min(priority, NORMAL))
    given = _shim.Lane(source, unsigned(handle or 0, "a handle"), -1, 1)
    if _shim.table is not None:
        _shim.check(_shim.table.fork(source, name, index, priority, ctypes.byref(given)))
    return given


@contextmanager
def lane(
    which: str | int,
    *,
    priority: int = NORMAL,
    stream: Any = None,
    handle: int | None = None,
    track: bool = True,
) -> Iterator[Lane]:
    """Runs the block's work on a lane, after the stream's work so far. The block's end is no join.

    With `track`, each tensor that a PyTorch call reads or writes in the block is kept alive until
    the join. Compiled code and C++ extensions are not seen: pass their inputs to `hold`.
    """
    source = resolve(stream)
    given = _fork(source, which, priority, handle)
    fork = _note_fork(source, given)
    torch = torch_glue()
    with ExitStack() as stack:
        if fork is not None:
            stack.callback(setattr, fork, "open_in", None)
        _scopes.streams.append(given.stream)
        stack.callback(_scopes.streams.pop)
        if torch is not None and (given.stream != source or stream is not None):
            stack.enter_context(torch.running_on(given.stream, torch.device_of(stream)))
        # Also without the shim: under a mode a few modules take another path, with other bits.
        if torch is not None and track:
            stack.enter_context(torch.keeping_inputs(fork.held if fork is not None else {}))
        absent = "the shim is not loaded, or SIDESTREAM=off"
        why = absent if _shim.table is None else _shim.reason(given.declined)
        index = given.index if given.index >= 0 else None
        yield Lane(given.stream, given.handle, index, why if given.declined else None)


def _join(table: _shim.Table, waiter: int, name: bytes | None, first: int, count: int) -> None:
    """If the waiter is the lanes' home, the allocator may then have what was held for them."""
    home = _as_home(waiter) if _unjoined else None
    with _lock:
        forks = [fork for fork in _unjoined if fork.home == home]
        own_open = [fork.index for fork in forks if fork.open_in == threading.get_ident()]
        ended = [(fork, fork.blocks) for fork in forks if fork.open_in is None]
    joined = ctypes.c_uint32()
    _shim.check(table.join(waiter, name, first, count, ctypes.byref(joined)))
    if any(joined.value >> index & 1 for index in own_open):
        raise _shim.Error("a lane's block is still open: join it once the block has ended")
    # An open block's lane has not waited for this join, and could be handed one of those blocks.
    if own_open:
        return
    with _lock:
        for fork, blocks in ended:
            if joined.value >> fork.index & 1 and fork.blocks == blocks and fork in _unjoined:
                _unjoined.remove(fork)


def join(*lanes: str | int, first: int | None = None, stream: Any = None) -> None:
    """The stream waits for those lanes, for the `first` so many, or with neither for all."""
    requests = [(*name_or_index(which), 1) for which in lanes]
    if first is not None or not lanes:
        requests.append((None, 0, _ALL_LANES if first is None else unsigned(first, "first", 32)))
    waiter = resolve(stream)
    if _shim.table is not None:
        for request in requests:
            _join(_shim.table, waiter, *request)


def hold(*buffers: Any, stream: Any = None) -> None:
    """Until the lane is joined they stay alive, and a free of their memory waits for it."""
    found = list(buffers_in(buffers))
    ranges = ranges_of(found)
    address = resolve(stream)
    fork = _latest_fork_onto(address)
    if _shim.table is None or fork is None:
        return
    fork.held.update((id(buffer), buffer) for buffer in found)
    torch = torch_glue()
    if torch is not None:
        torch.keep(fork.held, found)
    for memory in ranges:
        _shim.check(_shim.table.hold(address, *memory))


def is_in_a_lane() -> bool:
    return bool(_scopes.streams)
