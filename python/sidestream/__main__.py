"""`python -m sidestream`: becomes the command, so that its exit status and signals are its own."""

import os
import signal
import sys
from pathlib import Path

EXIT_TROUBLE = 2
COMMAND = Path(__file__).parent / "_bin" / "sidestream"


def inherited_environment() -> dict[bytes, bytes]:
    """Not os.environ, to which Python adds LC_CTYPE in the C locale."""
    entries = (
        entry.partition(b"=") for entry in Path("/proc/self/environ").read_bytes().split(b"\0")
    )
    return {name: value for name, equals, value in entries if name and equals}


def main() -> int:
    # Python ignores these for itself, and the user's program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execve(COMMAND, [str(COMMAND), *sys.argv[1:]], inherited_environment())
    except OSError as error:
        print(f"sidestream: cannot start the command that pip installs: {error}", file=sys.stderr)
        return EXIT_TROUBLE


if __name__ == "__main__":
    sys.exit(main())
