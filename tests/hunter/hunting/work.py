"""Makes up pieces of work.

Values stay near one, so that no difference is lost in an overflow or an underflow: they start
between 1/4 and 1, alpha makes up for k, and A usually comes from weights, which nothing writes.
"""

from __future__ import annotations

from typing import Any

from hunting.builder import Builder
from hunting.forms import classic_form, lt_form
from hunting.memory_rules import ELEMENT_BYTES
from hunting.order import Buffer
from hunting.placement import WEIGHT_COUNT, Placer
from hunting.program import Op, Operand, op
from hunting.shapes import BLOCK_WORK, PRODUCTS, SCALARS, SCALES, shapes_of
from hunting.work_rules import HOST_KINDS

TWO_KERNEL_K = 256  # from here on the simulator, like cuBLAS, goes through the workspace
MEMSET_BYTES = {"f16": (0x38, 0xB9), "bf16": (0x3F, 0xBF), "f32": (0x3F, 0xBE), "f64": (0x3F, 0xBF)}
PLACEMENT_TRIES = 3
FLAG_BYTES = 64  # a result that is no larger waits for all before it, and so tests little


def alignment(work: Op, key: str, buffer: Buffer) -> int:
    """In elements. cuBLASLt takes an odd address only if its heuristic can be told of it."""
    fields = work.fields
    if work.kind != "lt" or (key in SCALARS and "vector_scalars" not in fields):
        return 1
    if key in ("a", "b", "c", "d") and "heuristic" in fields and "a_scale" not in fields:
        return 1
    return 8 if key == "aux" else 16 // ELEMENT_BYTES[buffer.type]


