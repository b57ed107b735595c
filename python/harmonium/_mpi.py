"""The ranks of an MPI job, as the library needs them."""

import functools
import os
import sys
from types import TracebackType
from typing import TYPE_CHECKING, NoReturn

if TYPE_CHECKING:
    import numpy as np


class World:
    def __init__(self) -> None:
        try:
            from mpi4py import MPI
        except (ImportError, RuntimeError) as error:
            remedy = "pip install mpi4py, and `mpich` too if the machine has no MPI"
            raise ImportError(f"work on several ranks needs mpi4py and an MPI library; {remedy} ({error})") from error
        self._in_place = MPI.IN_PLACE
        self._ranks = MPI.COMM_WORLD.Dup()
        self.rank = self._ranks.rank
        self.size = self._ranks.size
        neighbours = self._ranks.Split_type(MPI.COMM_TYPE_SHARED).size
        cores = os.cpu_count() or 1
        allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else cores
        self.threads = max(min(allowed, cores // neighbours), 1)
        if self.size > 1:
            self._show_exception = sys.excepthook
            sys.excepthook = self._fail

    def _fail(self, kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
        """Ends the job after an uncaught exception or a panic, since the other ranks would wait for this one for ever."""
        self._show_exception(kind, error, trace)
        self.abort(1)

    def sum(self, values: "np.ndarray") -> None:
        self._ranks.Allreduce(self._in_place, values)

    def gather(self, own: bytes) -> list[bytes]:
        return self._ranks.allgather(own)

    def first(self, number: int) -> int:
        return self._ranks.bcast(number)

    def abort(self, status: int) -> NoReturn:
        sys.stdout.flush()
        sys.stderr.flush()
        self._ranks.Abort(status)


@functools.cache
def world() -> World:
    return World()


def joined() -> World | None:
    """The job, if this process has joined one that has other ranks."""
    return world() if world.cache_info().currsize and world().size > 1 else None
