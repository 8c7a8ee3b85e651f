"""Gives hints beside real PyTorch, and prints what happened as JSON."""

import json
import weakref

import shared_expert
import sidestream
import torch


def run_experts():
    _, step, _ = shared_expert.build("hints", small=True)
    step()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step()
    graph.replay()
    torch.cuda.synchronize()


def is_reused_before_the_join(use, **options):
    """Whether the allocator hands the home stream a block that a lane may still be reading."""
    x = torch.empty(8, 1 << 10, device="cuda")
    address = x.data_ptr()
    with sidestream.lane("shared", **options):
        use(x)
    del x
    reused = torch.empty(8, 1 << 10, device="cuda").data_ptr() == address
    sidestream.join("shared")
    return reused


def swap_storage(x):
    x.neg()
    x.data = torch.empty(1, device="cuda")


def lifetimes():
    x = torch.empty(4, device="cuda")
    alive = weakref.ref(x.untyped_storage())
    with sidestream.lane("shared"), sidestream.lane("comm", priority=sidestream.HIGH):
        x.neg()
    del x
    steps = [alive() is not None]
    for name in ("copy", "comm", "shared"):
        sidestream.join(name)
        steps.append(alive() is not None)
    return steps


def streams():
    side = torch.cuda.Stream(device=1)
    with sidestream.lane(0, stream=side) as lane:
        current = torch.cuda.current_stream()
        inside = [current.device_index, current.cuda_stream == lane.cuda_stream]
        inside += [lane.cuda_stream != side.cuda_stream, torch.ones(2, device="cuda").device.index]
    sidestream.join(stream=side)
    return [*inside, torch.cuda.current_device(), torch.cuda.current_stream().cuda_stream]


def prefetches():
    module = torch.nn.Linear(64, 32, device="cuda")
    return [
        sidestream.prefetch(module),
        sidestream.prefetch([module.weight.T[:, :2], torch.zeros(9), None], wait="host"),
        sidestream.prefetch(module.state_dict(), max_bytes=1024, wait="stream"),
    ]


def refusal_in_capture():
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        torch.ones(2, device="cuda")
        try:
            sidestream.synchronize()
        except sidestream.Error as error:
            return str(error)
    return None


with torch.no_grad():
    run_experts()
    stats = sidestream.stats()
    print(
        json.dumps(
            {
                "forks": [stats["hint_forks"], stats["hint_forks_declined"]],
                "reused": {
                    "argument": is_reused_before_the_join(torch.neg),
                    "list": is_reused_before_the_join(lambda x: torch.cat(tensors=[x, x])),
                    "pointer": is_reused_before_the_join(torch.Tensor.data_ptr),
                    "swapped": is_reused_before_the_join(swap_storage),
                    "held": is_reused_before_the_join(sidestream.hold, track=False),
                    "untracked": is_reused_before_the_join(torch.neg, track=False),
                },
                "alive": lifetimes(),
                "streams": streams(),
                "prefetched": prefetches(),
                "refusal": refusal_in_capture(),
            }
        )
    )
