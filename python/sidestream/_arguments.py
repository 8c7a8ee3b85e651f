"""Turns what callers pass into addresses and numbers. Mistakes raise with the shim and without."""

from __future__ import annotations

import math
import operator
import sys
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from . import _torch

LEGACY_STREAM = 1
_MOST_NAME_BYTES = 63


def torch_glue() -> type[_torch.Torch] | None:
    """None until the program itself has imported PyTorch and used CUDA through it."""
    torch = sys.modules.get("torch")
    if torch is None or not torch.cuda.is_initialized():
        return None
    from ._torch import Torch

    return Torch


def name_bytes(name: str) -> bytes:
    if not isinstance(name, str):
        raise TypeError(f"a name must be a str, not {type(name).__name__}")
    encoded = name.encode()
    if not 0 < len(encoded) <= _MOST_NAME_BYTES or b"\0" in encoded:
        raise ValueError(f"a name must have 1 to {_MOST_NAME_BYTES} bytes and no NUL: {name!r}")
    return encoded


def unsigned(value: int, what: str, bits: int = 64) -> int:
    """ctypes would wrap it around in silence."""
    number = operator.index(value)
    if not 0 <= number < 1 << bits:
        raise ValueError(f"{what} must be from 0 to 2**{bits} - 1, not {number}")
    return number


def name_or_index(lane: str | int) -> tuple[bytes | None, int]:
    if isinstance(lane, str):
        return name_bytes(lane), 0
    return None, unsigned(lane, "a lane's index", 32)


def stream_address(stream: Any) -> int:
    """Of PyTorch's or CuPy's stream, or of any that follows the __cuda_stream__ protocol."""
    if hasattr(stream, "cuda_stream"):
        stream = stream.cuda_stream
    elif hasattr(stream, "__cuda_stream__"):
        stream = stream.__cuda_stream__()[1]
    elif hasattr(stream, "ptr"):
        stream = stream.ptr
    elif not isinstance(stream, int):
        raise TypeError(f"{type(stream).__name__} is not a CUDA stream or the address of one")
    return unsigned(stream, "a stream's address") or LEGACY_STREAM


def _is_address_and_size(item: Any) -> bool:
    return isinstance(item, tuple) and len(item) == 2 and all(type(part) is int for part in item)


def buffers_in(items: Iterable[Any]) -> Iterator[Any]:
    """Opens modules and containers, down to tensors, arrays and (address, bytes) pairs."""
    for item in items:
        if (
            _is_address_and_size(item)
            or hasattr(item, "data_ptr")
            or hasattr(item, "__cuda_array_interface__")
        ):
            yield item
        elif hasattr(item, "parameters") and hasattr(item, "buffers"):
            yield from item.parameters()
            yield from item.buffers()
        elif isinstance(item, Mapping):
            yield from buffers_in(item.values())
        elif isinstance(item, Iterable) and not isinstance(item, (str, bytes)):
            yield from buffers_in(item)
        elif item is not None:
            raise TypeError(
                f"{type(item).__name__} is not a tensor, a module, a CUDA array"
                " or an (address, bytes) pair"
            )


def _span(first: int, shape: Iterable[int], strides: Iterable[int], item: int) -> tuple[int, int]:
    reaches = [(count - 1) * stride for count, stride in zip(shape, strides)]  # noqa: B905
    below = sum(reach for reach in reaches if reach < 0)
    return first + below, sum(map(abs, reaches)) + item


def range_of(buffer: Any) -> tuple[int, int]:
    """From its first byte to its last. What lies on the host, or is empty, has no bytes."""
    if _is_address_and_size(buffer):
        address, size = unsigned(buffer[0], "an address"), unsigned(buffer[1], "a size")
        if size and not 0 < address < (1 << 64) - size:
            raise ValueError(f"({address:#x}, {size}) is not a range of memory")
        return address, size
    if hasattr(buffer, "data_ptr"):
        if not buffer.is_cuda or buffer.numel() == 0:
            return 0, 0
        item = buffer.element_size()
        return _span(buffer.data_ptr(), buffer.shape, [s * item for s in buffer.stride()], item)
    array = buffer.__cuda_array_interface__
    item, count = int(array["typestr"][2:]), math.prod(array["shape"])
    if count == 0 or array.get("strides") is None:
        return array["data"][0], count * item
    return _span(array["data"][0], array["shape"], array["strides"], item)


def ranges_of(buffers: Iterable[Any]) -> list[tuple[int, int]]:
    return [(address, size) for address, size in map(range_of, buffers) if size]
