"""Calls that take the paths which OpInfo's small samples do not. All their kernels are decoded."""

import torch
from torch.nn import functional as F

BF16, F32 = torch.bfloat16, torch.float32


def new(*shape, dtype=BF16):
    return torch.empty(shape, dtype=dtype, device="cuda")


def index(*shape, dtype=torch.int64):
    return torch.empty(shape, dtype=dtype, device="cuda")


def spread(*shape, dtype=BF16):
    """With holes along every dim, and off the start of its storage."""
    return new(*(2 * size + 1 for size in shape), dtype=dtype)[(slice(1, None, 2),) * len(shape)]


def elementwise():
    for dtype in (BF16, F32, torch.float64, torch.int64):
        for x in (new(3, 700, dtype=dtype), new(701, dtype=dtype)[1:], spread(3, 5, dtype=dtype)):
            yield from (x + x, x * 2, 2 - x, x > 0, x == 1, x < x, -x, x.clone().fill_(1), x.abs())
            yield from (x.float(), x.bfloat16(), x.half(), x.bool(), x.cos(), x.pow(2), x.rsqrt())
            yield from (x * new(x.shape[-1], dtype=F32), x + new(1, dtype=F32), x.clamp(0, 1))
            yield torch.where(x > 0, x, x)
    yield from (F.silu(new(2, 512)), F.gelu(new(2, 512)), new(9, 9).to(torch.float8_e4m3fn))
    yield new(2, 1, 8, 64).expand(2, 4, 8, 64).contiguous()
    yield spread(3, 4, 5, 6).add_(1)
    yield from (torch.frexp(new(300, dtype=F32)), torch.frexp(spread(4, 5, dtype=F32)))


def arange():
    for dtype in (torch.int64, torch.int32, torch.uint8, F32, BF16, torch.float64):
        yield torch.arange(200, dtype=dtype, device="cuda")


def reductions():
    for x in (new(1 << 20, dtype=F32), new(4, 1 << 18), new(1 << 16, 8), spread(3, 4, 50)):
        for dim in range(x.dim()):
            yield from (x.sum(dim), x.mean(dim), x.argmax(dim), x.max(dim), x.amin(dim))
            yield from (torch.var_mean(x, dim), x.aminmax(dim=dim), x.norm(dim=dim), x.any(dim))
    yield torch.sum(new(5, 6, 7), (0, 2), out=spread(6))


def cat():
    for dim in range(3):
        yield torch.cat([new(2, 4, 64), new(2, 4, 64)], dim)
        yield torch.cat([new(3, 5, 7), new(3, 5, 7), new(0)], dim)
        yield torch.cat([spread(2, 3, 4), new(2, 3, 4)], dim)
        yield torch.cat([new(2 * 3 * 4 + 1)[1:].view(2, 3, 4)] * 2, dim)
    yield torch.cat([new(2, 8, dtype=F32) for _ in range(150)], 1)
    yield torch.stack([new(2, 16), new(2, 16)], 1)
    yield torch.cat([new(2, 3, 4, 5).contiguous(memory_format=torch.channels_last)] * 2, 1)


def indexing():
    for x in (new(40, 256), new(40, 7), spread(40, 3), new(40, 256, dtype=F32)):
        for count in (1, 3, 30):
            rows, part = index(count), new(count, x.shape[1], dtype=x.dtype)
            wide = rows[:, None].expand(count, x.shape[1])
            yield from (x[rows], x[rows, rows], x[:, rows], F.embedding(rows, x), x.gather(0, wide))
            yield from (x.index_select(0, rows.int()), x.index_select(1, rows))
            yield from (x.index_copy_(0, rows, part), x.index_put_((rows,), part))
            yield from (x.index_add_(0, rows, part), x.index_fill_(0, rows, 1))
            yield from (x.scatter_(0, wide, part), x.scatter_add_(0, wide, part))
            yield x.scatter_(0, wide, 1)
    yield new(41)[1:].index_add_(0, index(3), new(3))


def softmax():
    for length in (5, 128, 1000, 2049, 5000, 20000, 150000):
        x = new(3, length)
        yield from (x.softmax(-1), x.log_softmax(-1), x.half().softmax(-1, dtype=F32), x.softmax(0))


def norms():
    for length in (256, 255):
        for dtype in (BF16, F32):
            x, weight = new(3, length, dtype=dtype), new(length, dtype=dtype)
            yield from (F.layer_norm(x, [length]), F.layer_norm(x, [length], weight, weight.neg()))
            yield from (F.rms_norm(x, [length]), F.rms_norm(x, [length], weight))


def sorts():
    for x in (
        new(1, 60, dtype=F32),
        new(5, 300),
        spread(3, 40, 4),
        index(2, 3, 1000, dtype=torch.int32),
    ):
        for dim, size in enumerate(x.shape):
            yield from (x.topk(min(k, size), dim) for k in (1, 8, 100, 200))
            yield from (
                x.topk(size, dim, largest=False, sorted=False),
                x.sort(dim=dim, stable=True),
            )


FAMILIES = [elementwise, arange, reductions, cat, indexing, softmax, norms, sorts]
