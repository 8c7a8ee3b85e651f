"""Captures one decoding step of small models with seeded random weights, and prints a hash of the
outputs of its replays. Each has three layers, a hidden size of 256, bf16 and the static cache.

An ordinary PyTorch program: it needs a CUDA device and nothing from the network.
"""

import argparse
import hashlib
from collections.abc import Callable
from typing import Any

import torch
import transformers
from torch import Tensor, nn
from torch.nn import functional

CONTEXT, HIDDEN, FEED_FORWARD, VOCABULARY = 64, 256, 512, 384
EXPERTS, TOKENS_OF_AN_EXPERT = 8, 2
RANK = 16
ADAPTED = ["q_proj", "k_proj", "v_proj", "o_proj"]
SHAPE = {
    "hidden_size": HIDDEN,
    "intermediate_size": FEED_FORWARD,
    "num_hidden_layers": 3,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 64,
    "vocab_size": VOCABULARY,
    "pad_token_id": 0,
    "bos_token_id": 0,
    "eos_token_id": 0,
}
FAMILIES = ["llama", "qwen3", "qwen2", "mistral", "phi3", "olmo2", "gemma", "granite", "stablelm"]
# The only form of transformers' experts that never reads the routing on the host.
MIXTURE = {
    "num_experts": EXPERTS,
    "num_experts_per_tok": 2,
    "moe_intermediate_size": FEED_FORWARD // 4,
    "shared_expert_intermediate_size": FEED_FORWARD,
    "experts_implementation": "batched_mm",
}
MODELS = [*FAMILIES, "adapters", "peft", "qwen2_moe", "experts"]

Step = Callable[[], Tensor]


class Adapted(nn.Module):
    """A low-rank adapter in the model's own dtype."""

    def __init__(self, base: nn.Linear) -> None:
        super().__init__()
        self.base = base
        self.down = nn.Linear(base.in_features, RANK, bias=False)
        self.up = nn.Linear(RANK, base.out_features, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        result: Tensor = self.base(x) + self.up(self.down(x)) * 2.0
        return result


def build(name: str) -> Any:
    family = "llama" if name in ("adapters", "peft") else name
    config = transformers.AutoConfig.for_model(
        family, **SHAPE, **(MIXTURE if name == "qwen2_moe" else {})
    )
    model = transformers.AutoModelForCausalLM.from_config(config)
    for layer in model.model.layers if name == "adapters" else []:
        for projection in ADAPTED:
            setattr(layer.self_attn, projection, Adapted(getattr(layer.self_attn, projection)))
    model = model.to(torch.bfloat16)
    if name == "peft":
        import peft

        # Its default keeps the adapters in float32, with a cast on each side.
        settings = peft.LoraConfig(r=RANK, target_modules=ADAPTED, init_lora_weights=False)
        peft.get_peft_model(model, settings)
    return model.cuda().eval()


def decoding(name: str) -> Step:
    model = build(name)
    past = transformers.StaticCache(config=model.config, max_cache_len=CONTEXT)
    token, position = torch.ones(1, 1).long().cuda(), torch.zeros(1, 1).long().cuda()
    # A ready-made mask spares the model from reading its inputs on the host.
    mask = torch.ones(1, 1, 1, CONTEXT).bool().cuda()

    def step() -> Tensor:
        logits: Tensor = model(
            input_ids=token, position_ids=position, attention_mask=mask, past_key_values=past
        ).logits
        return logits

    return step


def expert_loop() -> Step:
    """As Mixtral's, with the routing fixed."""

    def random(*shape: int) -> Tensor:
        return (torch.randn(shape) / 16).bfloat16().cuda()

    tokens = EXPERTS * TOKENS_OF_AN_EXPERT
    hidden, shares = random(tokens, HIDDEN), random(EXPERTS, TOKENS_OF_AN_EXPERT, 1)
    first, second = random(EXPERTS, 2 * FEED_FORWARD, HIDDEN), random(EXPERTS, HIDDEN, FEED_FORWARD)
    routes = torch.randperm(tokens).view(EXPERTS, -1).cuda()

    def step() -> Tensor:
        result = torch.zeros_like(hidden)
        for expert, rows in enumerate(routes):
            gate, up = functional.linear(hidden[rows], first[expert]).chunk(2, dim=-1)
            part = functional.linear(functional.silu(gate) * up, second[expert])
            result.index_add_(0, rows, part * shares[expert])
        return result

    return step


def step_of(name: str) -> Step:
    torch.manual_seed(0)
    torch.backends.cuda.enable_cudnn_sdp(False)  # which the simulator cannot run
    return expert_loop() if name == "experts" else decoding(name)


def warm_up(step: Step) -> None:
    stream = torch.cuda.Stream()  # type: ignore[no-untyped-call]
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        step()
    torch.cuda.current_stream().wait_stream(stream)


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", choices=MODELS, nargs="+", default=MODELS)
    parser.add_argument("--replays", type=int, default=3)
    options = parser.parse_args()
    for name in options.model:
        step = step_of(name)
        warm_up(step)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            output = step()
        digest = hashlib.sha256()
        for _ in range(options.replays):
            graph.replay()
            digest.update(bytes(output.cpu().view(torch.uint8).flatten().tolist()))
        print(f"sha256 {name} {digest.hexdigest()}")


if __name__ == "__main__":
    main()
