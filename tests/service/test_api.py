"""The HTTP API and its guard, over a real socket."""

import asyncio
import gc
import sys
import threading
from datetime import UTC, datetime

import numpy as np
import polars as pl
import pytest
from prometheus_client.parser import text_string_to_metric_families

from eigenwatch import Engine
from eigenwatch_adapters.service.api import ARROW
from eigenwatch_adapters.sources.simulated import simulate_market
from tests.service.support import (
    ASSETS,
    DAYS,
    EAST,
    KNOWN,
    MARKET,
    WEST,
    csv,
    day,
    eventually,
    holds,
    running,
    settings,
)

TOKEN = "a-token-for-this-test"
BOOK = {"positions": {"A000": 0.6, "A004": -0.4}}


@pytest.fixture
async def live(stocked_db):
    async with running(stocked_db, settings(service={"port": 0, "max_body_mb": 1})) as pair:
        yield pair


def forecast(count):
    engine = Engine(settings())
    for row in range(count):
        engine.ingest(DAYS[row], MARKET.returns[row], ASSETS)
    return engine.snapshot()


async def test_posted_days_read_back_exactly_as_json_and_arrow(db):
    async with running(db, settings()) as (_, client):
        assert (await client.get("/v1/snapshots/latest")).status_code == 404
        await client.post("/v1/returns", content=csv(range(KNOWN)))
        await client.get("/v1/snapshots/latest")
        part = await client.post("/v1/returns", json=day(KNOWN, WEST))
        assert (part.status_code, part.json()["open_days"][0]["missing"]) == (202, list(EAST))
        assert (await client.get("/v1/status")).json()["open_days"] == part.json()["open_days"]
        rest = await client.post("/v1/returns", json=day(KNOWN, EAST))
        assert (rest.status_code, rest.json()["added"]) == (200, [str(DAYS[KNOWN])])

        latest = (await client.get("/v1/snapshots/latest")).json()
        assert (latest["as_of"], latest["assets"]) == (str(DAYS[KNOWN]), list(ASSETS))
        np.testing.assert_array_equal(latest["covariance"], forecast(KNOWN + 1).covariance)
        path = f"/v1/snapshots/{DAYS[50]}?matrix=correlation"
        frame = pl.read_ipc_stream((await client.get(path, headers={"Accept": ARROW})).content)
        assert frame["asset"].to_list() == frame.columns[1:] == list(ASSETS)
        np.testing.assert_array_equal(frame[:, 1:].to_numpy(), forecast(51).correlation)
        assert (await client.get("/v1/snapshots")).json()[-1] == str(DAYS[KNOWN])


async def test_a_matrix_sent_in_chunks_is_one_document(live, monkeypatch):
    monkeypatch.setattr("eigenwatch_adapters.service.snapshots._CHUNK_CELLS", 20)
    answer = await live[1].get("/v1/snapshots/latest")
    np.testing.assert_array_equal(answer.json()["covariance"], forecast(KNOWN).covariance)


async def test_risk_follows_a_retraction_and_remembers_what_was_known(live):
    _, client = live
    weights, then = np.array([0.6, 0, 0, 0, -0.4, 0]), datetime.now(UTC).isoformat()

    async def check(count, **query):
        risk = (await client.post("/v1/risk", json=BOOK | query)).json()
        assert risk["volatility"] ** 2 == pytest.approx(
            weights @ forecast(count).covariance @ weights
        )

    await check(KNOWN)
    last = str(DAYS[KNOWN - 1])
    answer = await client.post("/v1/retractions", json={"since": last, "until": last})
    assert answer.json()["corrected"] == [last]
    await check(KNOWN - 1)
    await check(KNOWN, known_at=then)
    await check(51, as_of=str(DAYS[50]))
    [rebalance] = (await client.get("/v1/rebalances?limit=1")).json()
    assert (rebalance["day"], rebalance["inputs_changed"]) == (last, True)
    assert sum(rebalance["weights"].values()) == pytest.approx(1)


async def test_alerts_metrics_probes_and_the_schema(live):
    service, client = live
    service.intake.reject("folder", "a reason")
    [alert] = (await client.get("/v1/alerts?kind=data")).json()
    assert (await client.get(f"/v1/alerts/{alert['id']}")).json() == alert
    assert (await client.get("/v1/alerts?kind=data&open=true")).json() == []
    assert (await client.get("/v1/alerts/none")).status_code == 404

    families = text_string_to_metric_families((await client.get("/metrics")).text)
    metrics = {family.name: family.samples for family in families}
    assert metrics["eigenwatch_trading_days"][0].value == KNOWN
    assert metrics["eigenwatch_model_assets"][0].value == len(ASSETS)
    assert "/v1/risk" in (await client.get("/openapi.json")).json()["paths"]
    for path in "/health", "/ready", "/":
        assert (await client.get(path)).status_code == 200


