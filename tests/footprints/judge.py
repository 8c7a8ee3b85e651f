"""Holds the decoded footprints of an operator's kernels to PyTorch's account of that operator."""

from footprints.decoder import Touch, decode
from simtrace import Access
from simtrace.runs import first_outside, union

# Operators that do less than their schema lets them, or that reach into a storage beyond a view.
EXCUSED = {
    "a read is missed": {
        *("addbmm", "baddbmm_"),  # with a beta of zero
        *("as_strided_copy", "diagonal_copy", "narrow_copy", "unfold_copy", "trace"),  # take a part
        "constant_pad_nd",  # does too, if it pads by less than nothing
        *("signbit", "isposinf", "isneginf"),  # of types that cannot be so
        *("rrelu_with_noise", "rrelu_with_noise_"),  # have no noise in inference
    },
    "a temporary is missed": {"mse_loss", "smooth_l1_loss"},  # allocate a result, and shrink it
    "a write is missed": {"_native_batch_norm_legit", "rrelu_with_noise", "rrelu_with_noise_"},
    "an exact read is not the operator's": {"as_strided_copy", "as_strided_scatter"},
}


def touches_of(record, is_address):
    if record["kind"] == "kernel":
        return decode(record, is_address)
    accesses = [Access(*access) for access in record["accesses"]]
    return [Touch(union(each.rows()), each.mode != "read", False) for each in accesses]


def complaints_about(operator, touches, is_whole):
    """`touches` are of all its work if it `is_whole`, and else of the part that was decoded."""

    def bytes_where(test):
        return union(run for touch in touches if test(touch) for run in touch.runs)

    written = union(operator.writes + operator.temporaries)
    checks = {
        "an exact write is not the operator's": (
            bytes_where(lambda touch: touch.is_exact and touch.writes),
            written,
        ),
        "an exact read is not the operator's": (
            bytes_where(lambda touch: touch.is_exact and not touch.writes),
            union(operator.reads + written),
        ),
    }
    if is_whole:
        writes = bytes_where(lambda touch: touch.writes)
        checks["a write is missed"] = operator.writes, writes
        checks["a temporary is missed"] = operator.temporaries, writes
        # A loose write stands for a read too, since nothing may take its bytes to be dead.
        reads = bytes_where(lambda touch: not touch.writes or not touch.is_exact)
        checks["a read is missed"] = operator.reads, reads
    return [
        what
        for what, (runs, cover) in checks.items()
        if first_outside(runs, cover) and operator.name not in EXCUSED.get(what, ())
    ]


def judge(operator, records, is_address=lambda word: False):
    """The complaints, and each kernel's record with its touches or None."""
    work = [(r, touches_of(r, is_address)) for r in records if "name" in r]
    kernels = [(record, touches) for record, touches in work if record["kind"] == "kernel"]
    if not any(touches for _, touches in kernels):
        return [], kernels
    known = [touch for _, touches in work for touch in touches or []]
    return complaints_about(operator, known, all(touches for _, touches in kernels)), kernels