class Workshop:
    def __init__(self, builder: Builder) -> None:
        self.builder = builder
        self.dice = dice = builder.dice
        self.placer = Placer(dice)
        self.types = [dice.weighted({"f32": 5, "bf16": 2, "f16": 2, "f64": 1})]
        if self.types != ["f32"] and dice.chance(0.4):
            self.types.append("f32")
        self.uses_fp8 = "f32" in self.types and dice.chance(0.2)
        self.batching = dice.pick((0, 0.15, 0.5))
        self.device_scalars = dice.pick((0, 0, 0.1, 0.5))
        self.long_run = False  # then nothing may end the run, and values must not grow
        self.fresh_results = False  # then most work replaces its result, and few are flags
        self.only: list[str] = []  # if set, work writes to no other buffers
        self.newest_workspace = False  # if set, work uses all of that one
        self.buffers: list[Buffer] = []
        self.stock: dict[tuple[str, bool], list[Buffer]] = {}

    def take_stock(self) -> None:
        """Notes the buffers that work may use, until the next call."""
        self.buffers = [each for each in self.builder.state.all(Buffer).values() if each.memory]
        self.stock = {}
        for each in self.buffers:
            weights = each.count == WEIGHT_COUNT
            if each.kind != "pinned" and (weights or not self.only or each.name in self.only):
                self.stock.setdefault((each.type, weights), []).append(each)

    def values(self, type_name: str, *, weights: bool = False) -> list[Buffer]:
        return self.stock.get((type_name, weights), [])

    def on_host(self, type_name: str) -> list[Buffer]:
        return [
            each
            for each in self.buffers
            if each.type == type_name and each.kind in HOST_KINDS and each.count != WEIGHT_COUNT
        ]

    def workspace(self) -> dict[str, Any]:
        """The fields that name one, if there is any."""
        dice = self.dice
        if not (buffers := [each for each in self.buffers if each.type == "scratch"]):
            return {}
        if self.newest_workspace:
            return {"workspace": Operand(buffers[-1].name, 0), "size": buffers[-1].count}
        buffer = (
            buffers[self.builder.thread % len(buffers)] if dice.chance(0.5) else dice.pick(buffers)
        )
        size = buffer.count if dice.chance(0.7) else dice.between(1, buffer.count)
        return {
            "workspace": Operand(buffer.name, dice.pick((0, buffer.count - size))),
            "size": size,
        }

    def place(self, work: Op, sources: dict[str, list[Buffer]], others: list[Buffer]) -> Op | None:
        for key, shape in shapes_of(work).items():
            buffers = sources.get(key, others)
            operand = buffers and self.placer.place(
                shape, buffers, alignment(work, key, buffers[0])
            )
            if not operand:
                return None
            is_flat = key in SCALARS + SCALES or (work.kind in BLOCK_WORK and shape.columns == 1)
            work.fields[key] = Operand(*operand[:2]) if is_flat else operand
        return work

    def add(self, kind: str, stream: str | None, handle: str | None = None) -> bool:
        """Operands that overlap within one call are tried again elsewhere."""
        for _ in range(PLACEMENT_TRIES):
            recent = self.placer.recent.copy()
            type_name = self.dice.pick(self.types)
            if kind in PRODUCTS:
                work = self.product(kind, type_name, stream, handle)
            else:
                work = self.other_work(kind, type_name, stream, handle)
            if work and self.builder.add_op(work):
                return True
            self.placer.recent = recent
        return False

    def fp8_product(self, stream: str | None) -> Op | None:
        dice = self.dice
        work = op(
            "lt", stream=stream, m=8, n=dice.between(1, 3), k=16, transpose_a=True, heuristic=1
        )
        work.fields.update(self.workspace(), alpha=0.75, beta=0.5)
        work.fields.update(dict.fromkeys(SCALES[: dice.between(1, 3)]))
        factors = dict.fromkeys(("a", "b"), self.values("f8", weights=True))
        scales = dict.fromkeys(SCALES, self.values("f32"))
        return self.place(work, factors | scales, self.values(self.types[0].replace("64", "32")))

    def product(
        self, kind: str, type_name: str, stream: str | None, handle: str | None
    ) -> Op | None:
        dice = self.dice
        if kind == "lt" and self.uses_fp8 and dice.chance(0.5):
            return self.fp8_product(stream)
        if kind == "gemv" and type_name not in ("f32", "f64"):
            kind = "gemm"
        batch = dice.between(2, 3) if dice.chance(self.batching) else 0
        if kind == "lt":
            form = lt_form(dice) | (self.workspace() if dice.chance(0.85) else {})
        else:
            form = classic_form(dice, kind, type_name, batch, barriers=not self.long_run)
        in_half = type_name == "f16" and form.get("api") == "typed"
        scalars = self.values(type_name if in_half or type_name == "f64" else "f32")
        on_device = bool(scalars) and not self.long_run and dice.chance(self.device_scalars)
        m, n, k = dice.between(1, 6), dice.between(1, 5), dice.between(1, 3 if on_device else 8)
        copies = max(batch, 1) * (2 if form.get("complex") else 1)
        may_be_flag = dice.chance(0.02 if self.fresh_results else 0.1)
        least = 1 if may_be_flag else FLAG_BYTES // (ELEMENT_BYTES[type_name] * copies) + 1
        while kind != "gemv" and m * n < least:
            m, n = (m + 1, n) if dice.chance(0.5) else (m, n + 1)
        if kind == "gemv":
            m, n = (k, max(n, least)) if (flipped := dice.chance(0.5)) else (max(m, least), k)
            sizes = {"m": m, "n": n, "transpose_a": flipped}
        else:
            if not batch and not on_device and not form.get("epilogue") and dice.chance(0.04):
                m, n, k = min(m, 7), min(n, 7), TWO_KERNEL_K + dice.between(0, 9)
            if form.get("api") == "pointers":
                k |= 1  # with any other k, cuBLAS demands aligned pointers
            sizes = {"m": m, "n": n, "k": k}
            sizes |= {"transpose_a": dice.chance(0.4), "transpose_b": dice.chance(0.2)}
        from_weights = k >= TWO_KERNEL_K or dice.chance(0.8)
        gain = dice.pick((1.3, -1.1) if from_weights and not self.long_run else (0.8, -0.6))
        work = op(
            kind,
            **({"stream": stream} if kind == "lt" else {"handle": handle}),
            **sizes,
            batch=batch,
            **form,
            device_scalars=on_device,
            vector_scalars=on_device and kind == "lt" and dice.chance(0.3),
            alpha=round(gain / (k * (2 if form.get("complex") else 1)) ** 0.5, 3),
            beta=dice.pick((0,) * (16 if self.fresh_results else 1) + (0.5, -0.75, 0.75)),
        )
        sources = dict.fromkeys(SCALARS, scalars)
        sources["a"] = self.values(type_name, weights=from_weights)
        sources["b"] = self.values(type_name, weights=k >= TWO_KERNEL_K)
        widens = form.get("api") != "typed" and type_name in ("f16", "bf16") and dice.chance(0.3)
        outputs = self.values("f32" if widens and "f32" in self.types else type_name)
        return self.place(work, sources, outputs)

    def other_work(
        self, kind: str, type_name: str, stream: str | None, handle: str | None
    ) -> Op | None:
        dice = self.dice
        type_name = "f32" if kind == "kernel" else type_name
        values, host = self.values(type_name), self.on_host(type_name)
        n = dice.pick((1, 2, 3, 5, 8, 12, 20, 48) + (20, 36, 48) * 4 * self.fresh_results)
        if kind in ("scal", "axpy"):
            alpha = dice.pick((-1.125, 0.875) if kind == "scal" else (0.25, -0.375))
            return self.place(op(kind, handle=handle, n=min(n, 12), alpha=alpha), {}, values)
        work = op(kind, stream=stream, n=n)
        if kind in ("copy", "memset") and n <= 8 and dice.chance(0.5):
            work.fields["columns"] = dice.between(2, 5)
        if kind == "memset":
            work.fields["byte"] = dice.pick(MEMSET_BYTES[type_name])
        elif kind in ("upload", "host_write"):
            work.fields["seed"] = dice.between(1, 999)
        elif kind == "kernel" and dice.chance(0.5):
            work.fields["extended"] = 1
        sources = {dice.pick(("from", "to")): host} if kind == "copy" and dice.chance(0.15) else {}
        return self.place(work, sources, host if kind.startswith("host") else values)
