"""Programs and their text: one operation a line, as `kind key=value ...`.

`#` starts a comment, and a field that is left out is zero. An operand such as `b2+40/8/64` is
column-major matrices in buffer b2: an offset, a leading dimension and a batch stride, in elements.
Any line may have `thread=1` to `3`. The modules named `*_rules` say when each line is valid.

policy, rule, simulator
    The policy's settings and rules; the schedule's seed, the card's size and its timing. With
    `traced`, the two runs' traces are compared too.
alloc, free, free_async, unmap, map
    Device, managed, pinned, pool and mapped memory, filled with seeded values. `alias` maps another
    buffer's memory.
fill_card, free_filler
    Takes all but `spare` MiB of what the plain run had free there, or with `by_reading` of what
    this run reads. `kind` is cudaMalloc's `device`, `pool`, cuMemCreate's `created`, another
    `context`, `captured` on a stream, or a graph's `node`. With `may_fail`, any status will do.
read_free, exhaust
    Reads free memory, which may be `within` that many MiB under the plain run's; asks for more.
stream, destroy_stream
    Blocking, non-blocking and high-priority streams. null, legacy and per-thread always exist.
handle, destroy_handle, set_stream, set_workspace, set_modes, new_lt, destroy_old_lt
    A cuBLAS handle and its state, and the Lt handle that later calls use.
gemm, gemv
    The typed, Ex and 3m calls: real or complex, 32-bit or `_64`, single or batched by strides or
    pointers, with host or device scalars. `spoil` gives arguments for which cuBLAS does nothing.
lt
    cublasLtMatmul in either order, with bias, GELU and gradient epilogues, auxiliary matrices,
    vector scalars, and FP8 with scales and amax.
scal, axpy, kernel
    cuBLAS's own kernels, which the simulator runs, and the program's, which it does not.
copy, memset, upload, download
    1-D and 2-D transfers, and copies of pageable memory.
host_read, host_write, host_function
    The host's own use of pinned or managed memory.
record, wait, destroy_event
    Events, which also fork and join captures.
raise_flag, await_flag
    A stream writes a word `by` a memory operation, a memset or a host function; one waits for it.
stall, resume
    A stream, or a graph's node, waits for a word; the host writes it.
sync, sync_device, poll, peek
    The host waits, queries until the work is done, or queries once.
begin, end
    A capture in any mode, into a new graph or one that exists. Several may be open.
clone, add_child, add_copy, edit, destroy_graph
    Graphs. `edit` points a copy node elsewhere, in an executable graph if it names one.
instantiate, launch, update, disable, destroy_exec
    Executable graphs. A launch is made `again` that many times. If an update is refused, the graph
    is instantiated anew.
parallel, join, end_thread
    Between the first two, threads run freely. Elsewhere they keep to the order of the lines.
finish
    Waits, hashes each buffer and frees everything. With `reset` it resets the device. Another
    program may follow.

On a GPU, nothing fills the card, reads its free memory or stalls.
"""

from __future__ import annotations

import re
from typing import Any, NamedTuple

SETTINGS = ("policy", "rule", "simulator")  # these lines set up the process, and make no call
OPERAND = re.compile(r"(b\d+)\+(\d+)(?:/(\d+)(?:/(\d+))?)?")


class Invalid(Exception):
    """The program breaks one of CUDA's rules, or the format's."""


class Operand(NamedTuple):
    """Column-major matrices in a buffer. Written as `b0+offset/leading/stride`."""

    buffer: str
    offset: int
    leading: int = 0
    stride: int = 0

    def __str__(self) -> str:
        steps = f"/{self.leading}/{self.stride}" if self.stride else f"/{self.leading}"
        return f"{self.buffer}+{self.offset}{steps if steps != '/0' else ''}"


class Op(NamedTuple):
    kind: str
    fields: dict[str, Any]

    @property
    def thread(self) -> int:
        return int(self.fields.get("thread", 0))

    def __str__(self) -> str:
        return " ".join([self.kind, *[f"{key}={value}" for key, value in self.fields.items()]])


Program = list[Op]


def op(kind: str, /, **fields: Any) -> Op:
    """Leaves out the fields that are None, False or zero, which is what a missing one means."""
    return Op(kind, {key: 1 if value is True else value for key, value in fields.items() if value})


def to_text(program: Program) -> str:
    return "".join([f"{each}\n" for each in program])


def parse_value(text: str) -> Any:
    if match := OPERAND.fullmatch(text):
        return Operand(match[1], *(int(number or 0) for number in match.groups()[1:]))
    if re.fullmatch(r"-?\d+", text):
        return int(text)
    return float(text) if re.fullmatch(r"-?\d+\.\d+", text) else text


def parse_line(line: str) -> Op | None:
    """None for a comment or an empty line."""
    words = line.partition("#")[0].split()
    for word in words[1:]:
        if not re.fullmatch(r"\w+=[^=]+", word):
            raise Invalid(f"'{word}' is not key=value")
    pairs = (word.split("=") for word in words[1:])
    return Op(words[0], {key: parse_value(value) for key, value in pairs}) if words else None
