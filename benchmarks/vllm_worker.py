"""The worker for vLLM, with dummy weights. It times each step of the engine as a client sees it.

Its one argument is a folder for the model's description.
"""

from __future__ import annotations

import hashlib
import json
import math
import random
import sys
import time
from functools import cache
from pathlib import Path
from typing import Any

import vllm
from worker_protocol import RESULTS_ARE_REAL, Options, llama_config, serve

LARGEST_BATCH = 64
UNTIMED_STEPS = 3  # at either end: the prompts, and a scheduler that runs ahead
HASHED_STEPS = 4


@cache
def start_engine(shape: str, prompt_length: int) -> Any:
    config = json.loads(shape)
    kv_width = (
        config["hidden_size"] // config["num_attention_heads"] * config["num_key_value_heads"]
    )
    context = config["max_position_embeddings"]
    bytes_for_a_token = 2 * 2 * kv_width * config["num_hidden_layers"]
    config |= {"architectures": ["LlamaForCausalLM"], "model_type": "llama", "dtype": "bfloat16"}
    # The path is part of the key to vLLM's compiled kernels, which every process must share.
    folder = Path(sys.argv[1], hashlib.sha256(shape.encode()).hexdigest())
    if not folder.exists():
        folder.mkdir(parents=True)
        (folder / "config.json").write_text(json.dumps(config))
    return vllm.LLM(
        str(folder),
        load_format="dummy",
        skip_tokenizer_init=True,
        max_num_seqs=LARGEST_BATCH,
        max_num_batched_tokens=LARGEST_BATCH * prompt_length,
        enable_prefix_caching=False,
        # Dummy weights are so small that normalized probabilities would hide a changed bit.
        logprobs_mode="raw_logits",
        # Several engines share the card, so none may size its cache by what is free.
        gpu_memory_utilization=0.05,
        kv_cache_memory_bytes=(LARGEST_BATCH + 1) * context * bytes_for_a_token,
    )


class Decode:
    def __init__(self, options: Options) -> None:
        self.batch, self.vocabulary = int(options["batch"]), int(options["vocabulary"])
        self.prompt_length = int(options["prompt"])
        self.engine = start_engine(json.dumps(llama_config(options)), self.prompt_length)
        self.weight_bytes = 0  # vLLM does not say

    def generate(self, tokens: int, seed: int, logits: int | None) -> tuple[list[float], list[Any]]:
        """The microseconds of each step, and each request's output."""
        dice = random.Random(seed)
        sampling = vllm.SamplingParams(
            temperature=0,
            max_tokens=tokens,
            ignore_eos=True,
            detokenize=False,
            logprobs=logits,
            output_kind=vllm.sampling_params.RequestOutputKind.FINAL_ONLY,
        )
        core = self.engine.llm_engine
        for request in range(self.batch):
            prompt = dice.choices(range(self.vocabulary), k=self.prompt_length)
            core.add_request(str(request), {"prompt_token_ids": prompt}, sampling)
        microseconds, finished = [], []
        while core.has_unfinished_requests():
            started = time.perf_counter()
            finished += core.step()
            microseconds.append(1e6 * (time.perf_counter() - started))
        outputs = [each.outputs[0] for each in sorted(finished, key=lambda each: each.request_id)]
        if [len(output.token_ids) for output in outputs] != [tokens] * self.batch:
            raise RuntimeError("a request did not get all its tokens")
        return microseconds, outputs

    def run(self, steps: int, seed: int) -> tuple[list[float], str]:
        microseconds, outputs = self.generate(steps + 2 * UNTIMED_STEPS, seed, None)
        tokens = [list(output.token_ids) for output in outputs]
        # Asking for logits slows a step, so they come from a short run of their own.
        _, outputs = self.generate(HASHED_STEPS, seed, 5)
        logits = [
            each.logprob for output in outputs for step in output.logprobs for each in step.values()
        ]
        if RESULTS_ARE_REAL and not (any(logits) and all(map(math.isfinite, logits))):
            raise RuntimeError("the logits are all zero, or not all finite")
        results = (tokens, logits) if RESULTS_ARE_REAL else ()  # else they are stale memory
        digest = hashlib.sha256(repr(results).encode()).hexdigest()
        return microseconds[UNTIMED_STEPS : UNTIMED_STEPS + steps], digest


if __name__ == "__main__":
    serve({"decode": Decode})
