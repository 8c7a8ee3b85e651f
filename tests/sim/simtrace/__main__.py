"""Checks that a shimmed run keeps every order and value that matters in a plain run."""

import argparse
import sys

from . import Mismatch, Trace, WrongValue, compare, load_account


def main() -> int:
    parser = argparse.ArgumentParser(prog="sim-compare", description=__doc__)
    parser.add_argument("plain", help="the trace of the plain run")
    parser.add_argument("shimmed", help="the trace of the shimmed run")
    parser.add_argument("--account", help="what the operators of the plain run read and wrote")
    options = parser.parse_args()
    try:
        plain = Trace.load(options.plain)
        account = load_account(options.account) if options.account else []
        lost = compare(plain, Trace.load(options.shimmed), account)
    except (OSError, ValueError, Mismatch) as error:
        print(f"sim-compare: cannot match the runs: {error}", file=sys.stderr)
        return 2
    if lost:
        what = "wrong value" if isinstance(lost[0], WrongValue) else "lost ordering"
        print(f"{what} (the first of {len(lost)}): {lost[0]}")
        return 1
    print(f"no lost ordering or wrong value among {len(plain.ops)} operations")
    return 0


if __name__ == "__main__":
    sys.exit(main())
