"""Writes the part of a stand-in library that follows from NVIDIA's headers and export lists.

Sources define `model_NAME` (or `bare_NAME`, which needs no initialization) and get an entry point
NAME, with its per-thread form. Every other export of the real library gets a weak definition that
reports an unmodelled call.
"""

import argparse
import re
from dataclasses import dataclass
from pathlib import Path

from toolkit import Toolkit, split_parameters

PER_THREAD_SUFFIXES = ("_ptsz", "_ptds")
RUNTIME_TABLES = Path(__file__).parent.parent / "runtime"


@dataclass(frozen=True)
class Model:
    prefix: str
    name: str
    parameters: list[str]

    @property
    def function(self) -> str:
        return f"{self.prefix}_{self.name}"

    @property
    def signature(self) -> str:
        return ", ".join(self.parameters) or "void"

    @property
    def arguments(self) -> list[str]:
        return [re.findall(r"\w+", parameter)[-1] for parameter in self.parameters]


def find_models(source: str) -> list[Model]:
    pattern = r"^(?:CUresult|int)\s+(model|bare|model12)_(\w+)\(([^()]*)\)\s*\{"
    return [Model(p, n, split_parameters(a)) for p, n, a in re.findall(pattern, source, re.M)]


def read_table(name: str) -> list[list[str]]:
    lines = (RUNTIME_TABLES / name).read_text().splitlines()
    return [line.split() for line in lines if line and not line.startswith("#")]


def forms(symbol: str, exports: set[str]) -> list[tuple[str, str]]:
    """The symbols that share a model, each with whether it is a per-thread form."""
    others = [symbol + suffix for suffix in PER_THREAD_SUFFIXES if symbol + suffix in exports]
    return [(symbol, "false")] + [(other, "true") for other in others]


def define(result: str, symbol: str, signature: str, body: str, attribute: str = "") -> str:
    head = f"{result} export_{symbol}({signature})"
    return f'{attribute}{head} __asm__("{symbol}");\n{head} {{ {body} }}'


def same_type(symbol: str) -> str:
    types = f"__typeof__({symbol}), __typeof__(export_{symbol})"
    return f'_Static_assert(__builtin_types_compatible_p({types}), "{symbol}");'


def unmodelled(symbols: set[str]) -> list[str]:
    weak = "__attribute__((weak)) "
    return [define("void", s, "void", f'fault_unmodelled("{s}");', weak) for s in sorted(symbols)]


def error_names(names: dict[int, str]) -> str:
    cases = "".join(f'case {code}: return "{name}";\n' for code, name in names.items())
    return f"const char *error_name(int code) {{ switch (code) {{\n{cases}}} return NULL; }}"


def driver_exports(toolkit: Toolkit, source: str) -> list[str]:
    exports = set(toolkit.driver_prototypes) | {entry.symbol for entry in toolkit.entry_points}
    exports.add("cuProfilerInitialize")  # from cudaProfiler.h, which not every toolkit has
    lines = ["#define __CUDA_API_VERSION_INTERNAL", '#include "driver/api.h"']
    defined = set()
    for model in find_models(source):
        lines.append(f"CUresult {model.function}({model.signature});")
        for symbol, per_thread in forms(model.name, exports):
            body = (
                f'TRY(api_enter("{symbol}", {per_thread}, {int(model.prefix != "bare")}));'
                f"CUresult result = {model.function}({', '.join(model.arguments)});"
                "api_leave(); return result;"
            )
            lines.append(define("CUresult", symbol, model.signature, body))
            defined.add(symbol)
        if model.name in toolkit.driver_prototypes:
            lines.append(same_type(model.name))
    lines += unmodelled(exports - defined)
    lines.append("const struct entry_point entry_points[] = {")
    for entry in toolkit.entry_points:
        function = f"(void (*)(void))export_{entry.symbol}"
        lines.append(f'{{"{entry.name}", {entry.version}, {int(entry.per_thread)}, {function}}},')
    lines += ["};", "const size_t entry_point_count = COUNT_OF(entry_points);"]
    return [*lines, error_names(toolkit.enumerators("cuda.h", r"CUDA_SUCCESS|CUDA_ERROR_\w+"))]


