"""Gives hints over the bare driver, and prints what happened as JSON."""

import ctypes
import json
import os
import sys
import threading
import weakref

import sidestream

cuda = ctypes.CDLL("libcuda.so.1")


class Array:
    def __init__(self, words):
        address = ctypes.c_uint64()
        assert cuda.cuMemAlloc_v2(ctypes.byref(address), ctypes.c_size_t(4 * words)) == 0
        self.address, self.size = address, ctypes.c_size_t(4 * words)
        self.__cuda_array_interface__ = {
            "shape": (words,),
            "typestr": "<i4",
            "data": (address.value, False),
        }

    def fill(self, byte, stream):
        stream = ctypes.c_void_p(stream.cuda_stream)
        assert cuda.cuMemsetD8Async(self.address, byte, self.size, stream) == 0

    def copy(self, source, stream):
        stream = ctypes.c_void_p(stream.cuda_stream)
        assert cuda.cuMemcpyDtoDAsync_v2(self.address, source.address, self.size, stream) == 0

    def first_byte(self):
        byte = ctypes.c_uint8()
        assert cuda.cuMemcpyDtoH_v2(ctypes.byref(byte), self.address, ctypes.c_size_t(1)) == 0
        return byte.value


def error_of(call):
    try:
        call()
    except (sidestream.Error, TypeError, ValueError) as error:
        return f"{type(error).__name__}: {error}"
    return None


def pass_along():
    a, b, c = Array(256), Array(256), Array(256)
    with sidestream.lane("copy") as lane:
        a.fill(7, lane)
        sidestream.record("filled")
    with sidestream.lane(1) as lane:
        sidestream.wait("filled")
        sidestream.writes(b)
        b.copy(a, lane)
    with sidestream.lane(2) as lane:
        sidestream.wait_for_writes(b)
        c.copy(b, lane)
    sidestream.join(first=3)
    byte = c.first_byte()
    sidestream.synchronize()
    return byte


def held_until_joined():
    array = Array(4)
    alive = weakref.ref(array)
    with sidestream.lane("shared"):
        sidestream.hold(array)
    del array
    before = alive() is not None
    sidestream.join()
    return [before, alive() is not None]


def switched_off():
    seen = []
    with sidestream.off(), sidestream.lane("shared") as lane:
        other = threading.Thread(target=lambda: seen.append(sidestream.is_active()))
        other.start()
        other.join()
        return [sidestream.is_active(), *seen, lane.cuda_stream]


def in_a_lane(call):
    with sidestream.lane("shared"):
        error = error_of(call)
    sidestream.join()
    return error


def in_a_forked_worker():
    if (child := os.fork()) == 0:
        refused = "forked after its parent" in error_of(sidestream.current_device)
        os._exit(0 if refused and sidestream.device_properties(1).has_bf16 else 1)
    return os.waitpid(child, 0)[1]


before = [sidestream.lane_count(), sidestream.stats()["gemms_seen"]]
devices = [sidestream.device_count(), sidestream.exchange_device(1), sidestream.current_device()]
sidestream.prepare()
report = {
    "before": before,
    "devices": [*devices, sidestream.device_properties().capability],
    "byte": pass_along(),
    "held": held_until_joined(),
    "off": switched_off(),
    "prefetched": [sidestream.prefetch(Array(256), max_bytes=cap) for cap in (None, 100, 0)],
    "errors": [
        error_of(lambda: sidestream.join("")),
        error_of(lambda: sidestream.join(-1)),
        error_of(lambda: sidestream.prefetch("weights")),
        error_of(lambda: sidestream.prefetch((0, 16))),
        error_of(lambda: sidestream.record("event", stream="main")),
        error_of(lambda: sidestream.set_device(2)),
        in_a_lane(sidestream.synchronize),
        in_a_lane(sidestream.release),
    ],
    "shim_errors": [
        error_of(lambda: sidestream.wait("never")),
        in_a_lane(lambda: sidestream.join(stream=0)),
    ],
    "released": error_of(sidestream.release),
    "worker": in_a_forked_worker(),
    "torch": "torch" in sys.modules,
    "forks": sidestream.stats()["hint_forks"],
}
print(json.dumps(report))