async def test_bad_requests_get_one_sentence_and_store_nothing(live):
    service, client = live
    head = f'{{"day": "{DAYS[KNOWN]}", "returns": '
    for path, body, problem in [
        ("returns", "", "no rows of data"),
        ("returns", head + '{"A000": 0.01, "A000": 0.02}}', "A000 appears more than once"),
        ("returns", head + '{"A000": NaN}}', "returns.A000: Input should be a finite number"),
        ("returns", head + '{"A000": true}}', "returns.A000: Input should be a valid number"),
        ("returns", head + '{"A000": -1.5}}', "other units"),
        ("returns", head + '{"\\ud800": 0.01}}', "the request"),
        ("returns", head + '{"": 0.01}}', "name is missing"),
        ("returns", head + "{}}", "at least 1 item"),
        ("returns", '{"day": 20241204, "returns": {"A000": 0.01}}', "write the date as in"),
        ("returns", '{"day": "2999-01-01", "returns": {"A000": 0.01}}', "in the future"),
        ("returns", f"date,return\n{DAYS[KNOWN]},0.01\n", "names no asset"),
        ("returns", "[" * 100_000, "not usable JSON"),
        ("risk", '{"positions": {"A000": 60, "A001": 40}}', "Give fractions"),
        ("risk", '{"positions": {"ZZZ": 1}}', "no forecast for ZZZ"),
        ("risk", '{"positions": {"A000": 1}, "confidense": 0.9}', "confidense"),
        ("risk", '{"positions": {"A000": 1}, "model": "other"}', "no model other"),
        ("risk", '{"positions": {"A000": 1}, "known_at": "0001-01-01T00:00"}', "out of range"),
        ("retractions", '{"since": "1990-01-01", "until": "1990-01-02"}', "nothing was retracted"),
        ("snapshots/yesterday", None, "day: "),
        ("alerts?kind=%00", None, "kind: "),
        ("rebalances?limit=0", None, "limit: "),
    ]:
        answer = await client.request(
            "GET" if body is None else "POST", f"/v1/{path}", content=body
        )
        assert (answer.status_code, problem in answer.json()["detail"]) == (422, True), answer.text
    assert holds(service.intake.database, KNOWN)
    assert service.intake.open_days() == []


async def test_a_body_over_the_limit_is_refused_whether_or_not_it_states_its_length(live):
    async def chunks():
        for _ in range(17):
            yield bytes(1 << 16)

    for body in bytes(1 + (1 << 20)), chunks():
        answer = await live[1].post("/v1/returns", content=body)
        assert (answer.status_code, "limit of 1 MB" in answer.text) == (413, True)


async def test_a_foreign_page_can_neither_write_nor_read(live):
    service, client = live
    for headers in [
        {"Origin": "https://elsewhere.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "script"},
        {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "iframe"},
        {"Host": "rebound.example", "Sec-Fetch-Site": "same-origin"},
        {"Host": "127.0.0.1.example"},
    ]:
        assert (
            await client.post("/v1/returns", json=day(KNOWN), headers=headers)
        ).status_code == 403
        assert (await client.get("/v1/snapshots/latest", headers=headers)).status_code == 403
    link = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}
    assert (await client.post("/v1/returns", json=day(KNOWN), headers=link)).status_code == 403
    assert holds(service.intake.database, KNOWN)
    for headers in link, {"Origin": service.url}, {"Host": "localhost:1"}, {"Host": "[::1]:1"}:
        answer = await client.get("/v1/status", headers=headers)
        assert answer.status_code == 200
        assert "access-control-allow-origin" not in answer.headers


async def test_a_token_guards_everything_but_the_probes(stocked_db, monkeypatch):
    monkeypatch.setenv("EIGENWATCH_TOKEN", TOKEN)
    async with running(stocked_db, settings()) as (_, client):
        for path in "/", "/metrics", "/openapi.json", "/v1/status", "/v1/returns":
            for given in "", f"Bearer {TOKEN}x", "Basic =a=", TOKEN, "Bearer é".encode():
                assert (await client.get(path, headers={"Authorization": given})).status_code == 401
        assert (await client.get("/ready")).status_code == 200
        bearer = {"Authorization": f"Bearer {TOKEN}", "Host": "risk.example"}
        assert (await client.get("/v1/status", headers=bearer)).status_code == 200
        assert (await client.get("/v1/status", auth=("anyone", TOKEN))).status_code == 200


async def test_reads_are_answered_while_the_engine_works(live, monkeypatch):
    _, client = live
    began, may_end, ingest = threading.Event(), threading.Event(), Engine.ingest

    def slowly(*arguments, **options):
        began.set()
        may_end.wait(30)
        return ingest(*arguments, **options)

    monkeypatch.setattr(Engine, "ingest", slowly)
    # More than there are threads to answer reads, and one more than may wait.
    posts = [asyncio.create_task(client.post("/v1/returns", json=day(KNOWN))) for _ in range(65)]
    await eventually(lambda: began.is_set() and any(post.done() for post in posts))
    assert (await client.post("/v1/risk", json=BOOK)).json()["as_of"] == str(DAYS[KNOWN - 1])
    for path in "/ready", "/metrics", "/v1/status", "/v1/snapshots/latest":
        assert (await client.get(path)).status_code == 200
    assert [post.result().status_code for post in posts if post.done()] == [429]
    may_end.set()
    added = [answer.json().get("added") for answer in await asyncio.gather(*posts)]
    assert list(filter(None, added)) == [[str(DAYS[KNOWN])]]


async def test_days_and_requests_leave_nothing_behind_in_memory(sqlite_db):
    market, blocks = simulate_market(6, 330).panel, []
    async with running(sqlite_db, settings()) as (_, client):
        for row, today in enumerate(market.days):
            returns = dict(zip(market.assets, market.returns[row], strict=True))
            await client.post("/v1/returns", json={"day": str(today), "returns": returns})
            answer = await client.post("/v1/risk", json=BOOK)
            if row in (179, 329):
                assert answer.json()["as_of"] == str(today)
                gc.collect()
                blocks.append(sys.getallocatedblocks())
    assert blocks[1] - blocks[0] < 150 * 10  # A snapshot or a request kept each day is far more.
