"""`clean` as users call it: arrays and frames, holes, and bad input."""

import subprocess
import sys
from datetime import date, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from eigenwatch import InputError, clean, clean_eigenvalues, rmt


def market(days, n, seed=0):
    """Returns with a market and four sectors, and their true correlation."""
    loadings = np.c_[np.linspace(0.45, 0.65, n), 0.4 * np.eye(4)[np.arange(n) % 4]]
    truth = loadings @ loadings.T
    np.fill_diagonal(truth, 1)
    noise = np.random.default_rng(seed).standard_normal((days, n))
    return 0.01 * noise @ np.linalg.cholesky(truth).T, truth


@pytest.mark.parametrize("half_life", [None, 30])
def test_without_cleaning_it_is_numpys_covariance(half_life):
    returns, _ = market(200, 12)
    weights = 0.5 ** (np.arange(200)[::-1] / (half_life or np.inf))
    expected = np.cov(returns.T, aweights=weights)
    np.testing.assert_allclose(clean(returns, "none", half_life).covariance, expected, rtol=1e-10)


@pytest.mark.parametrize("method", [m for m in rmt.METHODS if m != "none"])
def test_every_method_gives_a_safer_portfolio_than_the_sample(method):
    returns, truth = market(160, 100)

    def risk(name):
        weights = np.linalg.solve(clean(returns, name).correlation, np.ones(100))
        return weights @ truth @ weights / weights.sum() ** 2

    assert risk(method) < 0.8 * risk("none")


@pytest.mark.parametrize("days", [100, 700])
@pytest.mark.parametrize("twin_noise", [1, 1e-3])
def test_a_large_table_is_as_accurate_as_in_float64(days, twin_noise):
    returns, _ = market(days, 300)
    returns[:, 0] = returns[:, 1] + twin_noise * returns[:, 0]
    exact = rmt.clean_matrix(np.corrcoef(returns.T), rmt.SampleWeights.flat(days - 1))
    result = clean(returns)
    assert result.covariance.dtype == np.float64
    assert (result.covariance == result.covariance.T).all()
    np.testing.assert_allclose(result.correlation, exact.correlation, atol=1e-5)
    np.testing.assert_allclose(result.eigenvalues, exact.eigenvalues, rtol=1e-3)


def test_q_eff_stands_for_fewer_days():
    result = clean(market(400, 50)[0], q_eff=0.25)
    assert result.eigenvalues == pytest.approx(clean_eigenvalues(result.raw_eigenvalues, 200))


DAYS = [date(2020, 1, 1) + timedelta(day) for day in range(90)]


@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame,
        lambda columns: pd.DataFrame(columns, index=pd.to_datetime(DAYS))[::-1],
        lambda columns: pd.DataFrame({"Date": [str(day) for day in DAYS]} | columns),
        lambda columns: pd.DataFrame({"Date": [str(day) for day in DAYS]} | columns)[::-1],
        lambda columns: pd.DataFrame(columns).convert_dtypes(),
        lambda columns: pd.DataFrame(columns).astype(object),
        lambda columns: pl.DataFrame({"day": DAYS} | columns).fill_nan(None),
        lambda columns: pl.DataFrame({"day": DAYS} | columns).reverse(),
        lambda columns: pl.DataFrame(columns).fill_nan(None).cast({"B": pl.String}),
    ],
)
def test_frames_keep_their_names_and_equal_the_array(frame):
    returns, _ = market(90, 3)
    returns[:20, 1] = np.nan
    result = clean(frame(dict(zip("ABC", returns.T, strict=True))), half_life=40)
    assert result.assets == ("A", "B", "C")
    np.testing.assert_allclose(result.covariance, clean(returns, half_life=40).covariance)


