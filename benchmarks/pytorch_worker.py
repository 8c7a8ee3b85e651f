"""The worker for unmodified transformers models, whose random weights are made on the GPU."""

from __future__ import annotations

import gc
import hashlib
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import torch
import transformers
from expert_loop import build as build_expert_loop
from hand_placed import overlap_adapters, overlap_shared_experts
from shared_expert import build as build_shared_expert
from worker_protocol import RESULTS_ARE_REAL, Options, llama_config, serve

STEPS_BEFORE_CAPTURE = 2
UNTIMED_STEPS = 2  # the GPU has just been another process's, or idle
TOLERANCE = 0.05

Step = Callable[[], torch.Tensor]


@cache
def capture_stream() -> Any:
    """One for every graph, since PyTorch keeps a cuBLAS workspace for each stream."""
    return torch.cuda.Stream()  # type: ignore[no-untyped-call]


class Loop:
    """Repeats a step that draws its next input from the last, so that stale values show."""

    def __init__(
        self, options: Options, step: Step, restart: Callable[[int], None], weight_bytes: int
    ) -> None:
        self.weight_bytes = weight_bytes
        self.waits = {"waited": True, "queued": False}[options.get("steps", "queued")]
        self.restart = restart  # takes the number of steps to come
        # A graph holds only addresses, so the eager step stays, to keep its tensors alive.
        self.step = self.eager_step = step
        expected = self.first_output()
        if {"graph": True, "eager": False}[options["mode"]]:
            self.capture()
        found = self.first_output()
        error = float((found - expected).norm() / expected.norm())
        if RESULTS_ARE_REAL and not error < TOLERANCE:
            raise RuntimeError(f"the step does not repeat: relative error {error}")

    def begin(self, steps: int, seed: int) -> None:
        torch.manual_seed(seed)
        self.restart(steps)

    def first_output(self) -> torch.Tensor:
        self.begin(1, 0)
        return self.step().cpu().double()

    def capture(self) -> None:
        self.begin(STEPS_BEFORE_CAPTURE, 0)
        torch.cuda.synchronize()
        with torch.cuda.stream(capture_stream()):
            for _ in range(STEPS_BEFORE_CAPTURE):
                self.step()
        torch.cuda.synchronize()
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=capture_stream()):
            output = self.step()

        def replay() -> torch.Tensor:
            graph.replay()
            return output

        self.step = replay

    def run(self, steps: int, seed: int) -> tuple[list[float], str]:
        start, end = (torch.Event(device="cuda", enable_timing=True) for _ in range(2))
        self.begin(UNTIMED_STEPS + steps, seed)
        for _ in range(UNTIMED_STEPS):
            self.step()
        start.record()
        for _ in range(steps):
            output = self.step()
            if self.waits:
                output.flatten()[0].item()  # as a token loop reads its token
        end.record()
        end.synchronize()
        values = output.cpu().float()
        if RESULTS_ARE_REAL and not (values.isfinite().all() and values.any()):
            raise RuntimeError("the results are all zero, or not all finite")
        digest = hashlib.sha256(values.numpy().tobytes()).hexdigest()
        return [1000 * start.elapsed_time(end) / steps], digest


def make(model_class: Any, config: Any) -> tuple[Any, int]:
    """The model, and the bytes of its GEMMs' weights."""
    torch.manual_seed(0)
    with torch.device("cuda"):
        model = model_class.from_config(config, dtype=torch.bfloat16).eval()
    torch.cuda.empty_cache()  # other processes need the room for their copies
    linears = [each for each in model.modules() if isinstance(each, torch.nn.Linear)]
    return model, sum(each.weight.nbytes for each in linears)


def make_llama(options: Options) -> tuple[Any, int]:
    config = transformers.LlamaConfig(**llama_config(options))
    return make(transformers.AutoModelForCausalLM, config)


