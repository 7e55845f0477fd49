"""Runs independent walks here, on local processes or on a Dask cluster.

Each uses one BLAS thread: that is fastest side by side, and gives the same bits everywhere.
"""

import multiprocessing
import os
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool

from threadpoolctl import threadpool_limits

from eigenwatch.engine import ALGORITHM_VERSION
from eigenwatch.errors import InputError
from eigenwatch.estimation.settings import ModelConfig
from eigenwatch_adapters.backtest.result import Backtest
from eigenwatch_adapters.backtest.walk import Terms, walk
from eigenwatch_adapters.errors import UnavailableError
from eigenwatch_adapters.sources.panel import Panel

Group = Mapping[str, ModelConfig]

_received: list[Panel] = []  # in a local worker: the panel, sent once


def on_processes(
    panel: Panel, groups: Sequence[Group], terms: Terms, workers: int | None
) -> Iterator[Backtest]:
    """Yields each group's result as it is finished."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    count = min(workers or cores or 1, len(groups))
    if count == 1:
        with threadpool_limits(1):
            yield from (walk(panel, group, terms) for group in groups)
        return
    # Forking is unsafe once the file reader has started its threads.
    pool = ProcessPoolExecutor(count, multiprocessing.get_context("spawn"), _receive, (panel,))
    try:
        futures = [pool.submit(_walk_received, group, terms) for group in groups]
        yield from (future.result() for future in as_completed(futures))
    except BrokenProcessPool:
        raise UnavailableError(
            "A worker process died. If memory ran out, use fewer workers. A script that uses "
            'several must start its work under `if __name__ == "__main__":`.'
        ) from None
    finally:
        pool.shutdown(cancel_futures=True)


def on_cluster(
    panel: Panel, groups: Sequence[Group], terms: Terms, scheduler: str
) -> Iterator[Backtest]:
    """The same, on Dask, which runs the work of a lost worker again."""
    import dask
    import distributed
    from distributed.comm.addressing import resolve_address

    try:
        resolve_address(scheduler)  # a client made with a malformed one hangs when collected
        client = distributed.Client(scheduler, timeout=10, set_as_default=False)  # type: ignore[no-untyped-call]
    except ValueError:
        raise InputError(f"{scheduler} is no Dask address. Write it as tcp://HOST:8786.") from None
    except OSError as error:
        raise UnavailableError(f"Cannot reach a Dask scheduler at {scheduler}: {error}") from None
    with client, dask.config.set({"distributed.admin.large-graph-warning-threshold": "1TB"}):
        # Scattered data die with their workers. The scheduler keeps a task, and can run it again.
        shared = client.submit(_unchanged, panel, pure=False)
        futures = client.map(
            _walk_remotely, groups, panel=shared, terms=terms, version=ALGORITHM_VERSION, pure=False
        )
        try:
            for future in distributed.as_completed(futures, loop=client.loop):  # type: ignore[no-untyped-call]
                yield future.result()
        except (distributed.KilledWorker, distributed.CancelledError, OSError) as error:
            raise UnavailableError(f"The Dask cluster could not finish: {error}") from None


def _receive(panel: Panel) -> None:
    _received.append(panel)


def _walk_received(group: Group, terms: Terms) -> Backtest:
    return _walk_remotely(group, _received[0], terms, ALGORITHM_VERSION)


def _unchanged(panel: Panel) -> Panel:
    return panel


def _walk_remotely(group: Group, panel: Panel, terms: Terms, version: int) -> Backtest:
    if version != ALGORITHM_VERSION:
        raise InputError("A worker has another release of eigenwatch. Install the same on each.")
    # Never lifted: the limit is the process's, and another of its threads may be at work.
    threadpool_limits(1)
    return walk(panel, group, terms)
