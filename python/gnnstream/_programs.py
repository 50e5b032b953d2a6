"""The scripts that pip puts on the PATH, each of which becomes the program of its name."""

import os
import signal
import sys

from ._native import PREFIX


def main() -> None:
    program = str(PREFIX / "bin" / os.path.basename(sys.argv[0]))
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, which the program would inherit.
    os.execv(program, [program, *sys.argv[1:]])
