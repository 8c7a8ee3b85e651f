"""What must hold for each release of PyTorch."""

import json
import mmap
import re
import subprocess
from collections import defaultdict
from pathlib import Path

from footprints.decoder import decode, element_sizes
from footprints.steps import ENV
from harness import ROOT, run

BYTES = {
    1: "bool|char|Float8_",
    2: "short|c10::Half|c10::BFloat16",
    4: "int|float",
    8: "long|double",
}


def check_cases(replayed):
    assert replayed.complaints() == set()
    kernels = replayed.kernels()
    assert len(kernels) > 500
    assert {kernel["name"] for kernel in kernels if not decode(kernel)} == set()


def survey_op_info(python, folder, *words):
    """Gives the share of kernels that were decoded, in words."""
    env = ENV | {
        # For NVRTC, and so that a size which no kernel has computed soon runs out of memory.
        "SIDESTREAM_SIM_REFUSE_PRIVATE_TABLES": "1",
        "SIDESTREAM_SIM_MEMORY_MIB": "2048",
        "PYTORCH_KERNEL_CACHE_PATH": str(folder),
    }
    script = ROOT / "tests/footprints/survey.py"
    done = run([python, script, *words], env=env, trace=folder / "trace")
    assert done.status == 0, done.stderr[-2000:]
    found = json.loads(done.stdout)
    assert found["complaints"] == {}
    decoded, barriers = (sum(found[key].values()) for key in ("decoded", "barriers"))
    assert decoded > 2 * barriers > 0
    return (
        f"PyTorch {found['release']}: {decoded / (decoded + barriers):.1%} of "
        f"{decoded + barriers:,} kernels decoded, {found['exact_writes']:,} with an exact result"
    )


def split(text):
    """At the commas outside all brackets."""
    parts, depth = [""], 0
    for letter in text:
        depth += (letter in "<(") - (letter in ">)")
        if letter == "," and depth == 0:
            parts.append("")
        else:
            parts[-1] += letter
    return [part.strip() for part in parts if part]


def inside(text, start):
    """What the bracket at that place encloses."""
    depth = 0
    for end in range(start, len(text)):
        depth += (text[end] in "<(") - (text[end] in ">)")
        if depth == 0:
            return text[start + 1 : end]


def arguments_of(template):
    return split(inside(template, template.index("<")))


def bytes_of(name):
    if "OpaqueType<" in name:
        return int(re.search(r"\d+", arguments_of(name)[0])[0])
    size = next((size for size, words in BYTES.items() if re.search(rf"\b({words})", name)), 0)
    return size * (2 if "complex" in name else 1)


def function_in(text):
    """With its template's arguments."""
    text = re.sub(r"^&\(?(void |at::Tensor&? )?", "", text)
    name = re.match(r"[\w:]+", text)[0]
    is_template = text[len(name) :].startswith("<")
    return name, inside(text, len(name)).strip() if is_template else ""


def check_lambdas(python):
    """The host's symbol for a lambda has its signature and all that it captures, which the device's
    lacks. Gives the functions whose lambdas were decoded exactly."""
    ask = "import importlib.util as u; print(u.find_spec('torch').origin)"
    home = Path(subprocess.check_output([python, "-c", ask], text=True)).parent
    with (home / "lib/libtorch_cuda.so").open("rb") as file:
        library = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)
    found = re.findall(rb"(_ZN2at6nativeL?29vectorized_elementwise_kernelILi4E\w+T1_)\0", library)
    names = sorted({name.decode() for name in found})
    texts = subprocess.check_output(
        ["c++filt", "--no-recurse-limit"], input="\n".join(names), text=True
    )
    texts = texts.replace("(anonymous namespace)", "anonymous").splitlines()
    functors = {name: arguments_of(text)[1] for name, text in zip(names, texts, strict=True)}

    results = defaultdict(set)
    for functor in functors.values():
        if functor.startswith("__nv_hdl_wrapper_t"):
            *_, tag, signature = arguments_of(functor)[:5]
            place = signature.rindex("(")
            inputs = tuple(split(inside(signature, place)))
            results[function_in(arguments_of(tag)[1]), inputs].add(bytes_of(signature[:place]))

    exact = set()
    for name, functor in functors.items():
        if "__nv_" in functor or not functor.endswith("}") or not element_sizes(name):
            continue
        inputs = tuple(split(inside(functor, functor.rindex("{lambda(") + len("{lambda"))))
        result, *sizes = element_sizes(name)
        assert all(size in (0, bytes_of(each)) for size, each in zip(sizes, inputs, strict=True))
        if result:
            assert results[function_in(functor), inputs] == {result}, functor
            exact.add(function_in(functor)[0].rpartition("::")[2])
    return exact


def rows_of_the_table():
    source = (ROOT / "shim/describe/kernels/torch_functors.c").read_text()
    table = source[source.index("lambdas[] = {") : source.index("// clang-format on")]
    return set(re.findall(r'(?:\{"|SAME\()(\w+)', table)) - {"function"}
