"""Reads the simulator's traces, and compares a shimmed run with a plain one."""

from .account import load_account
from .comparison import LostOrdering, Mismatch, compare
from .footprint import Access
from .trace import Op, Trace
from .values import WrongValue

__all__ = [
    "Access",
    "LostOrdering",
    "Mismatch",
    "Op",
    "Trace",
    "WrongValue",
    "compare",
    "load_account",
]
