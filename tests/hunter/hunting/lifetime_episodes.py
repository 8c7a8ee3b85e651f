"""Stretches of a program in which things go, or change, as early as its own order allows."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from hunting.flag_rules import WAYS_TO_RAISE
from hunting.graph_episodes import GraphEpisodes
from hunting.order import Buffer
from hunting.program import Operand
from hunting.state import Exec, Graph, Handle, Stream

LAUNCHES_OF_A_SEARCH = 350  # with some to spare


class LifetimeEpisodes:
    def __init__(self, graphs: GraphEpisodes) -> None:
        self.graphs = graphs
        self.episodes = graphs.episodes
        self.shop = graphs.episodes.shop
        self.builder = graphs.builder
        self.dice = graphs.dice

    def stream_to_stall(self) -> str:
        streams = self.builder.state.all(Stream).items()
        names = [name for name, each in streams if not each.blocking and not each.capture]
        if names:
            return self.dice.pick(names)
        self.builder.add("stream", stream=(name := self.builder.name("s")))
        return name

    def moving_stream(self) -> str:
        name = self.episodes.stream()
        is_stalled = self.builder.find_stream(name) is self.builder.state.stalled
        return "per-thread" if is_stalled else name

    @contextmanager
    def stalled(self) -> Iterator[None]:
        """Any wait that the shim adds meanwhile is a deadlock."""
        stream = self.stream_to_stall()
        began = not self.builder.state.stalled and self.builder.offer("stall", stream=stream)
        if began and self.dice.chance(0.3):
            self.episodes.follow(self.episodes.recipe(1, 3), stream)
        elif began and (names := list(self.builder.state.all(Exec))) and self.dice.chance(0.5):
            self.builder.add("launch", exec=self.dice.pick(names), stream=stream)
        yield
        if began:
            self.builder.offer("resume")

    def destroy_any_graph(self) -> None:
        if names := list(self.builder.state.all(Exec)):
            self.builder.offer("destroy_exec", exec=self.dice.pick(names))
        if names := list(self.builder.state.all(Graph)):
            self.builder.offer("destroy_graph", graph=self.dice.pick(names))

    def replace_lt(self) -> None:
        self.builder.offer("new_lt")
        self.builder.offer("destroy_old_lt")

    def while_stalled(self) -> None:
        graphs, episodes = self.graphs, self.episodes
        if self.dice.chance(0.6):
            graphs.replay()
        choices = (
            *(graphs.replay, graphs.replay, graphs.launch_any, episodes.run, episodes.look),
            *(episodes.replace_buffer, episodes.replace_buffer, episodes.replace_stream),
            *(self.destroy_any_graph, self.replace_lt, self.free_midway),
        )
        with self.stalled():
            for _ in range(self.dice.between(1, 3)):
                self.dice.pick(choices)()

    def new_signal(self) -> dict[str, Any]:
        """The fields of a line that tells others how far a stream has come."""
        builder, dice = self.builder, self.dice
        if dice.chance(0.35):
            return {"event": builder.name("e")}
        way, name = dice.pick(list(WAYS_TO_RAISE)), builder.name("b")
        builder.add("alloc", buffer=name, kind=dice.pick(WAYS_TO_RAISE[way]), type="flag", count=1)
        return {"flag": Operand(name, 0), "by": way}

    def send(self, signal: dict[str, Any], stream: str, *, captured: bool) -> None:
        if "event" in signal:
            self.builder.add("record", **signal, stream=stream, external=captured)
        else:
            self.builder.add("raise_flag", **signal, stream=stream)

    def release_after(self, signal: dict[str, Any], buffer: Buffer) -> None:
        """Frees the buffer and makes another, if the signal alone shows that it is out of use."""
        builder, stream = self.builder, self.moving_stream()
        in_stream_order = buffer.kind == "pool" and self.dice.chance(0.7)
        if "flag" in signal:
            builder.add("await_flag", flag=signal["flag"], stream=stream)
            if not in_stream_order:
                builder.add("sync", stream=stream)
        elif in_stream_order:
            builder.add("wait", **signal, stream=stream)
        else:
            builder.add(self.dice.pick(("sync", "poll")), **signal)
        if in_stream_order:
            builder.offer("free_async", buffer=buffer.name, stream=stream)
        else:
            builder.offer("unmap" if buffer.kind == "mapped" else "free", buffer=buffer.name)
        if not buffer.memory and buffer.kind == "mapped":
            self.episodes.remap(buffer)
        elif not buffer.memory:
            self.episodes.new_buffer(buffer.type, buffer.count)

    def weights_that_go_at_once(self) -> list[Buffer]:
        """Freeing other memory waits for the device, and so can never come too early."""
        self.shop.take_stock()
        for each in self.shop.values(self.shop.types[0], weights=True):
            if each.kind not in ("mapped", "pool") and self.builder.add("free", buffer=each.name):
                self.episodes.new_buffer(each.type, each.count, self.dice.pick(("mapped", "pool")))
        self.shop.take_stock()
        return self.shop.values(self.shop.types[0], weights=True)

    def free_midway(self) -> None:
        """Work signals that it is done with its weights, and they go while the rest is pending."""
        builder, dice, graphs = self.builder, self.dice, self.graphs
        weights, signal = self.weights_that_go_at_once(), self.new_signal()
        stalls = not builder.state.stalled and dice.chance(0.4)
        stream = self.stream_to_stall() if stalls else graphs.idle_stream()

        def work(*, captured: bool) -> None:
            self.episodes.follow(["scal", "axpy", "gemm", dice.pick(("gemm", "lt"))], stream)
            self.send(signal, stream, captured=captured)
            if stalls:
                builder.offer("stall", stream=stream)
            self.episodes.follow(["scal"], stream)

        if dice.chance(0.15):
            work(captured=False)
        else:
            with graphs.capturing(stream) as graph:
                work(captured=bool(graph))
            if name := graphs.instantiate(graph):
                builder.add("launch", exec=name, stream=stream if stalls else self.moving_stream())
                if dice.chance(0.5):
                    builder.add("destroy_exec", exec=name)
        for each in weights:
            self.release_after(signal, each)
        if stalls:
            builder.offer("resume")

    def change_handles(self) -> None:
        builder, dice = self.builder, self.dice
        for handle in builder.state.all(Handle):
            way = dice.between(0, 4)
            if way < 2:
                self.episodes.change_modes(handle)
            elif way == 2 and (workspace := self.shop.workspace()):
                builder.add("set_workspace", handle=handle, **workspace)
            elif way == 3:
                builder.add("set_stream", handle=handle, stream=self.episodes.stream())
            elif way == 4:
                builder.add("destroy_handle", handle=handle)

    def change_after_capture(self) -> None:
        """A graph must run as it was captured, whatever became of its handles."""
        builder, dice, graphs = self.builder, self.dice, self.graphs
        handles = len(builder.state.all(Handle))
        graph = graphs.capture(graphs.layer())
        name = graphs.instantiate(graph) if dice.chance(0.3) else None
        graphs.launch(name, 1)
        self.change_handles()
        if dice.chance(0.3):
            self.replace_lt()
        if dice.chance(0.3):
            self.episodes.run()
        name = name or graphs.instantiate(graph)
        if graph and dice.chance(0.5):
            builder.add("destroy_graph", graph=graph)
        graphs.launch(name)
        for _ in range(handles - len(builder.state.all(Handle))):
            builder.add("handle", handle=builder.name("h"))

    def recapture(self) -> None:
        """Each recording brings a new workspace, as PyTorch's compiled graphs do."""
        builder, dice, graphs, shop = self.builder, self.dice, self.graphs, self.shop
        recipe, count = self.episodes.recipe(2, 4), dice.pick((4, 64, 128, 512))
        shop.newest_workspace = True
        for _ in range(dice.between(2, 3)):
            old = [
                name for name, each in builder.state.all(Buffer).items() if each.type == "scratch"
            ]
            count = min(count * dice.pick((1, 2, 4)), 2048)
            self.episodes.new_buffer("scratch", count, "device")
            shop.take_stock()
            for handle in builder.state.all(Handle) if shop.workspace() else ():
                builder.add("set_workspace", handle=handle, **shop.workspace())
            if old and dice.chance(0.6):
                builder.add("free", buffer=old[-1])
            name = graphs.instantiate(graph := graphs.capture(recipe))
            graphs.launch(name, 1)
            if name and dice.chance(0.6):
                builder.add("destroy_graph", graph=graph)
                builder.add("destroy_exec", exec=name)
        shop.newest_workspace = False

    def outlast_a_trial(self) -> None:
        """The guard builds twins as it searches, by when the graph and more may be gone."""
        dice, episodes = self.dice, self.episodes
        self.shop.long_run = True
        graph = self.graphs.capture(["scal", "scal", "gemm", dice.pick(("gemm", "lt"))])
        self.shop.long_run = False
        if name := self.graphs.instantiate(graph):
            stream = episodes.stream()
            self.builder.add("launch", exec=name, stream=stream, again=dice.between(1, 40))
            if dice.chance(0.5):
                self.builder.add("destroy_graph", graph=graph)
            dice.pick((episodes.replace_handle, episodes.replace_buffer, episodes.run))()
            self.builder.add("launch", exec=name, stream=stream, again=LAUNCHES_OF_A_SEARCH)
            self.builder.add(self.dice.pick(("sync", "poll")), stream=stream)
            self.graphs.launch(name)
            if self.dice.chance(0.5):
                self.builder.add("sync_device")
                self.graphs.launch(name, 1)
