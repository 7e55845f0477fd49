"""Closes become returns, whole or continued from a database's memory."""

from dataclasses import dataclass, field

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from eigenwatch.errors import InputError
from eigenwatch_adapters.sources.feed import read_feed
from eigenwatch_adapters.sources.options import Alias, ReadOptions
from eigenwatch_adapters.sources.tables import parse_table
from tests.reading.support import random_prices, random_returns, read, table, weekdays

NAN = np.nan
DAYS = weekdays(60)


@dataclass
class Journal:
    """The least that a store does with a delivery."""

    memo: dict | None = None
    stored: dict = field(default_factory=dict)
    returns: dict = field(default_factory=dict)
    spanning: set = field(default_factory=set)

    def feed_memo(self):
        return self.memo

    def closes(self, first, last):
        for day, closes in sorted(self.stored.items()):
            if first <= day <= last:
                yield day, tuple(closes), np.array(list(closes.values()))

    def take(self, text, **options):
        """Gives the days and assets whose stored return was corrected."""
        delivery = read_feed([parse_table("feed", text.encode())], ReadOptions(**options), self)
        panel, self.memo, corrected = delivery.panel, delivery.memo, []
        tolerance = np.broadcast_to(panel.tolerance, panel.returns.shape)
        for (row, column), value in np.ndenumerate(panel.returns):
            day, asset = key = panel.days[row], panel.assets[column]
            if panel.closes is not None and not np.isnan(panel.closes[row, column]):
                self.stored.setdefault(day, {})[asset] = panel.closes[row, column]
            if abs(self.returns.get(key, np.inf) - value) > tolerance[row, column]:
                corrected += [key] * (key in self.returns)
                self.returns[key] = value
                self.spanning |= {key} if asset in panel.spanning_assets(row) else set()
        return corrected


def journal_of(prices, spec=""):
    journal = Journal()
    journal.take(table(DAYS[: len(prices)], "ABC", prices, spec))
    return journal


def test_move_across_a_gap_is_kept_and_marked(tmp_path):
    closes = [[100, 50], [NAN, 51], [0, 52], [110, 53]]
    panel = read(tmp_path, table(DAYS[:4], "AB", closes), kind="prices")
    assert_allclose(panel.returns[:, 0], [NAN, NAN, 0.1])
    assert [panel.spanning_assets(row) for row in range(3)] == [(), (), ("A",)]


def test_holiday_with_a_stray_quote_makes_no_gap(tmp_path):
    closes = random_prices(5, 10)
    closes[2, 1:] = NAN
    assert not read(tmp_path, table(DAYS[:5], "ABCDEFGHIJ", closes)).spanning.any()


def test_week_missing_from_the_file_is_a_gap(tmp_path):
    panel = read(tmp_path, table([*DAYS[:3], *DAYS[8:10]], "A", random_prices(5, 1)))
    assert panel.spanning[:, 0].tolist() == [False, False, True, False]


@settings(derandomize=True, deadline=None, max_examples=25)
@given(
    seed=st.integers(0, 999),
    cuts=st.sets(st.integers(3, 39), max_size=8),
    overlap=st.integers(0, 2),
)
def test_any_split_into_files_gives_the_returns_of_the_whole(seed, cuts, overlap):
    prices = random_prices(40, 3, seed)
    prices[3:, :2][np.random.default_rng(seed).random((37, 2)) < 0.2] = NAN
    prices[10:30, 0] = NAN
    whole, pieces = journal_of(prices), Journal()
    for start, end in zip([overlap, *sorted(cuts)], [*sorted(cuts), 40], strict=True):
        assert not pieces.take(
            table(DAYS[start - overlap : end], "ABC", prices[start - overlap : end])
        )
    assert (pieces.returns, pieces.spanning) == (whole.returns, whole.spanning)


@pytest.mark.parametrize("factor", [0.9871, 0.1, 20])
@pytest.mark.parametrize("start", [0, 25, 29])
def test_rescaled_history_is_no_correction_and_sets_the_new_scale(factor, start):
    prices = random_prices(32, 3)
    journal = journal_of(prices[:30], ".2f")
    rescaled = prices * [factor, 1, 1]
    for _ in range(2):
        assert not journal.take(table(DAYS[start:31], "ABC", rescaled[start:31], ".2f"))
    journal.take(table(DAYS[31:32], "ABC", rescaled[31:], ".2f"))
    found = [journal.returns[day, "A"] for day in DAYS[1:32]]
    assert_allclose(found, prices[1:, 0] / prices[:-1, 0] - 1, atol=2e-3)


