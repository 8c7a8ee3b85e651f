"""The Python package, over the bare driver and beside real PyTorch."""

import json
import re
import sys
from pathlib import Path

import pytest
from harness import FORCE, ROOT, SHIM, all_unordered, of_kind, run
from simtrace import Trace

HERE = Path(__file__).parent
ENV = {"PYTHONPATH": f"{ROOT}/python:{ROOT}/benchmarks", "SIDESTREAM_SIM_DEVICES": "2"}
LAYERS = 2
GEMMS_IN_A_LAYER = 5  # two of the shared expert, then the router and two of the routed ones


def report_of(script, env=None, **options):
    done = run([sys.executable, HERE / script], env=ENV | (env or {}), **options)
    assert done.status == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize("shim", ["absent", "off", "on"])
def test_without_pytorch(shim):
    on = shim == "on"
    report = report_of(
        "without_pytorch.py",
        env={"SIDESTREAM": "on" if on else "off"},
        preload=[SHIM] * (shim != "absent"),
    )
    errors, shim_errors = report.pop("errors"), report.pop("shim_errors")
    assert report == {
        "before": [0, 0],
        "devices": [2, 0, 1, [9, 0]],
        "byte": 7,
        "held": [on, False],
        "off": [False, on, 1],
        "prefetched": [1024, 96, 0] if on else [0, 0, 0],
        "released": None,
        "worker": 0,
        "torch": False,
        "forks": 7 * on,
    }
    kinds = ["ValueError"] * 2 + ["TypeError", "ValueError", "TypeError", "NoDeviceError"]
    kinds += ["Error"] * 2
    assert [error.split(":")[0] for error in errors] == kinds
    assert all("sidestream.wait" in error for error in errors[-2:])
    if on:
        assert "no event of that name" in shim_errors[0] and "still open" in shim_errors[1]
    else:
        assert shim_errors == [None, None]


def test_the_binding_has_the_headers_rows_and_names():
    header = (ROOT / "include/sidestream/abi.h").read_text()
    source = "import sidestream as s; print(*s.STREAM_NAMES, *dict(s._shim.Table._fields_))"
    words = run([sys.executable, "-c", source], env=ENV, sim=False).stdout.split()
    names = re.findall(r'"(\w+)"', re.search(r"names\[\w+\] = \{(.*?)\}", header, re.S)[1])
    assert words == [*names, "version", "size", *re.findall(r"\(\*(\w+)\)\(", header)]


def layers_of(trace):
    gemms = of_kind(trace, "gemm")
    assert len(gemms) == 2 * LAYERS * GEMMS_IN_A_LAYER
    return [gemms[i : i + GEMMS_IN_A_LAYER] for i in range(0, len(gemms), GEMMS_IN_A_LAYER)]


@pytest.mark.parametrize("policy", ["", FORCE], ids=["auto", "forced"])
def test_a_shared_expert_runs_beside_the_routed_ones(tmp_path, policy):
    report = report_of("with_pytorch.py", preload=[SHIM], policy=policy, trace=tmp_path / "trace")
    trace = Trace.load(tmp_path / "trace")
    layers = layers_of(trace)
    assert [layer[0].launch is not None for layer in layers] == [False] * LAYERS + [True] * LAYERS
    for layer, following in zip(layers, layers[1:] + [[]], strict=True):
        assert all(all_unordered(trace, [a, b]) for a in layer[:2] for b in layer[2:])
        assert all(trace.ordered(a, b) for a in layer for b in following)
        assert len({gemm.workspace_size for gemm in layer}) == 1

    assert "sidestream.wait" in report.pop("refusal")
    assert report == {
        "forks": [2 * LAYERS, 0],
        "reused": dict.fromkeys(["argument", "list", "pointer", "swapped", "held"], False)
        | {"untracked": True},
        "alive": [True, True, True, False],
        "streams": [1, True, True, 1, 0, 0],
        "prefetched": [(64 + 1) * 32 * 4, 2 * 64 * 4, 1024],
    }


def test_without_the_shim_pytorch_runs_in_the_order_written(tmp_path):
    report = report_of("with_pytorch.py", trace=tmp_path / "trace")
    trace = Trace.load(tmp_path / "trace")
    gemms = [gemm for layer in layers_of(trace) for gemm in layer]
    assert all(map(trace.ordered, gemms, gemms[1:]))
    assert (report["forks"], report["prefetched"]) == ([0, 0], [0, 0, 0])
    assert report["streams"] == [1, True, False, 1, 0, 0]
