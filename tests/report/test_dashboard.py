"""The live dashboard's routes, and both kinds of page in a real browser."""

import socket
import threading
from contextlib import contextmanager
from dataclasses import replace

import pytest
import uvicorn
from fastapi import FastAPI
from fastapi.testclient import TestClient

from eigenwatch import Config, ModelConfig
from eigenwatch_adapters import open_database
from eigenwatch_adapters.backtest import backtest
from eigenwatch_adapters.report import comparison
from eigenwatch_adapters.report.rendering import write_report
from eigenwatch_adapters.report.routes import dashboard_router
from tests.report.support import DAYS, MARKET, page_of, replay

UNDRAWN = ".plot:not(details:not([open]) *, :has(.main-svg))"
OVERFLOW = "document.documentElement.scrollWidth - innerWidth"


def app_for(database, prefix=""):
    app = FastAPI()
    app.include_router(dashboard_router(database), prefix=prefix)
    return app


@contextmanager
def serving(db):
    with open_database(db) as database, socket.create_server(("127.0.0.1", 0)) as listener:
        server = uvicorn.Server(uvicorn.Config(app_for(database, "/risk"), log_level="error"))
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/risk/"
        finally:
            server.should_exit = True
            thread.join()


def show(tab, page, folder):
    write_report(page, folder / "report.html")
    tab.goto((folder / "report.html").as_uri())
    tab.wait_for_selector("body.ready")


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ({"as_of": "16/03/2020"}, "not a date"),
        ({"as_of": "1999-01-01"}, "The first is of"),
        ({"model": "<b>other</b>"}, "no model &lt;b&gt;other"),
    ],
)
def test_a_bad_choice_gets_a_page_with_a_way_back(market_db, query, message):
    with open_database(market_db) as database:
        response = TestClient(app_for(database)).get("/", params=query)
    assert response.status_code == 422
    assert message in response.text
    assert '<a href="?">Latest</a>' in response.text


def test_only_the_scripts_are_served(market_db):
    with open_database(market_db) as database:
        client = TestClient(app_for(database))
        assert "immutable" in client.get("/dashboard/page.js").headers["cache-control"]
        assert client.get("/dashboard/page.html").status_code == 404


def test_the_report_draws_offline_and_an_alert_opens_to_its_evidence(tab, market_db, tmp_path):
    requests = []
    tab.on("request", lambda request: requests.append(request.url))
    show(tab, page_of(market_db), tmp_path)
    assert tab.locator(UNDRAWN).count() == 0
    assert [url for url in requests if not url.startswith("data:")] == [tab.url]

    evidence = tab.locator("details[id^=alert-]").last
    assert evidence.get_attribute("open") is None
    marker = tab.locator("#stability .plot").first.locator(".scatterlayer .point").first
    marker.click(force=True, delay=150)
    evidence.locator(".barlayer .point").first.wait_for()
    moved = [name.split()[0] for name in evidence.locator(".bars th").all_inner_texts()]
    with open_database(market_db) as database:
        assert tuple(moved) == database.alerts(kind="stability")[0].assets


def test_the_answers_fill_the_first_screen_of_a_phone(tab, market_db, tmp_path):
    tab.set_viewport_size({"width": 360, "height": 700})
    show(tab, page_of(market_db), tmp_path)
    box = tab.locator(".answer").nth(2).bounding_box()
    assert box["y"] + box["height"] < 700
    assert tab.evaluate(OVERFLOW) == 0


def test_names_stay_text(tab, sqlite_db, tmp_path):
    marked = ["</script><i id=x>", "<a href=//x>a</a>", "AT&amp;T", "%{y}{{7*7}}", '"><b id=x>']
    names = (*marked, "7203", "0005", "2020-01-01", "x" * 150)
    panel = replace(MARKET.panel, assets=names, returns=MARKET.panel.returns[:, :9])
    panel = panel.rows(slice(100))
    config = Config(
        models={marked[0]: ModelConfig(), marked[1]: ModelConfig.plain(window=50)},
        sectors=dict(zip(names, reversed(names), strict=True)),
        portfolios={marked[4]: {"positions": dict.fromkeys(names, 0.1), "max_volatility": 0.01}},
    )
    page = page_of(replay(sqlite_db, panel, config))
    models = comparison.section(backtest(panel, config.models))
    show(tab, replace(page, sections=[*page.sections, models]), tmp_path)
    assert tab.locator("#x, section a").count() == 0
    assert set(tab.locator(".square .ytick").all_text_contents()) > set(names[:-1])
    assert set(tab.locator("#models .legendtext").all_text_contents()) == set(marked[:2])
    assert all(name in tab.inner_text("#risk") for name in names)
    assert tab.evaluate(OVERFLOW) == 0


def test_the_dashboard_travels_and_keeps_up(tab, sqlite_db):
    models = {"default": ModelConfig(), "A & B": ModelConfig.plain(window=80)}
    replay(sqlite_db, MARKET.panel.rows(slice(80)), Config(models=models))
    with serving(sqlite_db) as url:
        tab.goto(url)
        tab.get_by_label("Day").fill(str(DAYS[70]))
        tab.get_by_label("Model").select_option("A & B")
        with tab.expect_navigation():
            tab.get_by_role("button", name="Show").click()
        assert str(DAYS[70]) in tab.title()
        with tab.expect_navigation():
            tab.get_by_role("link", name="Latest", exact=True).click()
        with tab.expect_navigation():
            tab.get_by_role("button", name="Show").click()

        replay(sqlite_db, MARKET.panel.rows(slice(81)))
        with tab.expect_navigation():
            tab.evaluate("void reloadOnNews()")
        tab.wait_for_selector("body.ready")
        assert str(DAYS[80]) in tab.title()
        assert "model A & B" in tab.inner_text("header")
        assert tab.locator(UNDRAWN).count() == 0
    tab.evaluate("reloadOnNews()")
    assert tab.get_by_role("alert").is_visible()
