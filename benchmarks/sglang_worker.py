"""The worker for SGLang, at batch 1: how it batches several requests depends on when they arrive.
It times each token as a client sees it.

Its one argument is a folder for the model.
"""

from __future__ import annotations

import hashlib
import math
import random
import sys
import time
from itertools import pairwise
from pathlib import Path
from typing import Any

import sglang
import torch
import transformers
from worker_protocol import RESULTS_ARE_REAL, Options, llama_config, serve

UNTIMED_STEPS = 3  # at either end: the prompt, and a scheduler that runs ahead
HASHED_STEPS = 4


def write_model(options: Options) -> Path:
    """SGLang gives only probabilities, in which dummy weights would hide a changed bit."""
    shape = llama_config(options)
    folder = Path(sys.argv[1], "-".join(map(str, shape.values())))
    if not folder.exists():
        torch.manual_seed(0)
        config = transformers.LlamaConfig(**shape)
        model = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
        model.save_pretrained(folder)
    return folder


class Decode:
    def __init__(self, options: Options) -> None:
        self.vocabulary, self.prompt_length = int(options["vocabulary"]), int(options["prompt"])
        self.weight_bytes = 0  # SGLang does not say
        self.engine = sglang.Engine(
            model_path=str(write_model(options)),
            skip_tokenizer_init=True,
            attention_backend=None if RESULTS_ARE_REAL else "triton",
            sampling_backend="pytorch",
            disable_radix_cache=True,
            max_running_requests=1,
            # Several engines share the card, so none may size its cache by what is free.
            max_total_tokens=2 * int(options["context"]),
            random_seed=0,
        )

    def generate(self, tokens: int, seed: int, **wishes: Any) -> Any:
        prompt = random.Random(seed).choices(range(self.vocabulary), k=self.prompt_length)
        sampling = {"temperature": 0, "max_new_tokens": tokens, "ignore_eos": True}
        return self.engine.generate(input_ids=prompt, sampling_params=sampling, **wishes)

    def run(self, steps: int, seed: int) -> tuple[list[float], str]:
        arrivals = []
        for chunk in self.generate(steps + 2 * UNTIMED_STEPS, seed, stream=True):
            arrivals.append((time.perf_counter(), chunk["meta_info"]["completion_tokens"]))
        # Tokens that come together share their time.
        microseconds = [
            1e6 * (end - start) / (after - before)
            for (start, before), (end, after) in pairwise(arrivals)
            for _ in range(after - before)
        ]
        if len(microseconds) < steps + UNTIMED_STEPS:
            raise RuntimeError("the request's tokens did not come one by one")
        # Asking for probabilities slows a step, so they come from a short run of their own.
        answer = self.generate(HASHED_STEPS, seed, return_logprob=True, top_logprobs_num=5)
        best = [each[:2] for step in answer["meta_info"]["output_top_logprobs"] for each in step]
        if RESULTS_ARE_REAL and not (best and all(math.isfinite(each) for each, _ in best)):
            raise RuntimeError("the probabilities are missing, or not all finite")
        results = best if RESULTS_ARE_REAL else []  # else they are stale memory
        digest = hashlib.sha256(repr(results).encode()).hexdigest()
        return microseconds[-UNTIMED_STEPS - steps : -UNTIMED_STEPS], digest


if __name__ == "__main__":
    serve({"decode": Decode})
