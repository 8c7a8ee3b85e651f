"""The benchmarks: what each row runs, beside what, and toward which target."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import product

from gpu_engines import (
    BENCHMARKS,
    LLAMA_1B,
    LLAMA_CPP,
    NATIVE,
    PEFT,
    PYTORCH,
    SGLANG,
    SMALL_LLAMA,
    TWO_GPUS,
    VLLM,
    Engine,
)
from programs import BRANCHES_ONLY, FORCED, NO_POLICY, PLAIN, PREFETCH_ONLY, Variant

CONTROL = "plain again"  # a second plain process, which shows how far equals differ
BY_HAND, POOL, GROUPED = "by hand", "16-stream pool", "grouped GEMM"
EAGER_AUTO = Variant("eager auto", BENCHMARKS / "eager-auto.ini")

# In several requests, each of which ends in a wait, since a search goes by finished work.
PAST_THE_GUARD = (40,) * 16
PAST_EAGER_LEARNING = (110,) * 5 + (60,)

NO_HARM = 0.99

LLAMA_8B = "layers=32 hidden=4096 feed_forward=14336 heads=32 kv_heads=8 vocabulary=128256"
# Half a gigabyte, which is within the default cap on migration.
MANAGED_LLAMA = "layers=4 hidden=2048 feed_forward=8192 heads=32 kv_heads=8 vocabulary=4096"
# Three layers of Qwen1.5-MoE-A2.7B, with a smaller vocabulary.
QWEN2_MOE = "layers=3 hidden=2048 feed_forward=5632 heads=16 kv_heads=16 vocabulary=4096"
BERT_BASE = "layers=12 hidden=768 feed_forward=3072 heads=12 kv_heads=12 vocabulary=30522"
# For a gap of one small kernel, and for attention.
HAND_MEBIBYTES = ((3, 8), (6, 16), (10, 24), (16, 32))


@dataclass(frozen=True)
class Arm:
    """One process of a row."""

    name: str
    cases: tuple[str, ...]  # if there are several, the fastest in a short trial is timed
    variant: Variant = PLAIN
    settings: dict[str, str] = field(default_factory=dict)
    optional: bool = False  # left out if the card is too small for it
    exact: bool = True  # whether it must give the plain run's bits

    @property
    def is_guarded(self) -> bool:
        return self.variant in (NO_POLICY, EAGER_AUTO)

    @property
    def is_peer(self) -> bool:
        return self.variant is PLAIN and self.name not in (PLAIN.name, CONTROL)


@dataclass(frozen=True)
class Target:
    least: float  # the time of `over`, divided by that of `arm`
    over: str = PLAIN.name
    arm: str = NO_POLICY.name


@dataclass(frozen=True)
class Row:
    name: str
    group: str
    engine: Engine
    arms: Sequence[Arm]  # plain comes first
    targets: Sequence[Target] = ()
    steps: int = 100  # in a round
    rounds: int = 7
    warm_up: tuple[int, ...] = PAST_THE_GUARD
    gigabytes: float = 4  # for each arm
    seconds: float = 10  # an estimate; with less time left, the row is not begun
    has_floor: bool = False
    has_p99: bool = False


def arms_for(case: str, *peers: Arm, halves: bool = False) -> list[Arm]:
    """In the order of need. `halves` adds branches alone and prefetching alone."""
    arms = [Arm(PLAIN.name, (case,)), Arm(NO_POLICY.name, (case,), NO_POLICY), *peers]
    extras = [FORCED, *((BRANCHES_ONLY, PREFETCH_ONLY) if halves else ())]
    arms += [Arm(variant.name, (case,), variant, optional=True) for variant in extras]
    return [*arms, Arm(CONTROL, (case,), optional=True)]


def eager_auto(case: str) -> Arm:
    """With no policy, no eager GEMM moves."""
    return Arm(EAGER_AUTO.name, (case,), EAGER_AUTO)


@dataclass(frozen=True)
class Catalogue:
    small: bool  # for the simulator

    def shape(self, shape: str) -> str:
        return f"{SMALL_LLAMA if self.small else shape} context=512"

    def native_decode(self, shape: str, form: str, mode: str = "graph", weights: str = "") -> str:
        weights = weights or ("uploaded" if form == "own" else "generated")
        return f"decode {self.shape(shape)} form={form} mode={mode} weights={weights}"

    def bandwidth(self) -> Row:
        kib = 1 << (10 if self.small else 22)
        cases = tuple(f"bandwidth kib={kib} blocks_per_sm={count}" for count in (4, 8, 32, 128))
        return Row("bandwidth", "bandwidth", NATIVE, [Arm(PLAIN.name, cases)], steps=15, warm_up=())

    def by_hand(self, case: str) -> Arm:
        unit = 32 if self.small else 1024
        choices = product(("inside", "beside"), ("rows", "slices"), HAND_MEBIBYTES)
        cases = (
            f"{case} prefetch={where} part={part} "
            f"short_gap_kib={short * unit} long_gap_kib={long * unit}"
            for where, part, (short, long) in choices
        )
        return Arm(BY_HAND, tuple(cases))

    def decode(self, size: str) -> tuple[Row, Row, Row, Row]:
        """Fused, in transformers, with transformers' operators, and with no cuBLAS."""
        shape, least, least_in_pytorch, steps, gigabytes, seconds = {
            "1b": (LLAMA_1B, 1.25, 1.35, 80, 4.5, 15),
            "8b": (LLAMA_8B, 1.15, 1.15, 16, 17.5, 25),
        }[size]

        def row(name: str, group: str, engine: Engine, arms: list[Arm], *targets: Target) -> Row:
            return Row(
                f"{name}-{size}",
                group,
                engine,
                arms,
                targets,
                steps,
                gigabytes=gigabytes,
                seconds=seconds * (2 if engine is PYTORCH else 1),
                has_floor=True,
            )

        fused, unfused, own = (self.native_decode(shape, f) for f in ("fused", "unfused", "own"))
        in_pytorch = f"decode {self.shape(shape)} mode=graph"
        beside_hand = arms_for(fused, self.by_hand(fused))
        return (
            row("fused", "fused", NATIVE, beside_hand, Target(1.10), Target(1.00, BY_HAND)),
            row("transformers", "decode", PYTORCH, arms_for(in_pytorch), Target(least_in_pytorch)),
            row("unfused", "decode", NATIVE, arms_for(unfused, halves=size == "1b"), Target(least)),
            row("own-kernels", "own-kernels", NATIVE, arms_for(own), Target(1.10)),
        )

    def token_loop(self, engine: Engine) -> Row:
        """With a wait after each step, no queue hides what a twin's launch costs the host."""
        case, least = self.native_decode(LLAMA_1B, "fused"), 1.10
        if engine is PYTORCH:
            case, least = f"decode {self.shape(LLAMA_1B)} mode=graph", 1.20
        return Row(
            f"token-loop-{engine.name}",
            "token-loop",
            engine,
            arms_for(f"{case} steps=waited"),
            [Target(least)],
            steps=80,
            gigabytes=4.5,
            seconds=20 if engine is PYTORCH else 15,
            has_floor=True,
        )

    def experts(self, mode: str) -> Row:
        shape = "hidden=64 width=32" if self.small else "hidden=2048 width=768"
        case = f"experts experts=64 {shape} mode={mode} form="
        peers = Arm(POOL, (case + "pool",)), Arm(GROUPED, (case + "grouped",), exact=False)
        arms, targets = arms_for(case + "loop", *peers), [Target(3.00), Target(1 / 1.05, POOL)]
        if mode == "eager":
            arms = arms_for(case + "loop", eager_auto(case + "loop"), *peers)
            targets = [Target(NO_HARM), Target(1 / 1.05, POOL, EAGER_AUTO.name)]
        return Row(
            f"experts-{mode}",
            "experts",
            NATIVE,
            arms,
            targets,
            warm_up=PAST_THE_GUARD if mode == "graph" else PAST_EAGER_LEARNING,
            has_floor=True,
        )

    def ragged_experts(self) -> Row:
        """Their counts of tokens change at every step, some to none."""
        shape = "hidden=64 width=32" if self.small else "hidden=2048 width=768"
        case = f"experts experts=64 {shape} mode=eager counts=changing form="
        arms = arms_for(case + "loop", eager_auto(case + "loop"), Arm(POOL, (case + "pool",)))
        targets = [Target(NO_HARM), Target(1 / 1.05, POOL, EAGER_AUTO.name)]
        return Row("experts-ragged", "experts", NATIVE, arms, targets, warm_up=PAST_EAGER_LEARNING)

    def reused_buffers(self) -> tuple[Row, Row, Row]:
        """PyTorch programs whose independent work gets the same blocks from the allocator."""

        def row(name: str, engine: Engine, shape: str, gigabytes: float, *targets: Target) -> Row:
            case = f"{name} {shape} mode=graph form="
            return Row(
                name,
                "reused-buffers",
                engine,
                arms_for(case + "serial", Arm(BY_HAND, (case + "streams",))),
                [*targets, Target(1.00, BY_HAND)],
                steps=80,
                gigabytes=gigabytes,
                seconds=30,
                has_floor=True,
            )

        loop = "experts=20 hidden=64 width=32" if self.small else "experts=64 hidden=2048 width=768"
        mixture = f"{self.shape(QWEN2_MOE)} experts={8 if self.small else 60} routed=4"
        return (
            row("expert-loop", PYTORCH, loop, 3, Target(3.00)),
            row("lora", PEFT, self.shape(LLAMA_1B), 4.5, Target(1.50)),
            row("qwen2-moe", PYTORCH, mixture, 5.5),
        )

    def bert(self) -> Row:
        case = f"bert {self.shape(BERT_BASE)} tokens={8 if self.small else 128} mode=graph"
        return Row("bert", "bert", PYTORCH, arms_for(case), [Target(1.10)], seconds=20)

    def shared_expert(self, mode: str) -> Row:
        case = f"shared-expert size={'small' if self.small else 'full'} mode={mode} form="
        changed = Arm("hints", (case + "hints",), NO_POLICY), Arm(BY_HAND, (case + "streams",))
        arms = arms_for(case + "serial", *changed)
        warm_up = PAST_THE_GUARD if mode == "graph" else PAST_EAGER_LEARNING
        return Row(
            f"shared-expert-{mode}",
            "shared-expert",
            PYTORCH,
            arms,
            steps=50,
            warm_up=warm_up,
            seconds=25,
        )

    def managed(self) -> Row:
        arms = arms_for(self.native_decode(MANAGED_LLAMA, "fused", "eager", "managed"))
        return Row(
            "managed",
            "managed",
            NATIVE,
            arms,
            [Target(1.50)],
            steps=1,
            rounds=5,
            warm_up=(1,),
            seconds=20,
        )

    def no_harm(self, engine: Engine) -> list[Row]:
        prefill = f"prefill {self.shape(LLAMA_1B)} tokens={8 if self.small else 2048} mode=eager"
        decode = self.native_decode(LLAMA_1B, "unfused", "eager")
        if engine is PYTORCH:
            decode = f"decode {self.shape(LLAMA_1B)} mode=eager"
        return [
            Row(
                f"{name}-{engine.name}",
                "no-harm",
                engine,
                arms_for(case, eager_auto(case)),
                [Target(NO_HARM), Target(NO_HARM, arm=EAGER_AUTO.name)],
                steps=20,
                warm_up=PAST_EAGER_LEARNING,
                gigabytes=5,
                seconds=45 if engine is PYTORCH else 25,
            )
            for name, case in (("eager", decode), ("prefill", prefill))
        ]

    def two_gpus(self) -> Row:
        arms = arms_for(f"decode {self.shape(LLAMA_1B)} mode=graph")
        return Row("two-gpus", "two-gpus", TWO_GPUS, arms, [Target(1.10)], steps=80, seconds=45)

    def server(
        self, engine: Engine, seconds_to_start: float, batches: Sequence[int] = (1, 8, 64)
    ) -> list[Row]:
        case = f"decode {self.shape(LLAMA_1B)} prompt={4 if self.small else 256}"
        return [
            Row(
                f"{engine.name}-{batch}",
                engine.name,
                engine,
                arms_for(f"{case} batch={batch}"),
                [Target(1.10 if batch == 1 else NO_HARM)],
                warm_up=PAST_EAGER_LEARNING,
                gigabytes=8,
                seconds=30 + (seconds_to_start if batch == 1 else 0),
                has_p99=True,
            )
            for batch in batches
        ]

    def rows(self) -> tuple[list[Row], list[Row], list[Row]]:
        """The most telling first: those before the long tests, before the sweep, and after it."""
        fused_1b, transformers_1b, unfused_1b, own_1b = self.decode("1b")
        fused_8b, transformers_8b, unfused_8b, own_8b = self.decode("8b")
        first = [self.bandwidth(), fused_1b, transformers_1b, self.token_loop(PYTORCH)]
        expert_loop, lora, qwen2_moe = self.reused_buffers()
        first += [self.experts("graph"), expert_loop]
        second = [
            lora,
            qwen2_moe,
            unfused_1b,
            own_1b,
            self.token_loop(NATIVE),
            self.experts("eager"),
            self.bert(),
        ]
        second += [self.ragged_experts(), transformers_8b, fused_8b, *self.no_harm(PYTORCH)]
        # Managed memory is the likeliest to upset a card, so it follows every other target
        # that a bare machine can judge.
        last = [self.managed(), self.shared_expert("graph"), self.shared_expert("eager")]
        last += [*self.no_harm(NATIVE), unfused_8b, own_8b]
        last += [self.two_gpus(), *self.server(LLAMA_CPP, 30), *self.server(VLLM, 240)]
        return first, second, last + self.server(SGLANG, 240, batches=[1])
