"""A Python loop over experts, as Mixtral's with the routing fixed. The forms are `serial`, and
`streams`, which spreads the experts over 16 by hand."""

from __future__ import annotations

from collections.abc import Callable

import torch
from shared_expert import random_weight
from torch.nn.functional import linear, silu

STREAMS, TOKENS_OF_AN_EXPERT = 16, 2


def build(
    form: str, experts: int, hidden: int, width: int
) -> tuple[torch.Tensor, Callable[[], torch.Tensor], int]:
    """The input to refill, a step that reads it, and the bytes of weights that a step reads."""
    tokens = random_weight(experts * TOKENS_OF_AN_EXPERT, hidden)
    shares = random_weight(experts, TOKENS_OF_AN_EXPERT, 1)
    first, second = random_weight(experts, 2 * width, hidden), random_weight(experts, hidden, width)
    routes = torch.randperm(len(tokens)).view(experts, -1).cuda()
    streams = [torch.cuda.Stream() for _ in range(STREAMS)]  # type: ignore[no-untyped-call]

    def expert(number: int) -> torch.Tensor:
        gate, up = linear(tokens[routes[number]], first[number]).chunk(2, dim=-1)
        return linear(silu(gate) * up, second[number]) * shares[number]

    def serial() -> torch.Tensor:
        result = torch.zeros_like(tokens)
        for number in range(experts):
            result.index_add_(0, routes[number], expert(number))
        return result

    def on_streams() -> torch.Tensor:
        home, result = torch.cuda.current_stream(), torch.zeros_like(tokens)
        for stream in streams[:experts]:
            stream.wait_stream(home)
        parts = []  # kept, so that no stream reuses one before it has been added
        for number in range(experts):
            with torch.cuda.stream(stream := streams[number % STREAMS]):
                parts.append(expert(number))
            home.wait_stream(stream)
            result.index_add_(0, routes[number], parts[-1])
        return result

    return tokens, {"serial": serial, "streams": on_streams}[form], first.nbytes + second.nbytes
