"""Generates with SGLang from a tiny Llama with dummy weights, and prints the number of tokens."""

from pathlib import Path

import sglang

MODEL = Path(__file__).with_name("tiny_llama")
PROMPT = [1, 2, 3, 4]
NEW_TOKENS = 4


def main() -> None:
    engine = sglang.Engine(
        model_path=str(MODEL),
        load_format="dummy",
        skip_tokenizer_init=True,
        attention_backend="triton",
        sampling_backend="pytorch",
        max_running_requests=2,
        max_total_tokens=256,
        random_seed=1,
        # Or how many steps it runs ahead would depend on time.
        disable_overlap_schedule=True,
    )
    sampling = {"temperature": 0, "max_new_tokens": NEW_TOKENS, "ignore_eos": True}
    answer = engine.generate(input_ids=PROMPT, sampling_params=sampling)
    print("tokens", answer["meta_info"]["completion_tokens"], flush=True)
    engine.shutdown()


if __name__ == "__main__":
    main()
