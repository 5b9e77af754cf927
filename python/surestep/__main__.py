"""The `surestep` command."""

import signal
import sys

from . import _native


def main() -> None:
    """Runs the program on the process's arguments, and exits with its code."""
    # Python's own handler would hold Ctrl-C back until the program had finished.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    sys.exit(_native.main(["surestep", *sys.argv[1:]]))


if __name__ == "__main__":
    main()
