"""Stretches of a program that reuse memory as a caching allocator does, so that twins rename."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from hunting.dice import Dice
from hunting.graph_episodes import GraphEpisodes
from hunting.order import Buffer
from hunting.placement import WEIGHT_COUNT, Placer
from hunting.program import Operand
from hunting.shapes import Shape

ARENA_COUNT = 768
BLOCKS_COUNT = 640  # the rest of an arena holds inputs, which nothing writes
MOST_LIVE_BLOCKS = 3
MIX = {"gemm": 10, "lt": 4, "gemv": 1, "copy": 1, "memset": 1, "scal": 0.2}


class CachingPlacer(Placer):
    """A result takes the first free place of an arena, and an input is a part of a live block."""

    def __init__(self, dice: Dice, arena: int) -> None:
        super().__init__(dice)
        self.start = arena * ARENA_COUNT
        self.granule = dice.pick(
            (1, 8, 64)
        )  # with a small one, blocks overlap earlier ones in part
        self.live: dict[str, list[range]] = defaultdict(list)
        self.fresh = range(0)  # the result of the work that is being placed
        self.read: list[tuple[str, range]] = []  # by the work before

    def steps(self, shape: Shape) -> tuple[int, int]:
        if self.dice.chance(0.15):
            return super().steps(shape)
        return shape.rows, shape.rows * shape.columns * (shape.batch > 1)

    def allocate(self, buffer: str, extent: int, alignment: int) -> int:
        for name, block in self.read:
            if block in self.live[name] and self.dice.chance(0.8):
                self.live[name].remove(block)
        self.read.clear()
        live = self.live[buffer]
        while len(live) >= MOST_LIVE_BLOCKS:
            live.remove(self.dice.pick(live))
        offset = 0
        for block in sorted(live, key=lambda each: each.start):
            if offset + extent <= block.start:
                break
            offset = block.stop + -block.stop % max(alignment, self.granule)
        live.append(range(offset, offset + extent))
        return offset

    def find(self, buffer: str, extent: int) -> int:
        """Now and then it reaches past its block."""
        dice, overreach = self.dice, self.dice.pick((0,) * 12 + (1, 30))
        blocks = [each for each in self.live[buffer] if each != self.fresh]
        blocks = [each for each in blocks if len(each) + overreach >= extent]
        if blocks and dice.chance(0.6):
            block = blocks[-1] if dice.chance(0.7) else dice.pick(blocks)
            self.read.append((buffer, block))
            return block.start + dice.pick((0, 0, len(block) + overreach - extent))
        return ARENA_COUNT - extent

    def place(self, shape: Shape, buffers: Sequence[Buffer], alignment: int = 1) -> Operand | None:
        buffer = buffers[0]
        if buffer.count == WEIGHT_COUNT or buffer.kind == "pinned":
            return super().place(shape, buffers, alignment)
        leading, stride = (step + -step % alignment for step in self.steps(shape))
        extent, alignment = shape.extent(leading, stride), alignment * shape.unit
        if shape.writes and self.dice.chance(0.85):
            offset = self.allocate(buffer.name, extent, alignment)
        else:
            self.fresh = range(0) if shape.writes else self.fresh
            offset = self.find(buffer.name, extent)
        if shape.writes:
            self.fresh = range(offset, offset + extent)
        if offset < 0 or offset + extent > (BLOCKS_COUNT if shape.writes else ARENA_COUNT):
            return None
        return Operand(buffer.name, self.start + offset - offset % alignment, leading, stride)


class AllocatorEpisodes:
    def __init__(self, graphs: GraphEpisodes) -> None:
        self.graphs = graphs
        self.episodes = graphs.episodes
        self.builder = graphs.builder
        self.dice = graphs.dice
        self.heaps: list[str] = []

    @contextmanager
    def allocating(self, arena: int = 0) -> Iterator[None]:
        """Meanwhile all work takes its memory from that half of one allocation for each type."""
        builder, shop = self.builder, self.episodes.shop
        if not self.heaps or not set(self.heaps) <= builder.state.all(Buffer).keys():
            self.heaps = [builder.name("b") for _ in shop.types]
            for name, type_name in zip(self.heaps, shop.types, strict=True):
                kind = self.dice.weighted({"device": 8, "mapped": 2, "managed": 0.3})
                builder.add("alloc", buffer=name, kind=kind, type=type_name, count=2 * ARENA_COUNT)
        usual = shop.placer, shop.only, shop.fresh_results
        shop.placer, shop.only, shop.fresh_results = (
            CachingPlacer(self.dice, arena),
            self.heaps,
            True,
        )
        yield
        shop.placer, shop.only, shop.fresh_results = usual

    def capture(self, arena: int = 0) -> str | None:
        """Often it ends by clearing some of the blocks, as later work would overwrite them."""
        builder, dice, graphs = self.builder, self.dice, self.graphs
        with self.allocating(arena), graphs.capturing(stream := graphs.idle_stream()) as graph:
            recipe = [dice.weighted(MIX) for _ in range(dice.between(6, 16))]
            self.episodes.follow(recipe if graph else [], stream)
            for name in self.heaps if graph and dice.chance(0.7) else ():
                block = {"to": Operand(name, arena * ARENA_COUNT), "n": dice.pick((40, 200, 400))}
                builder.add("memset", stream=stream, **block, byte=0x3F)
        return graph

    def replay(self) -> None:
        self.graphs.launch(self.graphs.instantiate(self.capture()))

    def replay_two(self) -> None:
        """From the same bytes in turn, or from the two halves at once."""
        arenas = self.dice.pick(((0, 0), (0, 1), (0, 1)))
        for name in [self.graphs.instantiate(self.capture(arena)) for arena in arenas]:
            self.graphs.launch(name, 1)

    def with_any_graph(self) -> None:
        """Forks, edits, clones and updates."""
        graphs = self.graphs
        with self.allocating():
            self.dice.pick((graphs.replay, graphs.edit, graphs.derive, graphs.update))()
