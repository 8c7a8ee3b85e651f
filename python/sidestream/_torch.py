"""All that needs PyTorch. It is imported only once the program has used CUDA through it."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from functools import cache
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from ._arguments import LEGACY_STREAM


def _keep(held: dict[int, Any], values: Iterable[Any]) -> None:
    for value in values:
        if isinstance(value, torch.Tensor):
            if value.is_cuda:
                # The storage, where there is one, since `tensor.data = other` would let it go.
                plain = type(value) in (torch.Tensor, torch.nn.Parameter)
                kept = value.untyped_storage() if plain and value.layout is torch.strided else value
                held[id(kept)] = kept
        elif isinstance(value, (list, tuple)):
            _keep(held, value)


class _KeepInputs(TorchFunctionMode):
    """The caching allocator gives a freed block straight back to the stream that it was made on,
    and knows nothing of a lane that still reads it. What a lane makes for itself is safe, since
    each fork waits for the home stream."""

    def __init__(self, held: dict[int, Any]) -> None:
        super().__init__()
        self._held = held

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: Any,
        args: tuple[Any, ...] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        kwargs = kwargs or {}
        # Traced, this would change what is fused.
        if not torch.compiler.is_compiling():
            _keep(self._held, args)
            _keep(self._held, kwargs.values())
        return func(*args, **kwargs)


@cache
def _wrap(address: int, device: int) -> torch.cuda.Stream:
    return torch.cuda.ExternalStream(address, device=device)  # type: ignore[no-untyped-call]


class Torch:
    keep = staticmethod(_keep)

    @staticmethod
    def current_stream() -> int:
        return int(torch.cuda.current_stream().cuda_stream) or LEGACY_STREAM

    @staticmethod
    def device_of(stream: Any) -> int:
        if isinstance(stream, torch.cuda.Stream):
            return int(stream.device_index)
        return torch.cuda.current_device()

    @staticmethod
    def running_on(address: int, device: int) -> AbstractContextManager[Any]:
        is_default = address == LEGACY_STREAM
        stream = torch.cuda.default_stream(device) if is_default else _wrap(address, device)
        return torch.cuda.stream(stream)

    @staticmethod
    def keeping_inputs(held: dict[int, Any]) -> AbstractContextManager[Any]:
        return _KeepInputs(held)
