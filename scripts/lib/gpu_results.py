"""What the GPU check has found so far, as JSON and as a summary."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from comparison import Comparison
from tables import comparison_table, time_table
from timing import Timing

FORMAT_VERSION = 1


@dataclass
class Results:
    simulated: bool
    finished: bool = False
    machine: dict[str, str] = field(default_factory=dict)
    comparisons: list[Comparison] = field(default_factory=list)
    timings: list[Timing] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)  # the reason, by step
    errors: dict[str, str] = field(default_factory=dict)  # the cause, by step

    def failures(self) -> list[str]:
        lines = [f"{step}: {cause}" for step, cause in self.errors.items()]
        lines += [str(each) for each in self.comparisons if each.is_failure]
        lines += [
            f"timing {timing.program}, {variant}: {failure}"
            for timing in self.timings
            for variant, failure in timing.failures.items()
        ]
        return lines

    def passed(self) -> bool:
        shim_acted = any(each.verdict == "same" for each in self.comparisons)
        return self.finished and shim_acted and not self.failures()

    def summary(self) -> str:
        parts = [", ".join(f"{name} {value}" for name, value in self.machine.items())]
        # One row stands for all the scenarios, to keep the table short.
        rows = [each for each in self.comparisons if not each.program.startswith("scenario ")]
        if rows:
            parts.append(comparison_table(rows))
        if any(timing.microseconds for timing in self.timings):
            parts.append(time_table(self.timings, simulated=self.simulated))
        lines = [f"skipped: {step}: {reason}" for step, reason in self.skipped.items()]
        lines += [f"failed: {failure:.300}" for failure in self.failures()]
        outcome = "PASSED" if self.passed() else "FAILED" if self.finished else "NOT FINISHED"
        lines.append(outcome + (" (a rehearsal on the simulator)" if self.simulated else ""))
        return "\n\n".join([*parts, "\n".join(lines)])

    def save(self, folder: Path) -> None:
        """Replaces each file whole, so that being killed leaves the last complete one."""
        record = {"version": FORMAT_VERSION, "passed": self.passed(), **asdict(self)}
        files = {"results.json": json.dumps(record, indent=2), "summary.txt": self.summary()}
        for name, text in files.items():
            partial = folder / f"{name}.partial"
            partial.write_text(text + "\n", encoding="utf-8")
            partial.replace(folder / name)
