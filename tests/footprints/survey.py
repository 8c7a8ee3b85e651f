"""Runs the samples of PyTorch's OpInfo database on the simulator, with a trace, and judges the
footprint of every kernel that they launch. Prints one JSON object."""

import argparse
import json
import os
import random
import re
import sys
import warnings
from bisect import bisect_right
from collections import Counter

import torch
from footprints.account import Account
from footprints.judge import judge

LEFT_OUT = re.compile(
    # They need cuSOLVER, cuSPARSE, or parts of cuBLAS that the simulator lacks.
    r"linalg\.(?!cross|diagonal|multi_dot|vander|vecdot|vector_norm)|cholesky|geqrf|lu|ormqr|qr|svd"
    r"|pca_lowrank|pinverse|triangular_solve|logdet|sparse\."
    # On the host they divide by, loop over or follow a value that no kernel has computed.
    r"|bincount|isin|matrix_exp|mode"
    # PyTorch 2.8 divides by zero on some of their samples.
    r"|mvlgamma|nonzero_static"
    # Its samples take minutes to make, and its kernel is a barrier.
    r"|grid_sampler_3d"
)
DTYPES = [torch.float32, torch.bfloat16, torch.int64, torch.bool]


class AccountWithoutDot(Account):
    """The simulator has no cublasDotEx."""

    def __torch_dispatch__(self, function, types, arguments=(), keywords=None):
        if function.overloadpacket in (torch.ops.aten.dot, torch.ops.aten.vdot):
            raise NotImplementedError
        return super().__torch_dispatch__(function, types, arguments, keywords)


class Survey:
    def __init__(self):
        torch.zeros(1).cuda()
        self.trace = open(os.environ["SIDESTREAM_SIM_TRACE"], "rb", buffering=0)  # noqa: SIM115
        self.release = torch.__version__
        self.complaints = {}
        self.decoded, self.barriers, self.exact_writes = Counter(), Counter(), 0

    def account(self):
        return AccountWithoutDot(lambda: os.fstat(self.trace.fileno()).st_size)

    def records(self, part):
        self.trace.seek(part.start)
        return map(json.loads, self.trace.read(len(part)).splitlines())

    def judge(self, label, account):
        segments = sorted((s["address"], s["total_size"]) for s in torch.cuda.memory_snapshot())

        def is_address(word):
            place = bisect_right(segments, (word, 1 << 64))
            return place > 0 and word < sum(segments[place - 1])

        for operator in account.close():
            complaints, kernels = judge(operator, self.records(operator.work), is_address)
            for complaint in complaints:
                self.complaints.setdefault(f"{operator.name}: {complaint}", label)
            for record, touches in kernels:
                (self.decoded if touches else self.barriers)[record["name"]] += 1
                self.exact_writes += bool(touches) and touches[0].is_exact
        # A hole in place of what has been read.
        for size in (0, os.path.getsize(self.trace.name)):
            os.truncate(self.trace.name, size)

    def summary(self):
        return {key: value for key, value in vars(self).items() if key != "trace"}


def to_device(value):
    """With the same strides, offset and holes."""
    if not isinstance(value, torch.Tensor):
        return value
    if value.is_cuda or value.layout != torch.strided or value.is_conj() or value.is_neg():
        return value.cuda()
    whole = torch.empty(0, dtype=value.dtype).set_(value.untyped_storage()).cuda()
    return whole.as_strided(value.shape, value.stride(), value.storage_offset())


def calls_of(info, dtype, most, chance):
    """Made on the host, since no kernel runs on the simulator."""
    samples = list(info.sample_inputs("cpu", dtype))
    for sample in chance.sample(samples, min(most, len(samples))):
        for form in (sample, sample.noncontiguous()):
            moved = form.transform(to_device)
            keywords = moved.kwargs | ({"device": "cuda"} if "device" in moved.kwargs else {})
            for function in filter(None, (info.op, info.inplace_variant)):
                yield function, (moved.input, *moved.args), keywords


def survey_op_info(survey, share, most, seed):
    torch.backends.cudnn.enabled = False
    from torch.testing._internal.common_methods_invocations import op_db

    chance = random.Random(seed)
    for info in op_db:
        if chance.random() >= share or LEFT_OUT.match(info.name):
            continue
        print(info.name, file=sys.stderr, flush=True)
        account = survey.account()
        # PyTorch compiles most complex kernels at their first use, which takes minutes in all.
        for dtype in DTYPES + [torch.complex64] * (share == 1):
            if not info.supports_dtype(dtype, "cuda") or not info.supports_dtype(dtype, "cpu"):
                continue
            for function, arguments, keywords in calls_of(info, dtype, most, chance):
                try:
                    with account:
                        function(*arguments, **keywords)
                except (RuntimeError, TypeError, ValueError, IndexError, NotImplementedError):
                    # Not every sample suits the in-place form, and some need other libraries.
                    pass
        survey.judge(info.name, account)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--share", type=float, default=1, help="of the entries")
    parser.add_argument("--samples", type=int, default=sys.maxsize, help="for each entry and dtype")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    survey = Survey()
    survey_op_info(survey, options.share, options.samples, options.seed)
    print(json.dumps(survey.summary()))


if __name__ == "__main__":
    main()