def forwarders(toolkit: Toolkit, prototypes: dict[str, list[str]]) -> str:
    """Models of the runtime calls that only hand their arguments to a driver call."""
    text = ""
    for prefix, name, target, *extra in read_table("forwarded.txt"):
        model = Model(prefix, name, prototypes[name])
        wanted = toolkit.driver_prototypes[toolkit.driver_macros.get(target, target)]
        given = model.arguments + extra
        assert len(wanted) == len(given), f"{name} and {target} take different arguments"
        casts = [f"({re.sub(r'[A-Za-z_0-9]+$', '', p)}){given[i]}" for i, p in enumerate(wanted)]
        text += f"int {model.function}({model.signature}) {{\n"
        text += "TRY(driver_init());" if prefix == "bare" else ""
        text += f"return driver()->{target}({', '.join(casts)}); }}\n"
    return text


def runtime_exports(toolkit: Toolkit, source: str, exports: set[str], major: int) -> list[str]:
    prototypes = toolkit.prototypes("cuda_runtime_api.h")
    rows = read_table("version12.txt") if major == 12 else []
    renamed = dict(rows)
    kept = [(new, old) for new, old in rows if old != "-"]
    exports |= {old + form[len(new) :] for new, old in kept for form, _ in forms(new, exports)}
    forwarded = forwarders(toolkit, prototypes)
    lines = ['#include "runtime/runtime.h"', forwarded]
    defined = set()
    for model in find_models(source + forwarded):
        old_abi = model.prefix == "model12"
        name = model.name if old_abi else renamed.get(model.name, model.name)
        if name == "-" or (old_abi and major != 12):
            continue
        lines.append(f"int {model.function}({model.signature});")
        for symbol, per_thread in forms(name, exports):
            body = (
                f"int refusal = runtime_enter({per_thread}, {int(model.prefix != 'bare')});"
                f"return runtime_leave(refusal ? refusal : {model.function}"
                f"({', '.join(model.arguments)}));"
            )
            lines.append(define("cudaError_t", symbol, model.signature, body))
            defined.add(symbol)
        if not old_abi and name == model.name and name in prototypes:
            lines.append(same_type(name))
    names = toolkit.enumerators("cuda_runtime_api.h", r"cudaSuccess|cudaError\w+")
    return [*lines, *unmodelled(exports - defined), error_names(names)]


def driver_table(toolkit: Toolkit, source: str) -> str:
    members, look_ups = "", ""
    for name in sorted(set(re.findall(r"driver\(\)\s*->\s*(\w+)", source))):
        symbol = toolkit.driver_macros.get(name, name)
        entries = [e for e in toolkit.entry_points if re.sub("_pt..$", "", e.symbol) == symbol]
        plain, last = entries[0], entries[-1]
        choice = f"per_thread ? {last.version} : {plain.version}, per_thread"
        arguments = choice if last.per_thread else f"{plain.version}, false"
        members += f"__typeof__({name}) *{name};\n"
        look_ups += f'table->{name} = look_up("{plain.name}", {arguments});\n'
    return (
        f"#include <cuda.h>\nstruct driver_table {{\n{members}}};\n"
        "static inline void fill_driver_table(struct driver_table *table, bool per_thread,"
        f" void *(*look_up)(const char *, int, bool)) {{\n(void)per_thread;\n{look_ups}}}\n"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kind", choices=["driver", "runtime", "blas"], required=True)
    parser.add_argument("--major", type=int, required=True)
    parser.add_argument("--real-library", type=Path)
    parser.add_argument("--include", type=Path, required=True)
    parser.add_argument("--compiler", required=True)
    parser.add_argument("--nm", required=True)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("sources", type=Path, nargs="+")
    options = parser.parse_args()

    toolkit = Toolkit(options.include, options.compiler, options.nm)
    source = "".join(path.read_text() for path in options.sources)
    if options.kind == "driver":
        lines = driver_exports(toolkit, source)
    elif options.kind == "runtime":
        exports = toolkit.exports(options.real_library)
        lines = runtime_exports(toolkit, source, exports, options.major)
    else:
        lines = ['#include "common/base.h"', *unmodelled(toolkit.exports(options.real_library))]
    text = "\n".join(lines) + "\n"
    options.out.mkdir(parents=True, exist_ok=True)
    (options.out / "exports.c").write_text(text)
    (options.out / "driver_table.h").write_text(driver_table(toolkit, source + text))


if __name__ == "__main__":
    main()