def test_it_loads_no_table_library():
    code = (
        "import sys, eigenwatch; eigenwatch.clean([[1, 2], [3, 1], [0, 5]]);"
        "sys.exit(bool({'pandas', 'polars'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def newcomer(returns, rng):
    returns[:-60, 0] = np.nan


def many_newcomers(returns, rng):
    returns[:-60, ::2] = np.nan


def scattered(returns, rng):
    returns[rng.random(returns.shape) < 0.3] = np.nan


def never_together(returns, rng):
    returns[:250, ::3] = returns[250:, 1::3] = np.nan


@pytest.mark.parametrize("punch", [newcomer, many_newcomers, scattered, never_together])
@pytest.mark.parametrize("n", [8, 60])
def test_holes_neither_dilute_correlations_nor_invent_hedges(punch, n):
    kept = []
    for seed in range(12):
        returns, truth = market(500, n, seed)
        punch(returns, np.random.default_rng(seed))
        found = clean(returns).correlation
        kept.append(found[0, 1:].sum() / truth[0, 1:].sum())
        assert np.linalg.eigvalsh(found)[0] > 0.3 * np.linalg.eigvalsh(truth)[0]
    assert np.mean(kept) == pytest.approx(1, abs=0.12)


def test_a_late_share_class_stays_close_to_its_twin():
    returns, _ = market(600, 60)
    returns[:, 0] = returns[:, 1] + 0.1 * returns[:, 0]
    whole = np.corrcoef(returns[:, :2].T)[0, 1]
    returns[:400, 0] = np.nan
    assert clean(returns).correlation[0, 1] == pytest.approx(whole, abs=0.005)


def test_a_holiday_row_changes_nothing():
    returns, _ = market(100, 5)
    with_holiday = np.insert(returns, 70, np.nan, axis=0)
    assert (
        clean(with_holiday, half_life=20).covariance == clean(returns, "rie", 20).covariance
    ).all()


@settings(derandomize=True, deadline=None, max_examples=200)
@given(
    method=st.sampled_from(["rie", "rie", "none", "cv", "clip", "linear", "factor"]),
    n=st.sampled_from([1, 2, 5, 50]),
    days=st.sampled_from([2, 3, 10, 80]),
    half_life=st.sampled_from([None, 2, 50]),
    holes=st.sampled_from([0, 0.1, 0.8]),
    oddity=st.sampled_from(["none", "duplicate", "frozen"]),
    seed=st.integers(0, 99),
)
def test_any_table_gives_a_positive_definite_matrix(
    method, n, days, half_life, holes, oddity, seed
):
    returns, _ = market(days, n, seed)
    if n > 1 and oddity != "none":
        returns[:, 0] = returns[:, 1] if oddity == "duplicate" else 0.001
    returns[:-2][np.random.default_rng(seed).random((days - 2, n)) < holes] = np.nan
    before = returns.copy()
    with np.errstate(divide="raise", invalid="raise", over="raise"):
        result = clean(returns, method, half_life)
    assert (result.covariance == result.covariance.T).all()
    assert np.isfinite(np.linalg.cholesky(result.covariance)).all()
    np.testing.assert_array_equal(returns, before)


def test_column_order_and_units_do_not_matter():
    returns, _ = market(200, 30)
    scattered(returns, np.random.default_rng(0))
    turned = clean(returns[:, ::-1] * np.geomspace(1e-3, 1e3, 30)).correlation
    np.testing.assert_allclose(turned[::-1, ::-1], clean(returns).correlation, atol=1e-9)


@pytest.mark.parametrize(
    ("returns", "options", "message"),
    [
        (pl.DataFrame({"A": [0.1, np.inf, 0.2]}), {}, "'A' has an infinite return in row 1"),
        (pl.DataFrame({"A": [0.1, 0.2], "B": [None, 0.1]}), {}, "'B' has fewer than 2"),
        (pl.DataFrame({"A": [0.1, 0.2], "name": ["x", "y"]}), {}, "'name' does not hold numbers"),
        (pd.DataFrame(np.eye(2), columns=["A", "A"]), {}, "'A' has two columns"),
        (np.ones(5), {}, "a row per day"),
        (np.ones((1, 5)), {}, "at least 2 days"),
        (np.zeros((5, 2)), {}, "ever change"),
        ("returns.csv", {}, "real numbers"),
        (np.eye(3), {"half_life": -1}, "half-life"),
        (np.eye(3), {"method": "iw"}, "more of them than assets"),
        (np.eye(3), {"method": "RIE"}, "Choose from"),
    ],
)
def test_bad_input_names_its_cause(returns, options, message):
    with pytest.raises(InputError, match=message):
        clean(returns, **options)
