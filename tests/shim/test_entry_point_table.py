"""Holds the entry-point table to the toolkit's own headers and libraries."""

import re
import subprocess
from functools import cache

import pytest
from generate import read_table
from harness import ROOT, SHIM
from toolkit import toolkit_path

TABLE = {entry.name: entry for entry in read_table(ROOT / "shim/intercept/entry_points.txt")}
STREAM = re.compile(r"(CUstream|cudaStream_t) \w+$")
# These take a stream, but only to read a property of it or to name it for later.
QUESTIONS = re.compile(r"cu(da)?Stream(Get|IsCapturing)|cudaMalloc\w*Async")


def exports(library):
    listing = subprocess.check_output(["nm", "-D", "--defined-only", library], text=True)
    return [line.split()[2] for line in listing.splitlines() if line.split()[1] != "A"]


@cache
def prototypes():
    """The parameters of each function in the public headers, old driver forms included."""
    include = toolkit_path("CUDA_INCLUDE_DIR")
    headers = ["cuda.h", "cuda_runtime_api.h", "cublas_v2.h", "cublasLt.h", "cublasXt.h"]
    source = "".join(f"#include <{header}>\n" for header in headers)
    command = ["cc", "-E", "-P", "-D__CUDA_API_VERSION_INTERNAL", "-I", include, "-x", "c", "-"]
    text = subprocess.run(command, input=source, capture_output=True, text=True, check=True).stdout
    found = re.findall(r"\b(cu\w+)\s*\(([^;{}()]*)\)\s*;", text)
    return {name: [" ".join(p.split()) for p in list_.split(",")] for name, list_ in found}


def stream_word(parameters):
    word = 0
    for parameter in parameters:
        if STREAM.match(parameter):
            return word
        word += 2 if parameter.startswith("dim3 ") else 1
    return None


@pytest.mark.parametrize("library", ["cudart", "cublas", "cublasLt"])
def test_every_public_export_is_classified(library):
    names = {name.split("@")[0] for name in exports(toolkit_path(f"CUDA_{library}_LIBRARY"))}
    if library == "cublasLt":
        names &= prototypes().keys()  # the rest are for libcublas alone
    assert len(names) > 30
    assert names - TABLE.keys() == set()


def test_every_driver_function_is_classified():
    # cuComplex.h has inline helpers with names of the same form.
    names = {name for name in prototypes() if re.match("cu(?!Creal|Cimag)[A-Z]", name)}
    assert len(names) > 500
    assert names - TABLE.keys() == set()


def test_each_barrier_names_the_word_that_holds_its_stream():
    checked = 0
    for name, entry in TABLE.items():
        parameters = prototypes().get(name) or prototypes().get(name.removesuffix("_ptsz"))
        if entry.treatment in ("stream", "free_async") and parameters:
            assert stream_word(parameters) == entry.word, name
            checked += 1
    assert checked > 150


def test_nothing_that_queues_work_is_harmless():
    for name, parameters in prototypes().items():
        if name in TABLE and TABLE[name].treatment == "harmless":
            assert stream_word(parameters) is None or QUESTIONS.match(name), name
            takes_handle = parameters[0].startswith("cublasHandle_t")
            assert not takes_handle or name.startswith("cublasGet"), name


def test_each_driver_form_starts_at_the_version_that_nvidia_gives():
    typedefs = (toolkit_path("CUDA_INCLUDE_DIR") / "cudaTypedefs.h").read_text()
    for name, entry in TABLE.items():
        form = re.fullmatch(r"(cu[A-Z]\w+)_v(\d)", name)
        if form is None:
            continue
        earlier = TABLE[form[1] if form[2] == "2" else f"{form[1]}_v{int(form[2]) - 1}"]
        if entry.since or (earlier.handler, earlier.word) != (entry.handler, entry.word):
            versions = sorted(map(int, set(re.findall(rf"PFN_{form[1]}_v(\d+)\)", typedefs))))
            assert entry.since == versions[int(form[2]) - 1], name


def test_the_shim_exports_the_table_and_the_loader_doors_and_needs_only_libc():
    symbols = exports(SHIM)
    intercepted = {name for name, entry in TABLE.items() if entry.treatment != "harmless"}
    assert {s.split("@")[0] for s in symbols} == intercepted | {"dlsym", "dlvsym", "dlerror"}
    assert all(symbol.startswith("dl") for symbol in symbols if "@@" in symbol)
    dynamic = subprocess.check_output(["readelf", "-d", SHIM], text=True)
    for needed in re.findall(r"NEEDED.*\[(.*)\]", dynamic):
        assert re.match(r"libc\.|libdl\.|libpthread\.|ld-linux", needed)


def test_the_shim_embeds_both_prefetch_instructions():
    library = SHIM.read_bytes()
    assert b"cp.async.bulk.prefetch.L2.global" in library
    assert b"prefetch.global.L2" in library
