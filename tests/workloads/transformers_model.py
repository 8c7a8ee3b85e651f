"""Runs unmodified transformers models with seeded random weights, and prints a hash of the outputs.

An ordinary PyTorch program: it needs a CUDA device and nothing from the network.
"""

import argparse
import hashlib
from collections.abc import Callable

import torch
import transformers

WARM_UP_STEPS = 2
STEPS = 3

DECODER_SHAPE = {
    "hidden_size": 256,
    "intermediate_size": 512,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "vocab_size": 384,
}
BERT_SHAPE = {
    "hidden_size": 128,
    "intermediate_size": 256,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "vocab_size": 384,
}
GPT2_SHAPE = {
    "n_embd": 128,
    "n_layer": 2,
    "n_head": 4,
    "vocab_size": 384,
    "bos_token_id": 0,
    "eos_token_id": 0,
}

# The configuration class, the model class, their shape, and the tokens in a step.
MODELS = {
    "llama": ("LlamaConfig", "LlamaForCausalLM", DECODER_SHAPE, 1),
    "qwen2": ("Qwen2Config", "Qwen2ForCausalLM", DECODER_SHAPE, 1),
    "bert": ("BertConfig", "BertModel", BERT_SHAPE, 32),
    "gpt2": ("GPT2Config", "GPT2LMHeadModel", GPT2_SHAPE, 1),
}

Step = Callable[[], torch.Tensor]


def build(name: str) -> torch.nn.Module:
    config_class, model_class, shape, _ = MODELS[name]
    config = getattr(transformers, config_class)(
        **shape, attn_implementation="eager", use_cache=False
    )
    torch.manual_seed(0)
    model = getattr(transformers, model_class)(config)
    return model.to(torch.bfloat16).cuda().eval()


def captured(step: Step) -> Step:
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(WARM_UP_STEPS):
            step()
    torch.cuda.current_stream().wait_stream(stream)

    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        output = step()

    def replay() -> torch.Tensor:
        graph.replay()
        return output

    return replay


@torch.no_grad()
def run(name: str, mode: str) -> None:
    model = build(name)
    length = MODELS[name][-1]
    generator = torch.Generator().manual_seed(1)
    prompts = torch.randint(model.config.vocab_size, (STEPS, 1, length), generator=generator)
    tokens = prompts[0].cuda()
    # A ready-made mask and positions spare the model from reading its inputs on the host.
    mask = torch.zeros(1, 1, length, length, dtype=torch.bfloat16).cuda()
    positions = torch.arange(length).unsqueeze(0).cuda()

    def forward() -> torch.Tensor:
        return model(input_ids=tokens, attention_mask=mask, position_ids=positions)[0]

    step = captured(forward) if mode == "graph" else forward
    digest = hashlib.sha256()
    for prompt in prompts:
        tokens.copy_(prompt)
        digest.update(bytes(step().cpu().view(torch.uint8).flatten().tolist()))
    print(f"sha256 {name} {mode} {digest.hexdigest()}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", choices=MODELS, nargs="+", action="extend", required=True)
    parser.add_argument("--mode", choices=["eager", "graph"], nargs="+", action="extend")
    options = parser.parse_args()
    for name in options.model:
        for mode in options.mode or ["eager"]:
            run(name, mode)


if __name__ == "__main__":
    main()
