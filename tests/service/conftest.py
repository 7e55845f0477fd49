import asyncio
import json
import os
import threading
import uuid
from contextlib import ExitStack, closing
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from eigenwatch_adapters.errors import UnavailableError
from eigenwatch_adapters.runner import Runner
from eigenwatch_adapters.service import secrets
from eigenwatch_adapters.service.broker import Broker
from eigenwatch_adapters.service.intake import Intake
from tests.service.support import HISTORY, Clock, settings

NATS = os.environ.get("EIGENWATCH_TEST_NATS", "nats://127.0.0.1:4222")


@pytest.fixture(autouse=True)
def no_secrets(monkeypatch):
    monkeypatch.delenv("EIGENWATCH_TOKEN", raising=False)
    monkeypatch.setattr(secrets, "_hidden", set())


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def stocked_db(sqlite_db):
    with Runner(sqlite_db, settings()) as runner:
        runner.ingest(HISTORY)
    return sqlite_db


@pytest.fixture
def open_intake(stocked_db, clock):
    with ExitStack() as stack:

        def open_one(db=stocked_db, **sections):
            return stack.enter_context(closing(Intake(db, settings(**sections), clock)))

        yield open_one


@pytest.fixture
def subject():
    """The URL of a subject with an empty stream of its own."""
    url = f"{NATS}/test.{uuid.uuid4().hex}"

    async def visit(delete):
        async with Broker(url, "the test").connect() as (jetstream, stream):
            if delete:
                await jetstream.delete_stream(stream)

    try:
        asyncio.run(visit(delete=False))
    except UnavailableError:
        if os.environ.get("CI") == "true":
            raise
        pytest.skip(f"No NATS JetStream at {NATS}; set EIGENWATCH_TEST_NATS to use another.")
    yield url
    asyncio.run(visit(delete=True))


@pytest.fixture
def webhook():
    """Keeps what it `received`, and answers with its `status`."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            server.received.append(json.loads(body))
            self.send_response(server.status)
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.received, server.status = [], 200
        server.address = f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()
