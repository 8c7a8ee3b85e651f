"""Hints for sidestream: overlap that the shim cannot find from outside.

    with sidestream.lane("shared"):
        shared = shared_expert(x)
    routed = routed_experts(x)
    sidestream.join()

Without the shim, which `sidestream run` preloads, the same program runs in the order written.
"""

from ._devices import (
    DeviceProperties,
    current_device,
    device_count,
    device_properties,
    exchange_device,
    set_device,
)
from ._hints import (
    is_active,
    lane_count,
    off,
    prefetch,
    prepare,
    record,
    release,
    stats,
    synchronize,
    wait,
    wait_for_writes,
    writes,
)
from ._lanes import HIGH, NORMAL, Lane, hold, join, lane
from ._shim import Error

STREAM_NAMES = ("home", "shared", "comm", "copy")

__all__ = [
    "HIGH",
    "NORMAL",
    "STREAM_NAMES",
    "DeviceProperties",
    "Error",
    "Lane",
    "current_device",
    "device_count",
    "device_properties",
    "exchange_device",
    "hold",
    "is_active",
    "join",
    "lane",
    "lane_count",
    "off",
    "prefetch",
    "prepare",
    "record",
    "release",
    "set_device",
    "stats",
    "synchronize",
    "wait",
    "wait_for_writes",
    "writes",
]
