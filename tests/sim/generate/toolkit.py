"""What the CUDA toolkit's headers and libraries say about the public API."""

import re
import subprocess
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path


@dataclass(frozen=True)
class EntryPoint:
    """One ABI of a driver function, as cuGetProcAddress knows it."""

    name: str
    version: int
    per_thread: bool
    symbol: str


def split_parameters(text: str) -> list[str]:
    return [] if text.strip() in ("", "void") else [" ".join(p.split()) for p in text.split(",")]


@dataclass
class Toolkit:
    include: Path
    compiler: str
    nm: str

    def preprocess(self, header: str, *flags: str) -> str:
        command = [self.compiler, "-E", "-P", f"-I{self.include}", *flags, "-xc", "-"]
        return subprocess.check_output(command, input=f"#include <{header}>\n", text=True)

    def prototypes(self, header: str, *flags: str) -> dict[str, list[str]]:
        """The parameters of each function that a header declares."""
        found = re.findall(r"\b(cu\w+)\s*\(([^;{}()]*)\)\s*;", self.preprocess(header, *flags))
        return {name: split_parameters(parameters) for name, parameters in found}

    def enumerators(self, header: str, pattern: str) -> dict[int, str]:
        found = re.findall(rf"\b({pattern})\s*=\s*(\d+)", self.preprocess(header))
        return {int(value): name for name, value in found}

    def exports(self, library: Path) -> set[str]:
        listing = subprocess.check_output([self.nm, "-D", "--defined-only", library], text=True)
        return set(re.findall(r" T ((?:__)?cu\w+)", listing))

    @cached_property
    def driver_prototypes(self) -> dict[str, list[str]]:
        """Every ABI of every driver function, by symbol."""
        return self.prototypes("cuda.h", "-D__CUDA_API_VERSION_INTERNAL")

    @cached_property
    def driver_macros(self) -> dict[str, str]:
        """The symbol that a name in source code stands for, where it is another."""
        found = re.findall(r"#define (cu\w+) (?:\w+\()?(cu\w+)", self.preprocess("cuda.h", "-dM"))
        return dict(found)

    @cached_property
    def entry_points(self) -> list[EntryPoint]:
        """The nth ABI of a name is the symbol with _vn. Per-thread forms follow their ABI."""
        typedefs = (self.include / "cudaTypedefs.h").read_text()
        forms: dict[str, set[tuple[int, str]]] = defaultdict(set)
        for name, version, suffix in re.findall(r"\*\s*PFN_(\w+?)_v(\d+)(_pt..)?\)", typedefs):
            forms[name].add((int(version), suffix))
        entries = []
        for name, versions in sorted(forms.items()):
            for version, suffix in sorted(versions):
                abi = sum(1 for other, form in versions if not form and other <= version)
                symbol = name + (f"_v{abi}" if abi > 1 else "") + suffix
                entries.append(EntryPoint(name, version, bool(suffix), symbol))
        return entries
