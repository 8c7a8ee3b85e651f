"""From seeds to programs."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from hunting.allocator_episodes import AllocatorEpisodes
from hunting.builder import Builder
from hunting.card_episodes import CardEpisodes
from hunting.dice import Dice
from hunting.episodes import Episodes
from hunting.graph_episodes import GraphEpisodes
from hunting.lifetime_episodes import LifetimeEpisodes
from hunting.model import Model
from hunting.program import Program
from hunting.settings import random_settings

Episode = Callable[[], None]
SHARE_WITH_PRESSURE = 0.3


def choose_episodes(graphs: GraphEpisodes, *, pressure: bool) -> dict[Episode, float]:
    eager, lifetimes = graphs.episodes, LifetimeEpisodes(graphs)
    allocator = AllocatorEpisodes(graphs)
    weights = {eager.run: 2, eager.long_run: 0.03, eager.loop: 0.3} | eager.dice.skew(
        {
            eager.hand_over: 1.5,
            eager.interleave: 1.5,
            eager.through_the_legacy_stream: 1,
            eager.partial_joins: 1,
            eager.look: 1.5,
            eager.replace_buffer: 1,
            eager.run_out_of_memory: 0.5,
            eager.replace_stream: 0.5,
            eager.replace_thread: 0.5 * (eager.threads > 1),
            eager.replace_handle: 0.3,
            graphs.replay: 1.5,
            graphs.replay_two: 0.8,
            graphs.launch_any: 0.7,
            graphs.update: 0.5,
            graphs.derive: 0.7,
            graphs.edit: 1,
            graphs.remap_and_replay: 0.3,
            graphs.alias_and_replay: 0.5,
            allocator.replay: 2,
            allocator.replay_two: 1,
            allocator.with_any_graph: 0.8,
        }
    )
    emphasis = 6 if pressure else 1
    weights |= eager.dice.skew(
        {
            lifetimes.free_midway: 0.7 * emphasis,
            lifetimes.while_stalled: 0.2 * emphasis,
            lifetimes.change_after_capture: 0.4 * emphasis,
            lifetimes.recapture: 0.15 * emphasis,
        }
    )
    # What a rule asks for is not tried.
    is_forced = any(each.fields.get("prefetch") == "on" for each in eager.builder.state.settings)
    weights[lifetimes.outlast_a_trial] = 0.03 if is_forced else 0.2 * emphasis
    return weights


def choose_card_episodes(graphs: GraphEpisodes) -> dict[Episode, float]:
    card = CardEpisodes(graphs)
    return {card.squeeze: 4} | graphs.dice.skew(
        {
            card.fill_in_capture: 2,
            card.fill_as_node: 0.6,
            card.fill_while_stalled: 0.6,
            card.read_free: 1,
        }
    )


def interrupt(eager: Episodes, weights: dict[Episode, float]) -> None:
    """Between a run and the wait for it comes anything else, on another thread if there is one."""
    builder, dice = eager.builder, eager.dice
    thread, stream = builder.thread, dice.pick((eager.stream(), "per-thread"))
    eager.follow(eager.recipe(1, 3), stream)
    results = eager.shop.placer.recent.copy()
    builder.thread = (thread + 1) % eager.threads
    if dice.chance(0.4):
        eager.follow(eager.recipe(1, 1), "legacy")
    else:
        dice.weighted(weights)()
    builder.thread = thread
    builder.add(dice.pick(("sync", "poll")), stream=stream)
    eager.shop.placer.recent = results
    eager.take_turns([eager.stream()])


def add_body(model: Model, dice: Dice, length: int, *, pressure: bool) -> None:
    builder = Builder(model, dice)
    eager = Episodes(builder)
    graphs = GraphEpisodes(eager)
    on_the_card = choose_card_episodes(graphs) if pressure else {}
    weights = choose_episodes(graphs, pressure=pressure) | on_the_card
    threads = eager.threads
    eager.set_up()
    end = len(model.program) + length
    for _ in range(length):
        if len(model.program) >= end:
            break
        if threads > 1 and dice.chance(0.25) and builder.offer("parallel", thread=0):
            for builder.thread in range(threads):
                dice.weighted(weights)()
            builder.offer("join", thread=0)
            continue
        builder.thread = dice.between(0, threads - 1)
        if dice.chance(0.2 if threads > 1 else 0.05):
            interrupt(eager, weights)
        else:
            dice.weighted(weights)()
    if pressure:  # by now the shim holds the most
        dice.weighted(on_the_card)()


def generate(seeds: Sequence[int]) -> Program:
    """The seeds' programs, one after another in one process, with the first one's settings."""
    model = Model()
    for seed in seeds:
        dice = Dice(seed)
        pressure = dice.chance(SHARE_WITH_PRESSURE)
        settings = random_settings(dice, pressure=pressure)
        for line in [] if model.program else settings:
            model.add(line)
        if dice.chance(0.02):
            add_body(model, dice, 10, pressure=pressure)
            model.finish(reset=True)
        add_body(model, dice, dice.between(10, 30 if pressure else 50), pressure=pressure)
        model.finish()
    return model.program
