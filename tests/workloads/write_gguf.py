"""Writes a Llama, by default tiny, with seeded random weights and no tokenizer, for llama.cpp."""

import argparse
from pathlib import Path

import gguf
import numpy as np

TINY = {
    "layers": 2,
    "hidden": 256,
    "feed_forward": 512,
    "heads": 4,
    "kv_heads": 4,
    "vocabulary": 384,
    "context": 1024,
}
# Drawing and quantizing a billion values would take a minute, so a large matrix repeats its rows.
DISTINCT_ROWS = 521


def tensor_shapes(size: argparse.Namespace) -> dict[str, tuple[int, ...]]:
    width, kv_width = size.hidden, size.hidden // size.heads * size.kv_heads
    layer = {
        "attn_norm": (width,),
        "attn_q": (width, width),
        "attn_k": (kv_width, width),
        "attn_v": (kv_width, width),
        "attn_output": (width, width),
        "ffn_norm": (width,),
        "ffn_gate": (size.feed_forward, width),
        "ffn_up": (size.feed_forward, width),
        "ffn_down": (width, size.feed_forward),
    }
    return {
        "token_embd": (size.vocabulary, width),
        "output_norm": (width,),
        "output": (size.vocabulary, width),
    } | {f"blk.{i}.{name}": shape for i in range(size.layers) for name, shape in layer.items()}


def write(path: Path, matrix_type: gguf.GGMLQuantizationType, size: argparse.Namespace) -> None:
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_tokenizer_model("no_vocab")
    writer.add_vocab_size(size.vocabulary)
    writer.add_context_length(size.context)
    writer.add_block_count(size.layers)
    writer.add_embedding_length(size.hidden)
    writer.add_feed_forward_length(size.feed_forward)
    writer.add_head_count(size.heads)
    writer.add_head_count_kv(size.kv_heads)
    writer.add_layer_norm_rms_eps(1e-5)
    random = np.random.default_rng(0)
    for name, (*rows, columns) in tensor_shapes(size).items():
        distinct = [min(count, DISTINCT_ROWS) for count in rows]
        values = random.normal(0, 0.05, (*distinct, columns)).astype(np.float32)
        kind = matrix_type if rows else gguf.GGMLQuantizationType.F32
        stored = gguf.quantize(values, kind)
        whole = np.resize(stored, (*rows, stored.shape[-1]))
        writer.add_tensor(f"{name}.weight", whole, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", type=Path)
    parser.add_argument("--type", choices=["F32", "F16", "Q8_0"], default="F16")
    for name, default in TINY.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()
    write(options.path, gguf.GGMLQuantizationType[options.type], options)


if __name__ == "__main__":
    main()
