"""The `opgate` command."""

import os
import signal
import sys

from opgate._program import find_program


def main() -> None:
    # Python ignores these signals, and the program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(find_program(), ["opgate", *sys.argv[1:]])


if __name__ == "__main__":
    main()
