"""Captures and replays steps once each, and writes PyTorch's account of them for sim-compare."""

import argparse
import json
from pathlib import Path

import torch
from footprints.account import Account


def chains():
    """Kernels alone, whose races the simulator cannot see, and which reuse their temporaries."""
    rows = torch.empty(6, 256, device="cuda")
    return lambda: [torch.neg(row * 2 + 1, out=row) for row in rows]


def steps_of(options):
    if options.chains:
        return [chains()]
    if options.cases:
        from footprints.cases import FAMILIES

        return (lambda family=family: list(family()) for family in FAMILIES)
    if options.models:
        from workloads.decode_step import step_of

        return map(step_of, options.models)
    from workloads.random_steps import RandomStep

    return map(RandomStep, range(*options.seeds))


@torch.no_grad()
def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("account", type=Path)
    parser.add_argument("--cases", action="store_true")
    parser.add_argument("--chains", action="store_true")
    parser.add_argument("--models", nargs="+")
    parser.add_argument("--seeds", type=int, nargs=2, metavar=("FIRST", "END"))
    options = parser.parse_args()
    lines = []
    stream = torch.cuda.Stream()
    for launch, step in enumerate(steps_of(options), 1):
        graph, account = torch.cuda.CUDAGraph(), Account()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            step()
            # torch.cuda.graph would collect garbage each time, which takes longer than all else.
            graph.capture_begin()
            with account:
                step()
            graph.capture_end()
            graph.replay()
        torch.cuda.synchronize()
        for operator in account.close():
            nodes = [operator.work.start, operator.work.stop]
            line = {"name": operator.name, "launches": [launch], "nodes": nodes}
            lines.append(
                line | {key: vars(operator)[key] for key in ("inputs", "outputs", "blocks")}
            )
    options.account.write_text("".join(json.dumps(line) + "\n" for line in lines))


if __name__ == "__main__":
    main()
