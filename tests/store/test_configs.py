import numpy as np
import pytest

from eigenwatch import InputError, ModelConfig
from eigenwatch_adapters import open_database
from eigenwatch_adapters.runner import Runner
from eigenwatch_adapters.settings import Settings, load_settings
from eigenwatch_adapters.store import configs
from eigenwatch_adapters.store.verification import discrepancies
from tests.store.support import (
    ASSETS,
    DAYS,
    ROLLING,
    changed,
    content,
    days,
    in_memory,
    ingest,
    settings,
    sql,
)

HISTORY = days(0, 90)


def last_covariance(panel, model):
    *_, (engine, _) = in_memory(panel, Settings(models={"only": model}))
    return engine.snapshot().covariance


def test_no_config_means_the_last_one_and_no_models_means_the_databases(db, tmp_path):
    ingest(db, days(0, 70), settings(models={"rolling": ROLLING}, sectors={ASSETS[0]: "Banks"}))
    ingest(db, days(0, 80), load_settings(None))
    with open_database(db) as database:
        assert database.config().sectors == {ASSETS[0]: "Banks"}
        assert database.measures("portfolio:book").days[-1] == DAYS[79]
        (tmp_path / "empty.toml").touch()
        ingest(db, HISTORY, load_settings(tmp_path / "empty.toml"))
        assert database.config().models == {"rolling": ROLLING}
        assert database.measures("portfolio:book").days[-1] == DAYS[79]
        assert database.alerts(kind="risk", open_only=True) == []


def test_a_changed_model_is_refused_until_rebuilt(db):
    ingest(db, HISTORY, Settings(models={"m": ROLLING}))
    longer = Settings(models={"m": ModelConfig.plain(window=70)})
    with pytest.raises(InputError, match=r"window is 50 there and 70 here.*new name.*--rebuild"):
        Runner(db, longer)
    with Runner(db, longer, rebuild=True) as runner:
        old = runner.database.at()
        assert runner.start().recomputed == 90
        new = runner.database.snapshot().covariance
        np.testing.assert_array_equal(new, last_covariance(HISTORY, longer.models["m"]))
        np.testing.assert_array_equal(old.snapshot().covariance, last_covariance(HISTORY, ROLLING))


def test_a_new_model_gets_the_whole_history_and_old_matrices_are_not_copied(sqlite_db):
    ingest(sqlite_db, days(0, 89))
    with open_database(sqlite_db) as database:
        published = database.snapshot().digest
        ingest(sqlite_db, HISTORY, Settings(models={"rolling": ROLLING}))
        assert database.models() == ["rolling", "default"]
        assert database.snapshot(DAYS[88], "default").digest == published
        assert database.health("rolling").days == database.health("default").days
        added = database.snapshot().covariance
    np.testing.assert_array_equal(added, last_covariance(HISTORY, ROLLING))
    in_use = "SELECT count(DISTINCT cleaning) FROM snapshots WHERE superseded IS NULL"
    assert sql(sqlite_db, "SELECT count(*) FROM matrices") == sql(sqlite_db, in_use)


def test_another_algorithm_version_reads_but_does_not_continue(sqlite_db, monkeypatch):
    ingest(sqlite_db, HISTORY)
    monkeypatch.setattr(configs, "ALGORITHM_VERSION", configs.ALGORITHM_VERSION + 1)
    with pytest.raises(InputError, match=r"version.*--rebuild"):
        Runner(sqlite_db)
    with open_database(sqlite_db) as database:
        assert database.snapshot().as_of == DAYS[89]
    ingest(sqlite_db, HISTORY, rebuild=True)
    assert ingest(sqlite_db, days(90, 91)).added == [DAYS[90]]


def test_past_days_keep_the_books_of_their_time(sqlite_db, tmp_path):
    """Through a restart from an older checkpoint, and through a correction."""
    other = settings(portfolios={"book": {"positions": {ASSETS[4]: 1.0}}})
    clean_db = tmp_path / "clean.db"
    for db, start in [(sqlite_db, changed(HISTORY, 62, 0, 0.03)), (clean_db, HISTORY)]:
        ingest(db, start.rows(slice(70)), settings())
        ingest(db, days(70, 75), other)
        ingest(db, days(75, 90))
    assert ingest(sqlite_db, HISTORY).corrected == [DAYS[62]]
    with open_database(sqlite_db) as corrected, open_database(clean_db) as clean:
        assert content(corrected) == content(clean)
        assert list(discrepancies(corrected.at(), lambda *_: None)) == []


@pytest.fixture
def load(tmp_path):
    def load_text(text, encoding="utf-8"):
        (tmp_path / "config.toml").write_text(text, encoding)
        return load_settings(tmp_path / "config.toml")

    return load_text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[modles.a]", "unknown key modles. Did you mean models?"),
        ("[models.a]\nwindw = 50", "unknown key models.a.windw. Did you mean window?"),
        ("[models.input]\ncleanr = 1", "Did you mean cleaner?"),
        ("[portfolios.p]\nposition = {A = 1}", "portfolios.p.position. Did you mean positions?"),
        ("[[input.aliases]]\nold = 'A'\nnew = 'B'\nsinse = 2020-01-01", "Did you mean since?"),
        ("[input]\nzzz = 1", "The keys there are kind, "),
        ("[models.a]\ncleaner = 'rei'", "models.a.cleaner: .*'rie'"),
        ("[models.a]\nwindow = 1", "models.a.window: .* 2"),
        ("[models]\nwindow = 50", r"models.window: .*\[models.NAME\]"),
        ("[models.a\n", "not valid TOML.*line 1"),
        ("sectors = 'missing.csv'", "missing.csv"),
        ("portfolios = 3", "portfolios: "),
    ],
)
def test_a_mistake_in_the_config_is_named(load, text, message):
    with pytest.raises(InputError, match=message):
        load(text)


def test_side_files_are_found_beside_the_config(load, tmp_path):
    (tmp_path / "sectors.csv").write_text("asset,sector\nA,Banks\nNA,Media\n")
    (tmp_path / "book.csv").write_text("asset,amount\nA,300\nNA,100\n")
    loaded = load(
        "sectors = 'sectors.csv'\n"
        "[portfolios.p]\npositions = 'book.csv'\n"
        "[rebalances.r]\nholdings = 'book.csv'\n",
        encoding="utf-8-sig",
    )
    assert loaded.sectors == {"A": "Banks", "NA": "Media"}
    assert loaded.portfolios["p"].positions == {"A": 300, "NA": 100}
    assert loaded.portfolios["p"].amounts
    assert loaded.rebalances["r"].holdings == {"A": 0.75, "NA": 0.25}
