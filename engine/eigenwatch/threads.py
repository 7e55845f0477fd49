"""Keeps BLAS on one thread where more would be slower.

numpy and scipy each bring a pool of threads that spin after a call. Work that goes back and forth
between the two has them fight for the cores, and takes several times as long as on one thread.
"""

import re
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from threading import Lock
from typing import Any

from threadpoolctl import ThreadpoolController

_NEVER_THREADED = 30  # assets, up to which BLAS keeps to one thread by itself
_WORTH_THREADS = 1500  # assets, from which scipy gains even if a caller keeps numpy busy
_NUMPY_BLAS = r"numpy(\.libs|/\.dylibs)"  # where its wheels keep theirs


def threads_for(n_assets: int) -> AbstractContextManager[None]:
    """Limits the pools for work on this many assets, and then puts them back as they were."""
    if n_assets <= _NEVER_THREADED:
        return nullcontext()
    return _limit(n_assets >= _WORTH_THREADS)


class _OneThread:
    """The limit is the whole process's, so the first caller in sets it and the last lifts it."""

    def __init__(self, pools: list[Any]) -> None:
        self._pools, self._lock, self._callers = pools, Lock(), 0
        self._held: list[tuple[Any, int]] = []

    def __enter__(self) -> None:
        with self._lock:
            if not self._callers:
                self._held = [(p, n) for p in self._pools if (n := p.get_num_threads()) != 1]
                for pool, _ in self._held:
                    pool.set_num_threads(1)
            self._callers += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._callers -= 1
            if not self._callers:
                for pool, threads in self._held:
                    pool.set_num_threads(threads)


@cache
def _limit(only_numpy: bool) -> _OneThread:
    pools = ThreadpoolController().select(user_api="blas").lib_controllers
    if only_numpy:
        pools = [pool for pool in pools if re.search(_NUMPY_BLAS, pool.filepath)]
    return _OneThread(pools)
