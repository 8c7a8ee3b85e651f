"""Finds or builds the program that serves each kind of benchmark."""

from __future__ import annotations

import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from machine import package_version
from programs import BUILD, ROOT, Program
from runner import Runner, StepSkipped, require

BENCHMARKS = ROOT / "benchmarks"
INSTALLED = ROOT / ".programs"  # by scripts/test --all

# No telemetry, no downloads, and no address but the loopback's.
OFFLINE = (
    "DO_NOT_TRACK=1",
    "FLASHINFER_NO_DOWNLOAD=1",
    "GLOO_SOCKET_IFNAME=lo",
    "HF_HUB_DISABLE_TELEMETRY=1",
    "HF_HUB_OFFLINE=1",
    "NCCL_IB_DISABLE=1",
    "NCCL_RAS_ENABLE=0",
    "NCCL_SOCKET_IFNAME=lo",
    "SGLANG_HOST_IP=127.0.0.1",
    "VLLM_HOST_IP=127.0.0.1",
    "VLLM_LOOPBACK_IP=127.0.0.1",
    "VLLM_NO_USAGE_STATS=1",
)

LLAMA_1B = "layers=16 hidden=2048 feed_forward=8192 heads=32 kv_heads=8 vocabulary=128256"
SMALL_LLAMA = "layers=2 hidden=256 feed_forward=512 heads=4 kv_heads=2 vocabulary=384"


@dataclass(frozen=True)
class Engine:
    name: str
    find: Callable[[], object]  # raises StepSkipped if this machine lacks it
    prepare: Callable[[Runner, Path], Program]  # takes a folder that lasts as long as the check
    starts_slowly: bool = False  # so its processes serve one row after another
    is_heavy: bool = False  # a quick rehearsal leaves it out
    devices: int = 1


def build(runner: Runner, *targets: str) -> None:
    command = [str(ROOT / "scripts/build"), "--target", *targets]
    require(runner.execute(command, runner.seconds_left()), "the build failed")


def require_pytorch(*others: str) -> None:
    for package in ("torch", "transformers", *others):
        if not package_version(package):
            raise StepSkipped(f"{package} is not installed")


def python_with(package: str) -> str:
    own = INSTALLED / package / "bin/python"
    if package_version(package):
        return sys.executable
    if own.exists():
        return str(own)
    raise StepSkipped(f"{package} is not installed, for this Python or in .programs/")


def prepare_native(runner: Runner, _folder: Path) -> Program:
    build(runner, "native_worker")
    # With a small L2, the small models are worth prefetching too.
    settings = ["SIDESTREAM_SIM_L2_KIB=1024"] if runner.simulated else []
    return Program("native", ("env", *settings, str(BUILD / "benchmarks/native_worker")), 40)


def prepare_pytorch(_runner: Runner, _folder: Path) -> Program:
    script = BENCHMARKS / "pytorch_worker.py"
    return Program("pytorch", ("env", *OFFLINE, sys.executable, str(script)), 90)


def prepare_two_gpus(runner: Runner, _folder: Path) -> Program:
    settings = ["SIDESTREAM_SIM_DEVICES=2"] if runner.simulated else []
    script = BENCHMARKS / "two_gpu_worker.py"
    return Program("two-gpus", ("env", *OFFLINE, *settings, sys.executable, str(script)), 90)


def triton_settings(runner: Runner, folder: Path) -> list[str]:
    settings = [
        f"{name}={folder / name}" for name in ("TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR")
    ]
    if runner.simulated:
        settings += [f"TRITON_LIBCUDA_PATH={BUILD / 'sim'}", "TORCHINDUCTOR_COMPILE_THREADS=1"]
    return settings


def prepare_vllm(runner: Runner, folder: Path) -> Program:
    caches = ("FLASHINFER_WORKSPACE_BASE", "VLLM_CACHE_ROOT")
    settings = [f"{name}={folder / name}" for name in caches]
    settings += [
        *triton_settings(runner, folder),
        "VLLM_ENABLE_V1_MULTIPROCESSING=0",  # so that every run forms the same batches
        "VLLM_USE_FLASHINFER_SAMPLER=0",  # which would be built with nvcc first
        "VLLM_USE_V2_MODEL_RUNNER=0",  # the newer one gives no logits, and cannot be rehearsed
    ]
    worker = python_with("vllm"), str(BENCHMARKS / "vllm_worker.py"), str(folder / "vllm-models")
    return Program("vllm", ("env", *OFFLINE, *settings, *worker), 300)


def prepare_sglang(runner: Runner, folder: Path) -> Program:
    caches = ("FLASHINFER_WORKSPACE_BASE", "SGLANG_CACHE_DIR", "SGLANG_JIT_CACHE_DIR")
    settings = [*(f"{name}={folder / name}" for name in caches), *triton_settings(runner, folder)]
    settings += ["FLASHINFER_USE_CUDA_NORM=1"] if runner.simulated else []
    script, models = BENCHMARKS / "sglang_worker.py", folder / "sglang-models"
    worker = python_with("sglang"), str(script), str(models)
    return Program("sglang", ("env", *OFFLINE, *settings, *worker), 300)


def find_llama_cpp() -> Path:
    """The folder that holds its include/ and lib/."""
    on_path = shutil.which("llama-bench")
    prefixes = [*([Path(on_path).resolve().parents[1]] if on_path else []), INSTALLED / "llama-cpp"]
    for prefix in prefixes:
        if (prefix / "include/llama.h").exists():
            return prefix.resolve()
    raise StepSkipped("llama.cpp is not installed with llama.h, on PATH or in .programs/")


def prepare_llama_cpp(runner: Runner, folder: Path) -> Program:
    prefix, worker, model = find_llama_cpp(), folder / "llama_cpp_worker", folder / "model.gguf"
    shape = (SMALL_LLAMA if runner.simulated else LLAMA_1B).split()
    write = [python_with("gguf"), str(ROOT / "tests/workloads/write_gguf.py"), str(model)]
    write += ["--type=Q8_0", *(f"--{word}" for word in shape)]
    require(runner.execute(write, 60), "cannot write a model")
    sources = [BENCHMARKS / "llama_cpp_worker.cpp", BENCHMARKS / "native/protocol.cpp"]
    command = ["c++", "-std=c++17", "-O1", f"-I{ROOT}", f"-I{prefix}/include", *map(str, sources)]
    command += [f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib,--allow-shlib-undefined"]
    command += ["-lllama", "-lggml", "-o", str(worker)]
    require(runner.execute(command, 60), "cannot compile against llama.cpp")
    return Program("llama.cpp", (str(worker), str(model)), 90)


NATIVE = Engine("native", lambda: None, prepare_native)
PYTORCH = Engine("pytorch", require_pytorch, prepare_pytorch, starts_slowly=True)
PEFT = Engine("peft", lambda: require_pytorch("peft"), prepare_pytorch)
TWO_GPUS = Engine("two-gpus", require_pytorch, prepare_two_gpus, is_heavy=True, devices=2)
VLLM = Engine("vllm", lambda: python_with("vllm"), prepare_vllm, starts_slowly=True, is_heavy=True)
SGLANG = Engine("sglang", lambda: python_with("sglang"), prepare_sglang, is_heavy=True)
LLAMA_CPP = Engine(
    "llama.cpp", find_llama_cpp, prepare_llama_cpp, starts_slowly=True, is_heavy=True
)
