"""A tensor-parallel decoder under torchrun. Its step is one graph, with NCCL's all-reduces in it.

Each rank prints its rank and its process.
"""

import argparse
import os
import subprocess

import torch
import torch.distributed as distributed
from torch.nn.functional import linear, rms_norm, silu

WIDTH = 64
LAYERS = 3

Layer = list[torch.Tensor]


def step(x: torch.Tensor, layers: list[Layer], head: torch.Tensor) -> torch.Tensor:
    for gate, up, down in layers:
        normed = rms_norm(x, [WIDTH])
        gated, raised = linear(normed, gate), linear(normed, up)
        part = linear(silu(gated) * raised, down)
        distributed.all_reduce(part)
        x = x + part
    # NCCL may share the block of a gather's result with its peers, and the copy is in that block.
    logits = x.new_empty(distributed.get_world_size(), WIDTH)
    distributed.all_gather_into_tensor(logits, linear(x.clone(), head))
    return logits


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replays", type=int, default=3)
    parser.add_argument("--abort", action="store_true", help="wait for no transfer at the end")
    parser.add_argument("--free", type=int, nargs="+", help="the MiB that each rank leaves free")
    parser.add_argument("--command", help="sidestream's, for --off")
    parser.add_argument("--off", type=int, nargs=3, metavar=("RANK", "FROM", "UNTIL"))
    return parser.parse_args()


def main() -> None:
    options = parse_options()
    rank = int(os.environ["RANK"])
    device = torch.device("cuda", rank % torch.cuda.device_count())
    torch.cuda.set_device(device)
    distributed.init_process_group("nccl", device_id=device)
    layers = [[torch.ones(WIDTH, WIDTH).to(device) for _ in range(3)] for _ in range(LAYERS)]
    head = torch.ones(WIDTH, WIDTH).to(device)
    x = torch.ones(1, WIDTH).to(device)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.stream(stream := torch.cuda.Stream()):
        step(x, layers, head)
    room = torch.cuda.mem_get_info()[0] - (options.free[rank] << 20) if options.free else 0
    ballast = torch.empty(room, dtype=torch.uint8, device=device)
    with torch.cuda.graph(graph, stream=stream):
        step(x, layers, head)

    switched, first, last = options.off or (None, 0, 0)
    switches = {first: "off", last: "on"} if rank == switched else {}
    for replay in range(options.replays):
        if replay in switches:
            subprocess.run([options.command, switches[replay], str(os.getpid())], check=True)
        graph.replay()
        torch.cuda.synchronize()
    print(f"{rank} {os.getpid()}\n", end="", flush=True)
    # NCCL waits here until the last graph that holds its user objects is gone.
    del graph, ballast
    if options.abort:
        distributed.group.WORLD.abort()
    else:
        distributed.destroy_process_group()


if __name__ == "__main__":
    main()
