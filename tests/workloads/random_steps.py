"""Captures seeded random steps of views, in-place updates and aliases, and prints a hash of all
that their replays leave. Each step gives the same bits every time: no operator's result overlaps
another of its operands, and no index that is written through repeats.

An ordinary PyTorch program: it needs a CUDA device and nothing from the network.
"""

import argparse
import hashlib
import random

import torch
from torch import Tensor
from torch.nn import functional

DTYPES = [torch.bfloat16, torch.float32]
MOST_VALUES = 6
REPLAYS = 2


class RandomStep:
    """Every value is a matrix of one shape: an operator's result, or a view into an arena."""

    def __init__(self, seed: int) -> None:
        self.seed = seed
        self.chance = random.Random(seed)
        self.rows = self.chance.choice([1, 2, 5, 16, 33])
        self.columns = self.chance.choice([3, 8, 64, 256])
        self.length = self.chance.randint(10, 60)
        torch.manual_seed(seed)
        room = 6 * (self.rows + 2) * (self.columns + 2)
        self.arenas = [torch.randn(room).to(DTYPES[i % 2]).cuda() for i in range(4)]
        square = torch.randn(self.columns, self.columns) / self.columns**0.5
        self.weights = {dtype: square.to(dtype).cuda() for dtype in DTYPES}
        self.order = torch.randperm(self.rows).cuda()
        self.values: list[Tensor] = []

    def view_into(self, arena: Tensor) -> Tensor:
        step, gap = self.chance.choice([1, 1, 2]), self.chance.choice([0, 0, 1, 2])
        strides = self.chance.choice(
            [(step * self.columns + gap, step)] * 3 + [(step, step * self.rows + gap)]
        )
        # Views that just touch, or share one element, are the hard cases.
        size = self.rows * self.columns
        offset = self.chance.randrange(3) * size + self.chance.choice([0, 0, 0, 1, size - 1])
        return arena.as_strided((self.rows, self.columns), strides, offset)

    def any_value(self) -> Tensor:
        if self.values and self.chance.random() < 0.6:
            return self.chance.choice(self.values)
        return self.view_into(self.chance.choice(self.arenas))

    def other_than(self, first: Tensor) -> Tensor:
        while True:
            value = self.any_value()
            if value.untyped_storage().data_ptr() != first.untyped_storage().data_ptr():
                return value

    def apply(self) -> Tensor | None:
        x = self.any_value()
        y = self.other_than(x)
        rows = self.order[: self.chance.randint(1, self.rows)]
        wide = self.order[:, None].expand(x.shape)
        dim, cut = self.chance.randrange(2), self.columns // 2
        results = [
            lambda: x + y,
            lambda: x * y[:1],
            lambda: functional.silu(x),
            lambda: x.to(self.chance.choice(DTYPES), copy=True),
            lambda: torch.where(x > y, x, x.cos()),
            lambda: x - y.mean(dim, keepdim=True),
            lambda: x + y.max(dim, keepdim=True)[1],
            lambda: x + torch.arange(self.columns, device="cuda"),
            lambda: torch.cat([x[:, cut:], y[:, :cut].to(x.dtype)], 1),
            lambda: x[self.order],
            lambda: x.index_select(0, self.order),
            lambda: x.gather(0, wide),
            lambda: x + y.topk(min(2, y.size(dim)), dim)[0].sum(dim, keepdim=True),
            lambda: x.softmax(dim),
            lambda: functional.layer_norm(x, [self.columns], y[0].to(x.dtype)),
            lambda: functional.rms_norm(x, [self.columns]),
            lambda: functional.linear(x, self.weights[x.dtype]),
            lambda: functional.linear(y, self.weights[y.dtype]),
        ]
        updates = [
            lambda: x.add_(y),
            lambda: x.mul_(0.5),
            lambda: x.copy_(y),
            lambda: x[-1, -1:].fill_(1),
            lambda: x[:, :cut].tanh_(),
            lambda: torch.sum(y, 0, dtype=x.dtype, out=x[0]),
            lambda: x.index_copy_(0, rows, y[: len(rows)].to(x.dtype)),
            lambda: x.index_add_(0, rows, y[: len(rows)].to(x.dtype)),
            lambda: x.index_put_((rows,), y[: len(rows)].to(x.dtype)),
            lambda: x.scatter_(0, wide, y.to(x.dtype)),
        ]
        if self.chance.random() < 0.6:
            result: Tensor = self.chance.choice(results)()  # type: ignore[no-untyped-call]
            return result
        self.chance.choice(updates)()  # type: ignore[no-untyped-call]
        return None

    def __call__(self) -> list[Tensor]:
        self.chance = random.Random(self.seed)
        self.values = []
        for _ in range(self.length):
            if (result := self.apply()) is not None:
                self.values.append(result)
            # The allocator then hands the block out again.
            if len(self.values) > self.chance.randint(1, MOST_VALUES):
                del self.values[self.chance.randrange(len(self.values))]
        return self.values + self.arenas


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs=2, default=[0, 200], metavar=("FIRST", "END"))
    for seed in range(*parser.parse_args().seeds):
        step = RandomStep(seed)
        step()
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            outputs = step()
        digest = hashlib.sha256()
        for _ in range(REPLAYS):
            graph.replay()
            for output in outputs:
                digest.update(output.cpu().contiguous().view(-1).view(torch.uint8).numpy().data)
        print(f"sha256 {seed} {digest.hexdigest()}")


if __name__ == "__main__":
    main()
