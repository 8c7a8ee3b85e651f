"""Copies the benchmarks' kernels, with faults that the variable FAULT switches on one at a time."""

import sys
from pathlib import Path

# By name: an expression of the kernels, and a wrong one.
FAULTS = {
    "rotation": ("high * a.turns[i] + low * a.turns[half + i]", "high * a.turns[i]"),
    "rotation-in-steps": ("-wide(x[i])", "wide(x[i])"),
    "cache-place": ("(head - a.heads) % a.kv_heads", "0"),
    "kv-head": ("head / (a.heads / a.kv_heads)", "head % a.kv_heads"),
    "chunk-share": ("expf(partial[a.head_size] - largest)", "1"),
    "barrier": ("__syncthreads()", "void()"),
    "norm-weight": ("scale * wide(factor.at[i])", "scale"),
    "silu": ("x / (1 + expf(-x))", "fmaxf(x, 0)"),
    "short-row": ("columns / pack_size", "columns / pack_size - 1"),
    "skipped-words": ("in_flight * stride", "(in_flight + 1) * stride"),
    "long-prefetch": ("ahead.pitch", "2 * ahead.pitch"),
}

if __name__ == "__main__":
    source = Path(sys.argv[1]).read_text()
    header = "#include <cstdlib>\n#include <string>\n"
    header += 'static const std::string fault = getenv("FAULT") ? getenv("FAULT") : "";\n'
    for number, (name, (right, wrong)) in enumerate(FAULTS.items()):
        assert right in source, f"the kernels no longer have {right}"
        header += f'static const bool fault_{number} = fault == "{name}";\n'
        source = source.replace(right, f"(fault_{number} ? ({wrong}) : ({right}))")
    Path(sys.argv[2]).write_text(header + source)