def greedy_decoding(model: Any, options: Options) -> tuple[Step, Callable[[int], None]]:
    """A step with the static cache, and a way to restart from a cache that is half full."""
    context, vocabulary = int(options["context"]), int(options["vocabulary"])
    past: Any = transformers.StaticCache(config=model.config, max_cache_len=context)
    token, position = (torch.zeros(1, 1, dtype=torch.long, device="cuda") for _ in range(2))
    places = torch.arange(context, device="cuda").view(1, 1, 1, context)

    def step() -> torch.Tensor:
        # A ready-made mask spares the model from reading its inputs on the host.
        logits: torch.Tensor = model(
            input_ids=token,
            position_ids=position,
            attention_mask=places <= position,
            past_key_values=past,
        ).logits
        # The position keeps random weights from repeating one token for ever.
        torch.remainder(logits.argmax(-1) + position, vocabulary, out=token)
        position.add_(1)
        return logits

    def restart(steps: int) -> None:
        if steps > context // 2:
            raise ValueError(f"{steps} steps do not fit in half of a context of {context}")
        token.random_(vocabulary)
        position.fill_(context // 2)
        for layer in past.layers:
            layer.keys.normal_()
            layer.values.normal_()
            layer.cumulative_length.fill_(context // 2)

    step()  # which allocates the cache
    return step, restart


def decode(options: Options) -> Loop:
    model, weight_bytes = make_llama(options)
    return Loop(options, *greedy_decoding(model, options), weight_bytes)


def is_by_hand(options: Options) -> bool:
    return {"serial": False, "streams": True}[options["form"]]


def lora(options: Options) -> Loop:
    import peft

    model, weight_bytes = make_llama(options)
    projections = [f"{name}_proj" for name in "qkvo"]
    settings = peft.LoraConfig(r=16, target_modules=projections, init_lora_weights=False)
    peft.get_peft_model(model, settings).eval()
    if is_by_hand(options):
        overlap_adapters(model)
    return Loop(options, *greedy_decoding(model, options), weight_bytes)


def qwen2_moe(options: Options) -> Loop:
    """`batched_mm` is the form of its experts that never reads the routing on the host."""
    experts, routed = int(options["experts"]), int(options["routed"])
    mixture = {
        "num_experts": experts,
        "num_experts_per_tok": routed,
        "moe_intermediate_size": int(options["feed_forward"]) // routed,
        "shared_expert_intermediate_size": int(options["feed_forward"]),
        "experts_implementation": "batched_mm",
    }
    config = transformers.AutoConfig.for_model("qwen2_moe", **llama_config(options), **mixture)
    model, weight_bytes = make(transformers.AutoModelForCausalLM, config)
    stacks = [each for each in model.parameters() if each.dim() == 3]
    weight_bytes += sum(each.nbytes for each in stacks) * routed // experts
    if is_by_hand(options):
        overlap_shared_experts(model)
    return Loop(options, *greedy_decoding(model, options), weight_bytes)


def over_tokens(
    options: Options, forward: Callable[[torch.Tensor], torch.Tensor], weight_bytes: int
) -> Loop:
    vocabulary = int(options["vocabulary"])
    tokens = torch.zeros(1, int(options["tokens"]), dtype=torch.long, device="cuda")

    def step() -> torch.Tensor:
        return forward(tokens.add_(1).remainder_(vocabulary))

    def restart(_steps: int) -> None:
        tokens.random_(vocabulary)

    return Loop(options, step, restart, weight_bytes)


def prefill(options: Options) -> Loop:
    model, weight_bytes = make_llama(options | {"context": options["tokens"]})
    return over_tokens(
        options, lambda tokens: model(input_ids=tokens, logits_to_keep=1).logits, weight_bytes
    )


def bert(options: Options) -> Loop:
    shape = llama_config(options)
    del shape["num_key_value_heads"]
    model, weight_bytes = make(transformers.AutoModel, transformers.BertConfig(**shape))
    return over_tokens(
        options, lambda tokens: model(input_ids=tokens).last_hidden_state, weight_bytes
    )


def over_input(options: Options, token: torch.Tensor, layers: Step, weight_bytes: int) -> Loop:
    def step() -> torch.Tensor:
        token.neg_()
        return layers()

    def restart(_steps: int) -> None:
        token.normal_()

    return Loop(options, step, restart, weight_bytes)


def shared_expert(options: Options) -> Loop:
    torch.manual_seed(0)
    return over_input(options, *build_shared_expert(options["form"], options["size"] == "small"))


def expert_loop(options: Options) -> Loop:
    torch.manual_seed(0)
    sizes = (int(options[key]) for key in ("experts", "hidden", "width"))
    return over_input(options, *build_expert_loop(options["form"], *sizes))


def set_up() -> None:
    torch.set_grad_enabled(False)
    # The simulator cannot run cuDNN, so its attention would go unrehearsed.
    torch.backends.cuda.enable_cudnn_sdp(False)


def release() -> None:
    gc.collect()
    torch.cuda.empty_cache()


def main() -> None:
    sys.path.append(str(Path(__file__).resolve().parents[1] / "python"))  # for the hints
    set_up()
    cases = {
        "decode": decode,
        "prefill": prefill,
        "bert": bert,
        "shared-expert": shared_expert,
        "expert-loop": expert_loop,
        "lora": lora,
        "qwen2-moe": qwen2_moe,
    }
    serve(cases, release)


if __name__ == "__main__":
    main()
