"""Mixture-of-experts layers at batch 1, whose shared expert does not depend on the routed ones.

Kernels lie between its GEMMs, so outside a graph the shim cannot see that. The forms are `serial`,
`hints`, and `streams`, which is the same overlap written by hand.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch.nn.functional import linear, rms_norm, silu


@dataclass(frozen=True)
class Shape:
    layers: int
    hidden: int
    expert_width: int
    shared_width: int
    routed: int  # the experts that a token takes


FULL = Shape(layers=8, hidden=2048, expert_width=1408, shared_width=2816, routed=6)
SMALL = Shape(layers=2, hidden=64, expert_width=32, shared_width=96, routed=2)


def random_weight(*shape: int) -> torch.Tensor:
    return torch.randn(shape, device="cuda", dtype=torch.bfloat16) * float(shape[-1] ** -0.5)


class Layer:
    """The routing is fixed, so a step needs no wait for the host and reads no other expert."""

    def __init__(self, shape: Shape) -> None:
        self.router = random_weight(shape.routed, shape.hidden)
        self.routed_in = random_weight(shape.routed * 2 * shape.expert_width, shape.hidden)
        self.routed_out = random_weight(shape.routed, shape.hidden, shape.expert_width)
        self.shared_in = random_weight(2 * shape.shared_width, shape.hidden)
        self.shared_out = random_weight(shape.hidden, shape.shared_width)

    def weight_bytes(self) -> int:
        return sum(weight.nbytes for weight in vars(self).values())

    def shared(self, x: torch.Tensor) -> torch.Tensor:
        gate, up = linear(x, self.shared_in).chunk(2, dim=-1)
        return linear(silu(gate) * up, self.shared_out)

    def routed(self, x: torch.Tensor) -> torch.Tensor:
        shares = linear(x, self.router).softmax(dim=-1).view(-1, 1, 1)
        gate, up = linear(x, self.routed_in).view(len(self.router), 1, -1).chunk(2, dim=-1)
        return (torch.bmm(silu(gate) * up, self.routed_out.mT) * shares).sum(dim=0)


def serial() -> Callable[[Layer, torch.Tensor], torch.Tensor]:
    return lambda layer, x: layer.shared(x) + layer.routed(x)


def with_hints() -> Callable[[Layer, torch.Tensor], torch.Tensor]:
    import sidestream

    def experts(layer: Layer, x: torch.Tensor) -> torch.Tensor:
        with sidestream.lane("shared"):
            shared = layer.shared(x)
        routed = layer.routed(x)
        sidestream.join()
        return shared + routed

    return experts


def with_streams() -> Callable[[Layer, torch.Tensor], torch.Tensor]:
    side = torch.cuda.Stream()  # type: ignore[no-untyped-call]

    def experts(layer: Layer, x: torch.Tensor) -> torch.Tensor:
        home = torch.cuda.current_stream()
        side.wait_stream(home)
        with torch.cuda.stream(side):
            shared = layer.shared(x)
        routed = layer.routed(x)
        home.wait_stream(side)
        return shared + routed

    return experts


def build(form: str, small: bool) -> tuple[torch.Tensor, Callable[[], torch.Tensor], int]:
    """The input to refill, a step that reads it, and the bytes of weights that a step reads."""
    shape = SMALL if small else FULL
    experts = {"serial": serial, "hints": with_hints, "streams": with_streams}[form]()
    layers = [Layer(shape) for _ in range(shape.layers)]
    token = random_weight(1, shape.hidden)

    def step() -> torch.Tensor:
        x = token
        for layer in layers:
            x = x + experts(layer, rms_norm(x, (shape.hidden,)))
        return x

    return token, step, sum(layer.weight_bytes() for layer in layers)
