"""PyTorch's own account of the bytes that each operator reads and writes: its tensors, as a
TorchDispatchMode sees them, and its temporaries, from the allocator's history."""

import ctypes
from dataclasses import dataclass

import torch
from simtrace.account import Operands
from simtrace.runs import strided
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

# These take only the shape or the type of their first argument, or overwrite it.
IGNORE_THE_FIRST = [
    "copy_",
    "fill_",
    "zero_",
    "new_full",
    "new_ones",
    "new_zeros",
    "fill",
    "copy",
    "zero",
]


@dataclass
class Operator(Operands):
    name: str
    allocations: range  # by their number
    work: range  # as the account's `position` counts it


def runs_of_each(tensors):
    return [
        strided(
            tensor.data_ptr(),
            tensor.element_size(),
            [
                (stride * tensor.element_size(), size)
                for stride, size in zip(tensor.stride(), tensor.shape, strict=True)
            ],
        )
        for tensor in tensors
        if isinstance(tensor, torch.Tensor) and tensor.is_cuda and tensor.layout == torch.strided
    ]


def within(tensor, index, whole_dim=None):
    """Gather and scatter reach no further than their index does, but along their dim."""
    if not isinstance(tensor, torch.Tensor) or tensor.dim() == 0 or tensor.dim() != index.dim():
        return tensor
    sizes = list(index.shape)
    if whole_dim is not None:
        sizes[whole_dim] = tensor.shape[whole_dim]
    return tensor.as_strided(sizes, tensor.stride())


def narrow_to_reach(name, values):
    if name == "gather":
        values["self"] = within(values["self"], values["index"], values["dim"])
    elif name.startswith("scatter") and "index" in values:
        values["src"] = within(values.get("src"), values["index"])
        if name.endswith("_") and values.get("reduce") != "mean":
            values["self"] = within(values["self"], values["index"], values["dim"])
    elif name in ("argmax", "argmin") and values.get("dim") is not None:
        # Along a dim of one element, the answer is zero.
        is_trivial = values["self"].dim() > 0 and values["self"].shape[values["dim"]] == 1
        values["self"] = None if is_trivial else values["self"]


def allocations_so_far():
    return torch._C._cuda_memoryStats(0)["allocation"]["all"]["allocated"]


def nodes_so_far():
    """In the graph that the current stream is being captured into."""
    driver = ctypes.CDLL("libcuda.so.1")
    stream = ctypes.c_void_p(torch.cuda.current_stream().cuda_stream)
    state, graph, count = ctypes.c_int(), ctypes.c_void_p(), ctypes.c_size_t()
    status = driver.cuStreamGetCaptureInfo_v3(
        stream, ctypes.byref(state), None, ctypes.byref(graph), None, None, None
    ) or driver.cuGraphGetNodes(graph, None, ctypes.byref(count))
    assert status == 0, status
    return count.value


class Account(TorchDispatchMode):
    """`position` tells how much work has been issued."""

    def __init__(self, position=nodes_so_far):
        super().__init__()
        torch.cuda.init()
        torch.cuda.memory._record_memory_history(None)
        torch.cuda.memory._record_memory_history(context=None, max_entries=1 << 22)
        self.position = position
        self.operators = []

    def __torch_dispatch__(self, function, types, arguments=(), keywords=None):
        allocations, work = allocations_so_far(), self.position()
        results = function(*arguments, **keywords or {})
        work = range(work, self.position())
        if work:
            self.note(function, arguments, keywords or {}, results, allocations, work)
        return results

    def note(self, function, arguments, keywords, results, allocations, work):
        schema = function._schema
        name = schema.name.partition("::")[2]
        names = [argument.name for argument in schema.arguments]
        values = dict(zip(names, arguments, strict=False)) | keywords
        given = {id(value) for value in tree_leaves(values)}
        narrow_to_reach(name, values)
        read, written = [], [result for result in tree_leaves(results) if id(result) not in given]
        for place, argument in enumerate(schema.arguments):
            tensors = tree_leaves(values.get(argument.name))
            is_ignored = place == 0 and (name in IGNORE_THE_FIRST or name.endswith("_like"))
            read += [] if argument.is_out or is_ignored else tensors
            written += tensors if argument.alias_info and argument.alias_info.is_write else []
        allocations = range(allocations, allocations_so_far())
        operands = runs_of_each(read), runs_of_each(written), []
        self.operators.append(Operator(*operands, name, allocations, work))

    def close(self):
        """The operators, with their temporaries."""
        events = torch.cuda.memory._snapshot()["device_traces"][0]
        made = [event for event in events if event["action"] == "alloc"]
        first = allocations_so_far() - len(made)
        for operator in self.operators:
            blocks = [made[number - first] for number in operator.allocations]
            operator.blocks = [[(block["addr"], block["addr"] + block["size"])] for block in blocks]
        return self.operators
