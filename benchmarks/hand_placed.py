"""Puts parts of an unmodified model on a `torch.cuda.Stream`, as its user would by hand."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial
from typing import Any

import torch
from torch.nn import Module


def run_beside(pairs: Iterable[tuple[Module, Module]]) -> None:
    """The first of each pair runs on another stream, which is joined once the second has run."""
    side = torch.cuda.Stream()  # type: ignore[no-untyped-call]

    def on_the_side(forward: Any, x: torch.Tensor) -> Any:
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            return forward(x)

    for first, last in pairs:
        first.forward = partial(on_the_side, first.forward)
        last.register_forward_hook(lambda *_: torch.cuda.current_stream().wait_stream(side))


def overlap_adapters(model: Any) -> None:
    adapted = [each for each in model.modules() if hasattr(each, "lora_B")]
    run_beside((each.base_layer, each.lora_B["default"]) for each in adapted)


def overlap_shared_experts(model: Any) -> None:
    """Its gate is the first thing to run after the routed experts."""
    blocks = [layer.mlp for layer in model.model.layers]
    run_beside((each.shared_expert, each.shared_expert_gate) for each in blocks)
