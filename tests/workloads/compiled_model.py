"""Runs an unmodified transformers model in the two usual ways of letting PyTorch make the graphs.

An ordinary PyTorch program: it needs a CUDA device, Triton, and nothing from the network.
"""

import argparse
import hashlib
from contextlib import suppress

import torch
import transformers

PROMPT_TOKENS = 4
STEPS = 5
SHAPE = {
    "hidden_size": 256,
    "intermediate_size": 512,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "vocab_size": 384,
}


def reduce_overhead(model: torch.nn.Module, prompt: torch.Tensor) -> torch.Tensor:
    compiled = torch.compile(model, mode="reduce-overhead")
    # A ready-made mask and positions spare the model from reading its inputs on the host.
    inputs = {
        "input_ids": prompt,
        "attention_mask": torch.zeros(1, 1, PROMPT_TOKENS, PROMPT_TOKENS).bfloat16().cuda(),
        "position_ids": torch.arange(PROMPT_TOKENS).unsqueeze(0).cuda(),
    }
    return torch.cat([compiled(**inputs, use_cache=False).logits.cpu() for _ in range(STEPS)])


class Enough(Exception):
    pass


class Listener(list[torch.Tensor]):
    """Hangs up after the last token. generate() counts in a kernel, which the simulator skips."""

    def put(self, tokens: torch.Tensor) -> None:
        self.append(tokens.flatten())
        if len(self) == 2 + STEPS:  # the prompt, and its own token
            raise Enough


def generate(model: torch.nn.Module, prompt: torch.Tensor) -> torch.Tensor:
    """With the static cache, transformers compiles the step for each token after the first."""
    heard = Listener()
    with suppress(Enough):
        model.generate(
            prompt, max_new_tokens=1 + STEPS, cache_implementation="static", streamer=heard
        )
    return torch.cat(heard)


WAYS = {"reduce-overhead": reduce_overhead, "generate": generate}


@torch.no_grad()
def run(way: str, model: torch.nn.Module) -> None:
    prompt = torch.randint(SHAPE["vocab_size"], (1, PROMPT_TOKENS))
    output = WAYS[way](model, prompt.cuda())
    digest = hashlib.sha256(bytes(output.view(torch.uint8).flatten().tolist()))
    print(f"sha256 {way} {digest.hexdigest()}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ways", choices=WAYS, nargs="+")
    ways = parser.parse_args().ways
    # cuDNN needs the driver's private tables, which the simulator lacks.
    torch.backends.cuda.enable_cudnn_sdp(False)
    torch.manual_seed(0)
    model = transformers.LlamaForCausalLM(transformers.LlamaConfig(**SHAPE, eos_token_id=None))
    for way in ways:
        run(way, model.bfloat16().cuda().eval())


if __name__ == "__main__":
    main()
