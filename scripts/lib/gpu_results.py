"""What the GPU check has found so far, as JSON and as a summary."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from comparison import Comparison
from gpu_sweep import Sweep
from gpu_tables import SIMULATED, row_table, sweep_table, target_table
from gpu_targets import Measurement
from tables import comparison_table

FORMAT_VERSION = 2


@dataclass
class Results:
    simulated: bool
    finished: bool = False
    machine: dict[str, str] = field(default_factory=dict)
    comparisons: list[Comparison] = field(default_factory=list)
    benchmarks: list[Measurement] = field(default_factory=list)
    sweep: Sweep | None = None
    skipped: dict[str, str] = field(default_factory=dict)  # the reason, by step
    errors: dict[str, str] = field(default_factory=dict)  # the cause, by step
    seconds: dict[str, float] = field(default_factory=dict)  # by step

    def measurements(self) -> list[Measurement]:
        stages = self.sweep.stages if self.sweep else []
        return self.benchmarks + [each for stage in stages for each in stage.measurements]

    def failures(self) -> list[str]:
        lines = [f"{step}: {cause}" for step, cause in self.errors.items()]
        lines += [str(each) for each in self.comparisons if each.is_failure]
        lines += [
            f"{each.row}, {arm}: {failure}"
            for each in self.measurements()
            for arm, failure in each.failures.items()
        ]
        return lines

    def shim_was_idle(self) -> bool:
        """Comparisons in which it changed nothing prove nothing."""
        return bool(self.comparisons) and all(each.verdict == "idle" for each in self.comparisons)

    def passed(self) -> bool:
        ran = bool(self.comparisons or self.measurements())
        return self.finished and ran and not self.shim_was_idle() and not self.failures()

    def summary(self) -> str:
        """The verdicts come last, for a reader who sees only the end."""
        parts = [", ".join(f"{name} {value}" for name, value in self.machine.items())]
        # One row stands for all the scenarios, to keep the table short.
        rows = [each for each in self.comparisons if not each.program.startswith("scenario ")]
        if rows:
            parts.append(comparison_table(rows))
        if self.simulated and self.measurements():
            parts.append(SIMULATED)
        parts += map(row_table, self.benchmarks)
        if self.sweep:
            parts.append(sweep_table(self.sweep))
        parts.append(target_table(self.benchmarks))
        lines = [f"skipped: {step}: {reason}" for step, reason in self.skipped.items()]
        lines += [f"failed: {failure:.300}" for failure in self.failures()]
        if self.finished and self.shim_was_idle():
            lines.append("failed: the shim changed nothing in any comparison")
        outcome = "PASSED" if self.passed() else "FAILED" if self.finished else "NOT FINISHED"
        if self.finished and not (self.comparisons or self.measurements() or self.errors):
            outcome = "NOTHING RAN"
        lines.append(outcome + (" (a rehearsal on the simulator)" if self.simulated else ""))
        return "\n\n".join(filter(None, [*parts, "\n".join(lines)]))

    def save(self, folder: Path) -> None:
        """Replaces each file whole, so that being killed leaves the last complete one."""
        record = {"version": FORMAT_VERSION, "passed": self.passed(), **asdict(self)}
        files = {"results.json": json.dumps(record, indent=2), "summary.txt": self.summary()}
        for name, text in files.items():
            partial = folder / f"{name}.partial"
            partial.write_text(text + "\n", encoding="utf-8")
            partial.replace(folder / name)
