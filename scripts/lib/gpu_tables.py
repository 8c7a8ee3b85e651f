"""Lays out the benchmarks as text."""

from __future__ import annotations

from collections.abc import Sequence

from gpu_sweep import DEFAULTS, Sweep, variables
from gpu_targets import Judgement, Measurement, Series
from tables import align, time_cell

FEWEST_TIMES_THE_L2 = 2.5
ACTIVITY = {
    "gemms_rerouted": "rerouted",
    "prefetches": "prefetches",
    "migrations": "migrations",
    "hint_forks": "hinted forks",
}
SIMULATED = "SIMULATED microseconds, which say nothing about a GPU, so no target is judged."


def describe_row(result: Measurement) -> str:
    facts = []
    if result.weight_bytes:
        facts.append(f"{result.weight_bytes / 1e6:,.1f} MB")
    if result.times_the_l2:
        facts.append(f"{result.times_the_l2:.1f} times the L2")
        if result.times_the_l2 < FEWEST_TIMES_THE_L2:
            facts.append("which may hold them between steps")
    if result.bytes_per_microsecond:
        facts.append(f"{result.bytes_per_microsecond / 1e6:.2f} TB/s at best")
    if result.floor_microseconds:
        facts.append(f"floor {result.floor_microseconds:.1f} us")
    return ": ".join(filter(None, [result.row, ", ".join(facts)]))


def arm_cells(result: Measurement, series: Series) -> list[str]:
    floor = result.floor_microseconds
    counts = series.timed_stats
    remarks = [f"{counts[key]:,} {word}" for key, word in ACTIVITY.items() if key in counts]
    if series.shimmed and not remarks:
        remarks.append("changed nothing")
    if series.tried:
        common = set.intersection(*(set(case.split()) for case in series.tried))
        remarks.append(" ".join(word for word in series.case.split() if word not in common))
    return [
        f"{time_cell(series.microseconds)} us",
        f"p99 {series.p99:.1f}" if series.p99 else "",
        f"{series.speed_up:.3f}x" if series.speed_up else "",
        f"{floor / series.median:.0%} of bandwidth" if floor else "",
        {True: "same bits", False: "other bits", None: ""}[series.same_bits],
        ", ".join(remarks),
    ]


def row_table(result: Measurement) -> str:
    rows = [[f"  {name}", *arm_cells(result, series)] for name, series in result.arms.items()]
    used = [column for column in zip(*rows, strict=True) if any(column)]
    lines = [describe_row(result), align(list(zip(*used, strict=True)))]
    lines += [f"  {arm}: won: {each}" for arm, own in result.arms.items() for each in own.winners]
    lines += [f"  {arm}: FAILED: {cause:.200}" for arm, cause in result.failures.items()]
    lines += [f"  {arm}: left out: {cause:.200}" for arm, cause in result.left_out.items()]
    return "\n".join(lines)


def judgement_cells(judgement: Judgement) -> list[str]:
    target = judgement.target
    measured = "-"
    if judgement.ratio is not None:
        measured = f"{judgement.ratio:.3f}x ({judgement.lowest:.3f} to {judgement.highest:.3f})"
    verdict = judgement.verdict + (", within the spread" if judgement.close else "")
    verdict += ", the target is beyond the floor" if judgement.beyond_floor else ""
    return [f"{target.arm} over {target.over}", measured, f"{target.least:.3f}x", verdict]


def target_table(results: Sequence[Measurement]) -> str:
    rows = [[each.row, *judgement_cells(one)] for each in results for one in each.judgements]
    heading = ["row", "speed of", "median (range) of rounds", "target", "verdict"]
    return align([heading, *rows]) if rows else ""


def sweep_table(sweep: Sweep) -> str:
    if sweep.best is None:
        return f"sweep: {len(sweep.stages)} stages ran, and no settings are named"
    rows = [["sweep", "mean", *(each.row.split()[-1] for each in sweep.stages[0].measurements)]]
    for number, stage in enumerate(sweep.stages, start=1):
        rows.append([f"stage {number}, {stage.policy}", *[""] * (len(rows[0]) - 1)])
        for name, score in stage.speed_ups.items():
            cells = [f"{each.arms[name].speed_up:.3f}x" for each in stage.measurements]
            rows.append([f"  {name}", f"{score:.3f}x", *cells])
    best = " ".join(map("=".join, variables(sweep.best).items())) or f"the {DEFAULTS}"
    return f"{align(rows)}\nbest{'' if sweep.finished else ' so far'}: {best}"
