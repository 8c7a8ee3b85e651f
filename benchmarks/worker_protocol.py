"""The worker's side of the protocol in docs/performance.md, and the shapes that it names."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Protocol

Options = dict[str, str]
# The simulator runs no kernel of PyTorch's, so there the results mean nothing.
RESULTS_ARE_REAL = "SIDESTREAM_SIM" not in os.environ


class Case(Protocol):
    weight_bytes: int  # that a step reads

    def run(self, steps: int, seed: int) -> tuple[list[float], str]:
        """The microseconds of each step, or their mean alone, and a hash of the results."""


def llama_config(options: Options) -> dict[str, Any]:
    names = {
        "num_hidden_layers": "layers",
        "hidden_size": "hidden",
        "intermediate_size": "feed_forward",
        "num_attention_heads": "heads",
        "num_key_value_heads": "kv_heads",
        "vocab_size": "vocabulary",
        "max_position_embeddings": "context",
    }
    return {theirs: int(options[ours]) for theirs, ours in names.items()}


def reply(microseconds: list[float], digest: str, weight_bytes: int) -> None:
    fields = {"hash": digest, "weight_bytes": weight_bytes, "microseconds": microseconds}
    print(f"\nreply {json.dumps(fields)}", flush=True)


def serve(
    builders: Mapping[str, Callable[[Options], Case]],
    release: Callable[[], None] = lambda: None,
    requests: Iterable[str] = sys.stdin,
) -> None:
    cases: dict[str, Case] = {}
    for line in requests:
        if line == "drop\n":
            cases.clear()
            release()
            reply([], "", 0)
            continue
        steps, seed, name = line.strip().split(" ", 2)
        if name not in cases:
            kind, *words = name.split()
            cases[name] = builders[kind](dict(word.split("=", 1) for word in words))
        outcome = cases[name].run(int(steps), int(seed)) if int(steps) else ([], "")
        reply(*outcome, cases[name].weight_bytes)