@pytest.mark.parametrize("rows", [slice(0, 30), slice(10, 11), slice(10, 15), slice(5, 11)])
def test_corrected_close_changes_two_returns(rows):
    prices = random_prices(30, 3)
    journal = journal_of(prices, ".2f")
    prices[10, 1] *= 1.01
    corrected = journal.take(table(DAYS[rows], "ABC", prices[rows], ".2f"))
    assert corrected == [(DAYS[10], "B"), (DAYS[11], "B")]
    assert journal.returns == journal_of(prices, ".2f").returns


def test_close_left_out_of_a_later_file_deletes_nothing():
    prices = random_prices(30, 3)
    journal = journal_of(prices)
    prices[10, 1] = NAN
    assert not journal.take(table(DAYS[:30], "ABC", prices))


@pytest.mark.parametrize("later", [100 * random_prices(1, 3), random_returns(1, 3), [[0.01] * 3]])
def test_price_feed_stops_other_units(later):
    with pytest.raises(InputError, match="units"):
        journal_of(random_prices(30, 3)).take(table(DAYS[30:31], "ABC", later))


@pytest.mark.parametrize(
    ("kind", "scale", "later"),
    [
        (None, 1, [1.2, -0.4, 0.3]),
        ("returns", 1, [0.6, -0.4, 0.5]),
        (None, 1, [101, 55, 20]),
        ("percent", 100, [0.012, -0.004, 0.02]),
        ("percent", 100, [101, 55, 20]),
    ],
)
def test_return_feed_stops_other_units_but_not_a_crash(kind, scale, later):
    journal = Journal()
    journal.take(table(DAYS[:30], "ABC", scale * random_returns(30, 3)), kind=kind)
    with pytest.raises(InputError, match="units"):
        journal.take(table(DAYS[30:31], "ABC", [later]), kind=kind)
    journal.take(table(DAYS[30:31], "ABC", scale * np.array([[-0.2, -0.25, -0.15]])))
    assert journal.returns[DAYS[30], "A"] == pytest.approx(-0.2)


def test_units_can_be_trusted():
    journal = journal_of(random_prices(30, 3))
    journal.take(table(DAYS[30:31], "ABC", [[1, 1, 1]]), trust_units=True)
    assert journal.returns[DAYS[30], "A"] < -0.9


def test_returns_at_a_coarser_precision_are_the_same_but_a_round_correction_is_not():
    journal, returns = Journal(), random_returns(40, 3)
    journal.take(table(DAYS[:40], "ABC", returns))
    assert not journal.take(table(DAYS[:40], "ABC", returns, ".4f"))
    assert journal.take(table(DAYS[:1], "A", [[0.0]])) == [(DAYS[0], "A")]


def test_feed_remembers_its_spellings():
    journal = Journal()
    journal.take("Tag;Abc\n30/01/2024;1.200,5\n31/01/2024;1.200,0\n")
    journal.take("Tag;ABC\n01/02/2024;1.212\n")
    assert journal.returns[DAYS[22], "Abc"] == pytest.approx(0.01)


@pytest.mark.parametrize("download", ["both columns", "new rows", "all under the new name"])
def test_renamed_ticker_keeps_its_history(download):
    prices = random_prices(31, 3)
    journal, options = (
        journal_of(prices[:20]),
        {"aliases": [Alias(old="A", new="Z", since=DAYS[20])]},
    )
    split = np.column_stack([prices, prices[:, 0]])
    split[20:, 0] = split[:20, 3] = NAN
    text = {
        "both columns": table(DAYS[:30], "ABCZ", split[:30]),
        "new rows": table(DAYS[20:30], "ZBC", prices[20:30]),
        "all under the new name": table(DAYS[:30], "ZBC", prices[:30]),
    }[download]
    assert not journal.take(text, **options)
    journal.take(table(DAYS[30:31], "ZBC", prices[30:]))
    assert journal.returns == journal_of(prices).returns


def test_tickers_of_a_rename_may_belong_to_other_assets_outside_their_dates(tmp_path):
    text = table(DAYS[:2], ["OLD", "NEW"], [[0.01, -0.02], [0.03, -0.04]])
    panel = read(tmp_path, text, aliases=[Alias(old="OLD", new="NEW", since=DAYS[1])])
    assert panel.assets == ("OLD", "NEW", f"OLD@{DAYS[1]}")
    assert_allclose(panel.returns, [[0.01, -0.02, NAN], [-0.04, NAN, 0.03]])
