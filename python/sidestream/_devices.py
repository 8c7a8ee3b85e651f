"""Devices. A no-op could not stand in for these, so they ask the driver themselves, and work the
same with and without the shim. The first of them starts CUDA."""

from __future__ import annotations

import ctypes
from ctypes import byref, c_int, c_void_p
from dataclasses import dataclass
from functools import cache
from typing import Any

from ._arguments import unsigned
from ._shim import Error

_NOT_INITIALIZED, _NO_CONTEXT = 3, 201
_NO_DEVICE = (34, 100, 101)  # a stub driver, no device at all, and no such device
_contexts: dict[int, c_void_p] = {}


class NoDeviceError(Error):
    pass


@dataclass(frozen=True)
class DeviceProperties:
    capability: tuple[int, int]
    multiprocessors: int
    has_bf16: bool
    l2_bytes: int
    bytes_per_second: int  # from memory, at its peak


@cache
def _driver() -> ctypes.CDLL:
    try:
        return ctypes.CDLL("libcuda.so.1")
    except OSError as error:
        raise NoDeviceError(f"there is no NVIDIA driver: {error}") from error


def call_driver(name: str, *arguments: Any, also_fine: int = 0) -> None:
    result = _driver().cuInit(0) or getattr(_driver(), name)(*arguments)
    if result == _NOT_INITIALIZED:
        raise Error(
            "this process was forked after its parent started CUDA, and cannot use it:"
            " fork earlier, or use the 'spawn' start method"
        )
    if result in _NO_DEVICE:
        raise NoDeviceError("there is no such device")
    if result not in (0, also_fine):
        raise Error(f"{name} failed with CUDA error {result}")


def _read(name: str, *arguments: Any, also_fine: int = 0) -> int:
    value = c_int()
    call_driver(name, byref(value), *arguments, also_fine=also_fine)
    return value.value


def device_count() -> int:
    """Zero on a machine with no driver or no device."""
    try:
        return _read("cuDeviceGetCount")
    except NoDeviceError:
        return 0


def current_device() -> int:
    """As cudaGetDevice, it is 0 for a thread that has chosen none."""
    return _read("cuCtxGetDevice", also_fine=_NO_CONTEXT)


def set_device(device: int) -> None:
    """As cudaSetDevice: the device's primary context becomes current, and the runtime follows."""
    active = c_int()
    device = unsigned(device, "a device", 31)
    call_driver("cuDevicePrimaryCtxGetState", device, byref(c_int()), byref(active))
    if device not in _contexts or not active:
        context = c_void_p()
        call_driver("cuDevicePrimaryCtxRetain", byref(context), device)
        _contexts[device] = context
    call_driver("cuCtxSetCurrent", _contexts[device])


def exchange_device(device: int) -> int:
    """Sets the device, and returns the one that was current."""
    previous = current_device()
    set_device(device)
    return previous


@cache
def _read_properties(device: int) -> DeviceProperties:
    major, minor, multiprocessors, l2_bytes, kilohertz, bus_bits = (
        _read("cuDeviceGetAttribute", attribute, device) for attribute in (75, 76, 16, 38, 36, 37)
    )
    rate = 2 * kilohertz * 1000 * bus_bits // 8  # two transfers a clock
    return DeviceProperties((major, minor), multiprocessors, major >= 8, l2_bytes, rate)


def device_properties(device: int | None = None) -> DeviceProperties:
    """Asks the driver once. A worker that is forked later still gets the answer, by number."""
    return _read_properties(
        current_device() if device is None else unsigned(device, "a device", 31)
    )
