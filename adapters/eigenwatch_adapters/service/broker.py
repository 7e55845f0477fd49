"""A JetStream subject, named by a URL such as nats://host:4222/eigenwatch.returns."""

import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from urllib.parse import unquote, urlsplit

import nats.errors
from nats.aio.client import Client
from nats.js import JetStreamContext
from nats.js.errors import NotFoundError

from eigenwatch.errors import InputError
from eigenwatch_adapters.errors import UnavailableError
from eigenwatch_adapters.service.secrets import expand, printable

_SUBJECT = re.compile(r"[\w-]+(\.([\w-]+|\*))*(\.>)?", re.ASCII)


class Broker:
    def __init__(self, url: str, key: str) -> None:
        try:
            parts = urlsplit(expand(url, key))
            port = parts.port or 4222
        except InputError:
            raise
        except ValueError:
            parts, port = urlsplit(""), 0
        self.subject = parts.path[1:]
        is_sound = parts.scheme in ("nats", "tls") and parts.hostname
        if not is_sound or not _SUBJECT.fullmatch(self.subject) or parts.query or parts.fragment:
            raise InputError(
                f"{key} must look like nats://host:4222/some.subject, with any special characters "
                "in a password percent-encoded."
            )
        host = f"[{parts.hostname}]" if ":" in (parts.hostname or "") else parts.hostname
        self._server = f"{parts.scheme}://{host}:{port}"
        self._user, self._password = unquote(parts.username or ""), unquote(parts.password or "")

    @asynccontextmanager
    async def connect(self) -> AsyncIterator[tuple[JetStreamContext, str]]:
        """JetStream and the name of the subject's stream, which is made if there is none.

        It does not reconnect: the caller starts afresh after an `UnavailableError`.
        """
        client, causes = Client(), list[Exception]()

        async def note(error: Exception) -> None:
            causes[:] = [error]

        try:
            await client.connect(
                self._server,
                name="eigenwatch",
                user=self._user if self._password else None,
                password=self._password or None,
                token=None if self._password else self._user or None,
                error_cb=note,
                allow_reconnect=False,
                max_reconnect_attempts=1,  # the least; 0 would mean for ever
                reconnect_time_wait=0,
                ping_interval=10,
            )
            jetstream = client.jetstream()
            yield jetstream, await self._stream(jetstream)
        except (nats.errors.Error, OSError) as error:
            cause = causes[0] if causes else error
            reason = printable(cause).rstrip(".") or type(cause).__name__
            raise UnavailableError(f"NATS at {self._server} failed: {reason}.") from None
        finally:
            with suppress(nats.errors.Error, OSError):
                await client.close()

    async def _stream(self, jetstream: JetStreamContext) -> str:
        try:
            return await jetstream.find_stream_name_by_subject(self.subject)
        except NotFoundError:
            name = re.sub(r"\W", "_", self.subject).upper()
            await jetstream.add_stream(name=name, subjects=[self.subject])
            return name
