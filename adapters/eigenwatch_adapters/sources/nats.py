"""A JetStream consumer. A message is acknowledged only after its commit."""

import asyncio
import uuid
from collections.abc import Callable
from contextlib import suppress

from nats.aio.msg import Msg
from nats.js.api import ConsumerConfig

from eigenwatch_adapters.service.broker import Broker
from eigenwatch_adapters.service.intake import BadDataError, Intake
from eigenwatch_adapters.service.messages import Message
from eigenwatch_adapters.service.settings import NatsSettings

_CONSUMER = "nats consumer"
_CURSOR = "nats cursor"  # the subject, sequence number and time of the last message taken


class NatsSource:
    def __init__(self, settings: NatsSettings, intake: Intake) -> None:
        self._settings, self._intake = settings, intake
        self._broker = Broker(settings.url, "sources.nats.url")

    def listen(self, all_is_well: Callable[[], None]) -> None:
        """Until the service stops or something fails."""
        asyncio.run(self._listen(self._settings.consumer or self._own_consumer(), all_is_well))

    def _own_consumer(self) -> str:
        """Two databases with one consumer would each get a part of the messages."""
        subject = self._broker.subject
        names = self._intake.database.memo(_CONSUMER) or {}
        if subject not in names:
            names[subject] = f"eigenwatch-{uuid.uuid4().hex[:12]}"
            self._intake.remember(_CONSUMER, names)
        return str(names[subject])

    async def _listen(self, consumer: str, all_is_well: Callable[[], None]) -> None:
        config = ConsumerConfig(
            durable_name=consumer,
            filter_subject=self._broker.subject,
            ack_wait=self._settings.ack_seconds,
            max_ack_pending=1,  # or a redelivery would come after later days
        )
        async with self._broker.connect() as (jetstream, stream):
            await jetstream.add_consumer(stream, config)
            subscription = await jetstream.pull_subscribe_bind(consumer, stream)
            while not self._intake.stopping.is_set():
                try:
                    [message] = await subscription.fetch(timeout=1)
                except TimeoutError:
                    # Silence sounds the same if the consumer has been deleted.
                    if not (await subscription.consumer_info()).num_ack_pending:
                        all_is_well()
                else:
                    await self._handle(message)
                    all_is_well()

    async def _handle(self, message: Msg) -> None:
        taking = asyncio.ensure_future(asyncio.to_thread(self._take, message))
        while not (await asyncio.wait([taking], timeout=self._settings.ack_seconds / 3))[0]:
            with suppress(Exception):  # The commit goes on, and a redelivery will be passed over.
                await message.in_progress()
        await (message.ack() if taking.result() else message.term())

    def _take(self, message: Msg) -> bool:
        """Whether the message was good."""
        about, subject = message.metadata, self._broker.subject
        number, time = about.sequence.stream, about.timestamp.timestamp()
        # A restarted broker may forget acknowledgements, and an old value would undo a correction.
        # The time tells a new stream, which counts from 1 again, from the old one.
        cursor = self._intake.database.memo(_CURSOR)
        if cursor and cursor[0] == subject and number <= cursor[1] and time <= cursor[2]:
            return True
        is_good = True
        try:
            self._intake.receive("nats", Message(f"message {number}", message.data).read)
        except BadDataError as error:
            self._intake.reject("nats", error)
            is_good = False
        self._intake.remember(_CURSOR, [subject, number, time])
        return is_good
