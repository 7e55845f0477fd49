import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from eigenwatch import InputError, stability_test
from eigenwatch.monitoring.permutation import p_values
from eigenwatch_adapters.sources.csv_output import write_csv
from eigenwatch_adapters.sources.simulated import simulate_market

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def periods(count, before, after, **options):
    returns = simulate_market(count, before + after, break_row=before, **options).panel.returns
    return returns[:before], returns[before:]


@pytest.mark.parametrize(
    ("count", "before", "after", "holes"), [(20, 200, 100, 0), (90, 80, 30, 0), (40, 100, 100, 0.2)]
)
def test_it_holds_its_level(count, before, after, holes):
    def chance(seed):
        first, second = periods(count, before, after, seed=seed, tail_index=3, clustering=0.6)
        second[np.random.default_rng(seed).random(second.shape) < holes] = np.nan
        return p_values(first, second, seed)[0]["all"]

    chances = np.array([chance(seed) for seed in range(300)])
    assert 0.02 <= np.mean(chances <= 0.05) <= 0.085  # 300 draws: 5% give or take 1.3%
    assert np.mean(chances) == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize("days", [(400, 400), (300, 100)])
def test_predicted_overlaps_come_true(days):
    results = [stability_test(*periods(150, *days, seed=seed)) for seed in range(4)]
    for name, within in (("market", 0.005), ("top", 0.02), ("bulk", 0.03)):
        parts = [getattr(result, name) for result in results]
        assert abs(np.mean([part.observed - part.predicted for part in parts])) < within
    assert results[0].top.modes == 5
    ratios = [result.observed_overlaps[5:] / result.predicted_overlaps[5:] for result in results]
    assert np.mean(ratios) == pytest.approx(1, abs=0.05)


def test_a_change_of_sector_shows_in_the_top_subspace():
    result = stability_test(*periods(100, 250, 120, movers=15))
    assert result.p_value < 0.002
    assert result.top.p_value < 0.002
    assert result.top.observed < result.top.predicted - 0.05


def test_a_rotation_shows_in_the_market_mode():
    before, after = periods(60, 250, 120)
    after[:, ::6] *= -1
    result = stability_test(before, after)
    assert result.market.p_value < 0.002
    assert result.market.observed < 0.6 < 0.95 < result.market.predicted


def test_new_pairs_show_in_the_bulk():
    before, after = periods(100, 300, 300, clustering=0)
    after[:, ::2] += 0.5 * after[:, 1::2]
    assert stability_test(before, after).bulk.p_value < 0.002


@settings(max_examples=15)
@given(count=st.integers(3, 40), days=st.integers(20, 70), seed=st.integers(0, 99))
def test_volatility_makes_no_difference(count, days, seed):
    before, after = periods(count, days, 45, seed=seed)
    scales = np.exp2(np.random.default_rng(seed).integers(-4, 5, count))
    plain, scaled = (
        stability_test(before, after, seed),
        stability_test(before, after * scales, seed),
    )
    assert 0 < scaled.p_value == plain.p_value <= 1
    assert scaled.observed_overlaps == pytest.approx(plain.observed_overlaps)
    assert np.isfinite(plain.predicted_overlaps).all()


def test_frames_are_matched_by_name_and_holidays_and_thin_assets_left_out():
    before, after = periods(12, 80, 60)
    names = list("abcdefghijkl")
    first = pd.DataFrame(before, columns=names).assign(gone=0.01, frozen=0.0)
    with_holiday = np.insert(after, 5, 0.0, axis=0)
    second = pl.DataFrame(with_holiday, schema=names).select(*names[::-1], frozen=0.0)
    result = stability_test(first, second)
    assert result.p_value == stability_test(before, after).p_value
    assert (result.assets, result.left_out) == (tuple(names), ("gone", "frozen"))
    assert result.days == (80, 60)


def test_duplicates_and_identical_periods_are_no_change():
    before, _ = periods(10, 100, 20)
    before[:, 1] = before[:, 0]
    result = stability_test(before, before)
    assert result.p_value > 0.9
    assert result.top.observed == pytest.approx(1)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda x: x[:10], "later period has 10 trading days"),
        (lambda x: x[:0], "later period has 0 trading days"),
        (lambda x: x[:, :5], "6 and 5 columns"),
        (lambda x: x * [1, 1, 0, 0, 0, 0], "2 assets have returns"),
        (lambda x: x * [1, 1, np.inf, 1, 1, 1], "Asset 2 has an infinite return"),
        (lambda x: np.tile(x, (200, 1)), "at most 10,000 days"),
    ],
)
def test_bad_tables_are_refused(spoil, message):
    before, after = periods(6, 50, 50)
    with pytest.raises(InputError, match=message):
        stability_test(before, spoil(after))


@pytest.fixture
def returns_csv(tmp_path):
    panel = simulate_market(40, 523, movers=12, break_row=261).panel  # the break opens 2024
    write_csv(tmp_path / "returns.csv", "date", panel.days, panel.assets, panel.returns)
    return tmp_path / "returns.csv"


def test_the_command_gives_one_answer_from_a_file_and_from_the_journal(cli, returns_csv):
    ranges = "--before", "2023", "--after", "2024-01..2024-06-30"
    from_file = cli("stability", returns_csv, *ranges, "--json")
    result = json.loads(from_file.out)
    assert result["p_value"] < 0.01
    assert (result["days"], result["assets"][0]) == ([260, 130], "A000")
    assert cli("replay", returns_csv).code == 0
    assert cli("stability", *ranges, "--json").out == from_file.out
    assert "differ by more than sampling noise" in cli("stability", *ranges).out


@pytest.mark.parametrize(
    ("before", "message"),
    [
        ("2023..2024-01", "no day in common"),
        ("2023-06..2023-01", "ends before it starts"),
        ("last year", "write it as in"),
        ("2023-13", "write it as in"),
        ("1999", "no returns from 1999-01-01"),
    ],
)
def test_the_command_refuses_bad_periods(cli, returns_csv, before, message):
    outcome = cli("stability", returns_csv, "--before", before, "--after", "2024")
    assert outcome.code == 2
    assert message in outcome.err
