"""Prefetches for kernels that are not cuBLAS. Each buffer of a scenario is known by its size."""

import pytest
from harness import of_kind, run_both, traced

KIB = 1024


def prefetched_kib(tmp_path, name, policy=None):
    """For each prefetch of the first launch, the sizes of its ranges."""
    prefetches = of_kind(traced(tmp_path, name, policy=policy), "prefetch")
    return [[size // KIB for _, size in op.ranges] for op in prefetches if op.launch == 1]


def test_weights_are_found_and_tables_caches_and_activations_are_not(tmp_path):
    assert prefetched_kib(tmp_path, "own_kernels") == [[512], [256, 320], [640], [704]]
    stats = run_both("own_kernels", policy=None).stats
    assert (stats["gemms_seen"], stats["twins"], stats["prefetches"]) == (0, 1, 4)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("own_kernels_loaded_late", [[576]]),
        ("own_experts", [[256], [320]]),
        ("own_tensor_maps", [[384]]),
        ("own_nodes", [[448]]),
        ("own_mapped_weights", []),
        ("own_remapped_upload", []),
        ("own_pooled_weights", []),
    ],
)
def test_what_is_prefetched(tmp_path, name, expected):
    assert prefetched_kib(tmp_path, name) == expected


def test_such_kernels_stay_barriers_and_wait_for_no_prefetch(tmp_path):
    trace = traced(tmp_path, "own_kernels", policy=None)
    kernels = of_kind(trace, "kernel")
    assert all(map(trace.ordered, kernels, kernels[1:]))
    assert not any(trace.ordered(op, k) for op in of_kind(trace, "prefetch") for k in kernels)


def test_the_policy_can_rule_them_out(tmp_path):
    assert prefetched_kib(tmp_path, "own_kernels", "[prefetch]\nkernels = off\n") == []


@pytest.mark.parametrize(("part", "shape"), [("rows", (128 * KIB, 1)), ("slices", (2 * KIB, 64))])
def test_the_part_of_a_large_weight_is_a_setting(tmp_path, part, shape):
    trace = traced(tmp_path, "own_kernels", policy=f"[prefetch]\nmax_bytes = 128K\npart = {part}\n")
    (access,) = of_kind(trace, "prefetch")[0].footprint.accesses
    assert (access.width, access.height) == shape
