"""Generates with vLLM from a tiny Llama with dummy weights, and prints the number of tokens."""

import argparse
from pathlib import Path

import torch
import vllm

MODEL = Path(__file__).with_name("tiny_llama")
# One request, since how vLLM batches several depends on when they reach its worker.
PROMPT = [1, 2, 3, 4]
NEW_TOKENS = 4

MODES = {
    "eager": {"enforce_eager": True},
    "graph": {"compilation_config": {"mode": 0, "cudagraph_mode": "FULL_DECODE_ONLY"}},
    "compiled": {},
}


class WorkerExtension:
    def wait_for_the_device(self) -> None:
        torch.cuda.synchronize()


def generate(model: vllm.LLM) -> None:
    sampling = vllm.SamplingParams(
        temperature=0, max_tokens=NEW_TOKENS, ignore_eos=True, detokenize=False
    )
    (answer,) = model.generate({"prompt_token_ids": PROMPT}, sampling, use_tqdm=False)
    print("tokens", len(answer.outputs[0].token_ids))


def sleep(model: vllm.LLM) -> None:
    """Unmaps the weights and the cache, and maps them again."""
    model.sleep()
    model.wake_up()


STEPS = {"generate": generate, "sleep": sleep}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mode", choices=MODES, default="eager")
    parser.add_argument("--steps", choices=STEPS, nargs="*", default=["generate"])
    parser.add_argument("--ranks", type=int, default=1)
    options = parser.parse_args()
    model = vllm.LLM(
        str(MODEL),
        load_format="dummy",
        skip_tokenizer_init=True,
        tensor_parallel_size=options.ranks,
        worker_extension_cls="vllm_model.WorkerExtension",
        # With it, later ranks reuse a token's block while a copy that nobody waits for reads it.
        async_scheduling=None if options.ranks == 1 else False,
        max_num_seqs=2,
        max_num_batched_tokens=64,
        enable_sleep_mode="sleep" in options.steps,
        **MODES[options.mode],
    )
    for step in options.steps:
        STEPS[step](model)
    # Only the first rank answers a request, and on the simulator it does not wait for the others.
    model.collective_rpc("wait_for_the_device")


if __name__ == "__main__":
    main()
