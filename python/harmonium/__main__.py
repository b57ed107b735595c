"""The `harmonium` command."""

import signal
import sys

from . import _mpi, _native


def main() -> None:
    # The command handles Ctrl-C itself.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    status = _native.command(["harmonium", *sys.argv[1:]], _mpi.world)
    if status and (world := _mpi.joined()):
        world.abort(status)
    sys.exit(status)


if __name__ == "__main__":
    main()
