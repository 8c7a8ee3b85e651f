"""The worker for a tensor-parallel Llama on two GPUs, with NCCL's all-reduces in its graph.

The first rank starts the second, passes each request on to it, and answers for both.
"""

from __future__ import annotations

import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from typing import IO, Any

import torch
import torch.distributed as distributed
import transformers
from pytorch_worker import Loop, greedy_decoding, make, release, set_up
from worker_protocol import Options, llama_config, serve

RANKS = 2
SPLIT = ("intermediate_size", "num_attention_heads", "num_key_value_heads")


def add_up(_module: Any, _inputs: Any, part: torch.Tensor) -> None:
    distributed.all_reduce(part)


def decode(options: Options) -> Loop:
    shape = llama_config(options)
    shape["head_dim"] = shape["hidden_size"] // shape["num_attention_heads"]
    shape |= {key: shape[key] // RANKS for key in SPLIT}
    model, weight_bytes = make(transformers.AutoModelForCausalLM, transformers.LlamaConfig(**shape))
    for layer in model.model.layers:
        layer.self_attn.o_proj.register_forward_hook(add_up)
        layer.mlp.down_proj.register_forward_hook(add_up)
    return Loop(options, *greedy_decoding(model, options), weight_bytes)


def serve_as(rank: int, meeting: str, requests: Iterable[str]) -> None:
    device = torch.device("cuda", rank)
    torch.cuda.set_device(device)
    distributed.init_process_group(
        "nccl", f"file://{meeting}", rank=rank, world_size=RANKS, device_id=device
    )
    set_up()
    serve({"decode": decode}, release, requests)
    release()  # NCCL waits for its graphs to go
    distributed.destroy_process_group()


def passed_on(peer: IO[str]) -> Iterator[str]:
    with peer:
        for request in sys.stdin:
            print(request, end="", file=peer, flush=True)
            yield request


def main() -> int:
    if len(sys.argv) > 1:
        serve_as(1, sys.argv[1], sys.stdin)
        return 0
    with tempfile.TemporaryDirectory() as folder:
        meeting = f"{folder}/meeting"
        command = [sys.executable, __file__, meeting]
        peer = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, text=True
        )
        assert peer.stdin
        serve_as(0, meeting, passed_on(peer.stdin))
        return peer.wait()


if __name__ == "__main__":
    sys.exit(main())
