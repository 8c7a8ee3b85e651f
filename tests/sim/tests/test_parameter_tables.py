"""A kernel's parameters reach the trace from each form of code, with no setting."""

import struct
import subprocess
import sys

import pytest
from harness import BUILD, run
from simtrace import Trace
from toolkit import toolkit_path

KERNELS = """
struct alignas(16) Wide { int words[12]; };
extern "C" __global__ void other(long, long) {}
extern "C" __global__ void wanted(char letter, double *out, Wide wide, short last) {
    for (int i = 0; i < letter; i++) out[i] = sin(out[i] + wide.words[i % 12]) + last;
}
"""
LAUNCH = """
import ctypes as c, sys
driver = c.CDLL("libcuda.so.1")
context, module, function = c.c_void_p(), c.c_void_p(), c.c_void_p()
values = [c.c_char(b"A"), c.c_uint64(0x1122), (c.c_int * 12)(*range(12)), c.c_short(7)]
arguments = (c.c_void_p * 4)(*map(c.addressof, values))
path = sys.argv[2].encode()
sys.exit(
    driver.cuInit(0)
    or driver.cuDevicePrimaryCtxRetain(c.byref(context), 0)
    or driver.cuCtxSetCurrent(context)
    or getattr(driver, sys.argv[1])(
        c.byref(module), path if sys.argv[1] == "cuModuleLoad" else open(path, "rb").read()
    )
    or driver.cuModuleGetFunction(c.byref(function), module, b"wanted")
    or driver.cuLaunchKernel(function, 2, 3, 1, 32, 1, 1, 0, None, arguments, None)
    or driver.cuCtxSynchronize()
)
"""
TRITON = """
import torch, triton, triton.language as tl

@triton.jit
def store(out, value):
    tl.store(out, value)

out = torch.empty(1, dtype=torch.int32, device="cuda")
store[(1,)](out, 77)
torch.cuda.synchronize()
print(out.data_ptr())
"""
PACKED = "-fatbin -arch=sm_90 -Xfatbin=-compress-all --compress-mode="
FORMS = {
    "ptx": "-ptx -arch=sm_90",
    "cubin": "-cubin -arch=sm_90",
    "unpacked": "-fatbin -arch=sm_90 --compress-mode=none",
    "lz4": PACKED + "speed",
    "zstd": PACKED + "size",
    "packed-ptx-alone": "-fatbin -gencode=arch=compute_80,code=compute_80",
    "a-later-architecture": "-cubin -arch=sm_120",
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_that_nvcc_makes(tmp_path, form):
    source, code, trace = (tmp_path / name for name in ("kernels.cu", "code", "trace"))
    source.write_text(KERNELS)
    subprocess.run([toolkit_path("NVCC"), *FORMS[form].split(), source, "-o", code], check=True)
    for loader in ("cuModuleLoad", "cuModuleLoadData"):
        done = run([sys.executable, "-c", LAUNCH, loader, code], trace=trace)
        assert done.status == 0, done.stderr
        (record,) = (op.record for op in Trace.load(trace).ops)
        assert (record["grid"], record["block"]) == ([2, 3, 1], [32, 1, 1])
        assert record["parameters"] == [[0, 1], [8, 8], [16, 48], [64, 2]]
        assert record["arguments"] == struct.pack("cQ12ih", b"A", 0x1122, *range(12), 7).hex()


@pytest.mark.slow
def test_a_kernel_of_tritons(tmp_path):
    (tmp_path / "kernel.py").write_text(TRITON)
    env = {"TRITON_LIBCUDA_PATH": str(BUILD / "sim"), "TRITON_CACHE_DIR": str(tmp_path)}
    done = run([sys.executable, tmp_path / "kernel.py"], env=env, trace=tmp_path / "trace")
    assert done.status == 0, done.stderr
    (kernel,) = (op for op in Trace.load(tmp_path / "trace").ops if op.name == "store")
    arguments = bytes.fromhex(kernel.record["arguments"])
    assert struct.unpack_from("Qi", arguments) == (int(done.stdout), 77)
