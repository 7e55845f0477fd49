"""A vendor that sends days whole, in parts, twice and wrong, over HTTP, NATS or a folder."""

import asyncio
import json
import random
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

from eigenwatch_adapters import open_database
from eigenwatch_adapters.errors import UnavailableError
from eigenwatch_adapters.service.broker import Broker
from eigenwatch_adapters.sources.panel import Panel
from studies.processes import Server


@dataclass(frozen=True)
class Part:
    day: date
    returns: dict[str, float]

    @property
    def json(self) -> bytes:
        return json.dumps({"day": self.day.isoformat(), "returns": self.returns}).encode()


def parts_of(panel: Panel, chance: random.Random) -> Iterator[Part]:
    corrections: dict[int, Part] = {}
    for row, day in enumerate(panel.days):
        whole = dict(zip(panel.assets, panel.returns[row].tolist(), strict=True))
        pairs, asset = list(whole.items()), chance.choice(panel.assets)
        match chance.choice(["whole", "whole", "parts", "parts", "twice", "wrong"]):
            case "whole":
                yield Part(day, whole)
            case "parts":
                yield Part(day, dict(pairs[::2]))
                yield Part(day, dict(pairs[1::2]))
            case "twice":
                yield from [Part(day, whole)] * 2
            case "wrong":
                yield Part(day, whole | {asset: whole[asset] + 0.01})
                corrections[row] = Part(day, {asset: whole[asset]})
        if correction := corrections.pop(row - 3, None):
            yield correction


class Feed:
    """`step` sends the next part if it may, and learns how many the service has acknowledged."""

    config = ""  # the service's section for this source

    def __init__(self, parts: list[Part]) -> None:
        self.parts, self.sent, self.acknowledged = parts, 0, 0
        self.last = len(parts)  # how many to send

    def step(self, server: Server) -> None:
        raise NotImplementedError


class HttpFeed(Feed):
    def step(self, server: Server) -> None:
        if self.acknowledged < self.last:
            self.sent = self.acknowledged + 1
            status, answer = server.call("/v1/returns", self.parts[self.acknowledged].json)
            if status in (200, 202):
                self.acknowledged += 1
            elif status not in (0, 503):
                raise RuntimeError(f"The service answered {status}: {answer!r}")


class FolderFeed(Feed):
    """A file counts as acknowledged once the database lists it."""

    def __init__(self, parts: list[Part], folder: Path, db: str) -> None:
        super().__init__(parts)
        folder.mkdir()
        self._folder, self._db = folder, db
        self.config = f"[sources.folder]\npath = '{folder}'\nsettle_seconds = 0.05"

    def step(self, server: Server) -> None:
        if self.sent == self.acknowledged < self.last:
            part = self.parts[self.sent]
            rows = [f"{part.day},{asset},{value!r}\n" for asset, value in part.returns.items()]
            self.sent += 1
            (self._folder / f"{self.sent}.csv").write_text("".join(["date,asset,return\n", *rows]))
        with suppress(UnavailableError), open_database(self._db) as database:
            self.acknowledged = len(database.memo("folder") or ())


class NatsFeed(Feed):
    """It stays a few messages ahead, so that a redelivery could come out of order."""

    def __init__(self, parts: list[Part], url: str) -> None:
        super().__init__(parts)
        self._broker, self._published = Broker(f"{url}/returns", "the feed"), 0
        self.config = (
            f"[sources.nats]\nurl = '{url}/returns'\nconsumer = 'chaos'\nack_seconds = 0.3"
        )

    def step(self, server: Server) -> None:
        with suppress(UnavailableError):
            asyncio.run(self._step())

    async def _step(self) -> None:
        async with self._broker.connect() as (jetstream, stream):
            while self._published < min(self.acknowledged + 5, self.last):
                self.sent = max(self.sent, self._published + 1)
                headers = {"Nats-Msg-Id": str(self._published)}
                await jetstream.publish(
                    "returns", self.parts[self._published].json, headers=headers
                )
                self._published += 1
            floor = (await jetstream.consumer_info(stream, "chaos")).ack_floor
            self.acknowledged = max(self.acknowledged, floor.stream_seq if floor else 0)


async def published(url: str) -> list[dict[str, Any]]:
    """Every JSON message in the stream of a subject."""
    async with Broker(url, "the reader").connect() as (jetstream, stream):
        count = (await jetstream.stream_info(stream)).state.last_seq
        messages = [await jetstream.get_msg(stream, number + 1) for number in range(count)]
    return [json.loads(message.data or b"") for message in messages]
