"""The running service, from another process over HTTP: a posted day, a restart, risk queries."""

import asyncio
import json
import signal
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.harness import Comparison, seconds
from eigenwatch_adapters.runner import Runner
from eigenwatch_adapters.sources.panel import Panel
from eigenwatch_adapters.sources.simulated import simulate_market
from eigenwatch_adapters.store.checkpoints import STRIDE
from studies.processes import HOST, Server

CLIENTS = 20


def cases() -> Iterator[Comparison]:
    # Each history and its posted days end one short of a checkpoint: the slowest restart.
    for assets, history, posted, queries in [(20, 992, 79, 200), (500, 6000, 79, 200)]:
        yield from _service(assets, history, posted, queries)
    yield from _service(3000, 3 * STRIDE, STRIDE - 1, 10)


def _service(assets: int, history: int, posted: int, queries: int) -> Iterator[Comparison]:
    panel = simulate_market(assets, history + posted).panel
    size, target = f"N = {assets}", (lambda ratio: ratio if assets == 500 else None)
    matrix = np.corrcoef(panel.returns[-1000:], rowvar=False)
    eigh = min(seconds(partial(np.linalg.eigh, matrix)) for _ in range(1 if assets > 500 else 9))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with Runner(folder / "bench.db") as runner:
            runner.ingest(panel.rows(slice(history)))
        with Server(folder, folder / "bench.db") as server:
            with ThreadPoolExecutor(1) as pool:
                rows = range(history, history + posted)
                times = [_post_and_read(server, panel, row) for row in rows[:-5]]
                week = pool.submit(
                    lambda: [_post_and_read(server, panel, row) for row in rows[-5:]]
                )
                waits = []
                while not week.done():
                    waits.append(seconds(partial(server.call, "/v1/snapshots/latest?matrix=none")))
                    time.sleep(0.005)
                week.result()
            for kind, value in [("mean", np.mean(times)), ("slowest", max(times))]:
                job = f"a day posted, committed and read, {kind}, {size}"
                yield Comparison(job, "eigh", value, eigh, target(3))
            yield Comparison(f"slowest read during a cleaning, {size}", "eigh", max(waits), eigh)

            restart = min(_restart(server) for _ in range(1 if assets > 500 else 3))
            job = f"a restart until ready, {len(panel.days):,} days, {size}"
            yield Comparison(job, "a budget of 2 s", restart, 2, target(1))

            book = {"positions": dict.fromkeys(panel.assets, 1 / assets)}
            assert server.call("/v1/risk", book)[0] == 200
            times = asyncio.run(_crowd(server, json.dumps(book).encode(), queries))
            for kind, value in [("median", np.median(times)), ("p99", np.quantile(times, 0.99))]:
                job = f"risk of a full book, {CLIENTS} clients, {kind}, {size}"
                yield Comparison(job, "a budget of 50 ms", value, 0.05, target(1))


def _post_and_read(server: Server, panel: Panel, row: int) -> float:
    day = panel.days[row].isoformat()
    returns = dict(zip(panel.assets, panel.returns[row].tolist(), strict=True))
    body = json.dumps({"day": day, "returns": returns}).encode()
    if row % STRIDE == 0:  # Real days are a day apart, which leaves time for a checkpoint.
        time.sleep(2.5)
    started = time.perf_counter()
    status, _ = server.call("/v1/returns", body)
    _, snapshot = server.call("/v1/snapshots/latest?matrix=none")
    elapsed = time.perf_counter() - started
    assert (status, json.loads(snapshot)["as_of"]) == (200, day)
    return elapsed


def _restart(server: Server) -> float:
    server.kill(signal.SIGKILL)
    return seconds(server.start)


async def _crowd(server: Server, body: bytes, queries: int) -> list[float]:
    """Each client asks again at once. An HTTP library would spend more time than the service."""
    head = f"POST /v1/risk HTTP/1.1\r\nHost: {HOST}\r\nContent-Length: {len(body)}\r\n\r\n"
    times = []

    async def client() -> None:
        reader, writer = await asyncio.open_connection(HOST, server.port)
        for _ in range(queries):
            started = time.perf_counter()
            writer.write(head.encode() + body)
            answer = await reader.readuntil(b"\r\n\r\n")
            assert answer.startswith(b"HTTP/1.1 200")
            await reader.readexactly(int(answer.partition(b"content-length:")[2].split()[0]))
            times.append(time.perf_counter() - started)
        writer.close()

    await asyncio.gather(*(client() for _ in range(CLIENTS)))
    return times
