"""The `ltlc` command."""

import signal
import sys

from . import _native


def main() -> int:
    # Python's own handler would hold Ctrl-C back until the command has finished.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _native.command(["ltlc", *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
