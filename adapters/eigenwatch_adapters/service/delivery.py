"""Sends the outbox's alerts to each target, at least once."""

import re
from collections.abc import Callable, Mapping
from datetime import date, datetime, timedelta
from typing import Any, get_args

from eigenwatch.errors import InputError
from eigenwatch.events import Severity
from eigenwatch_adapters.errors import UnavailableError
from eigenwatch_adapters.json_text import to_json
from eigenwatch_adapters.service.secrets import expand
from eigenwatch_adapters.service.settings import TargetSettings
from eigenwatch_adapters.store import outbox
from eigenwatch_adapters.store.view import View

Send = Callable[[dict[str, Any]], None]  # raises an UnavailableError that holds no secret

FIRST_RETRY = timedelta(seconds=5)
LONGEST_WAIT = timedelta(minutes=15)
_RANK = {severity: rank for rank, severity in enumerate(get_args(Severity))}


class Courier:
    """Only the process that holds the writer lock may deliver, or alerts would go out twice."""

    def __init__(self, targets: Mapping[str, TargetSettings], notify_days: int) -> None:
        self._targets, self._notify_days = targets, notify_days
        self._send = {name: _sender(name, target.url) for name, target in targets.items()}

    def deliver(self, view: View, now: datetime, *, patient: bool = True) -> str | None:
        """One round. Returns what is failing, if anything. Retries wait only if `patient`."""
        oldest = date.fromordinal(max(now.toordinal() - self._notify_days, 1))
        outbox.settle_unsent(view, oldest, now)
        if not self._targets:
            return None
        failed: set[str] = set()
        for row in outbox.due(view, now if patient else now + LONGEST_WAIT):
            self._deliver(view, row, now, failed)
        error = outbox.oldest_error(view)
        return error and f"An alert waits to be sent again. {error}"

    def _deliver(
        self, view: View, row: outbox.Notification, now: datetime, failed: set[str]
    ) -> None:
        reached, errors, passed_over = list(row.delivered_to), [], False
        for name, target in self._targets.items():
            if name in reached or _RANK[row.payload["severity"]] < _RANK[target.min_severity]:
                continue
            if name in failed:  # A dead target costs one timeout a round, not one an alert.
                passed_over = True
                continue
            try:
                self._send[name](row.payload)
                reached.append(name)
            except UnavailableError as error:
                failed.add(name)
                errors.append(f"To {name}: {error}")
        if errors:
            wait = min(FIRST_RETRY * 2 ** min(row.attempts, 20), LONGEST_WAIT)
            outbox.mark_failed(view, row.id, reached, " ".join(errors), now + wait)
        elif not passed_over:
            outbox.mark_delivered(view, row.id, reached, now)
        elif reached != row.delivered_to or not row.attempts:
            outbox.mark_failed(view, row.id, reached, "Waiting behind a failed alert.", now)


def _sender(name: str, url: str) -> Send:
    key = f"notify.{name}.url"
    is_nats = expand(url, key).startswith(("nats://", "tls://"))
    return _to_nats(url, key) if is_nats else _to_apprise(url, key)


def _to_nats(url: str, key: str) -> Send:
    import asyncio

    from eigenwatch_adapters.service.broker import Broker

    broker = Broker(url, key)
    if set(broker.subject) & set("*>"):
        raise InputError(f"{key}: alerts cannot be published to a subject with a wildcard.")

    async def publish(alert: dict[str, Any]) -> None:
        async with broker.connect() as (jetstream, _):
            # JetStream drops a repeat of this id within the stream's duplicate window.
            headers = {"Nats-Msg-Id": alert["id"]}
            await jetstream.publish(broker.subject, to_json(alert).encode(), headers=headers)

    return lambda alert: asyncio.run(publish(alert))


def _to_apprise(url: str, key: str) -> Send:
    from apprise import Apprise, AppriseAsset, NotifyFormat, NotifyType

    # Its sockets have timeouts. An overall one would send from a thread that holds up an exit.
    target = Apprise(asset=AppriseAsset(service_timeout=0, async_mode=False))
    if not target.add(expand(url, key)):
        raise InputError(
            f"{key} is not a URL that apprise can use, such as slack://TOKEN_A/TOKEN_B/TOKEN_C, "
            "or jsons://host/path for a webhook."
        )
    types = dict(zip(_RANK, (NotifyType.INFO, NotifyType.WARNING, NotifyType.FAILURE), strict=True))

    def notify(alert: dict[str, Any]) -> None:
        result = target.notify(
            f"{alert['message']}\nAlert {alert['id']}",
            f"eigenwatch: {alert['kind']} on {alert['day']}",
            types[alert["severity"]],
            NotifyFormat.TEXT,
        )
        with result:
            if not result:
                # Its log may quote the URL, so only a status code is taken from it.
                said = " ".join(entry.message for entry in result.logs())
                status = re.search(r"error=(\d{3})\b", said)
                raise UnavailableError(f"It answered {status[1]}." if status else "Sending failed.")

    return notify
