import numpy as np
import pytest
from scipy.stats import kurtosis

from eigenwatch import InputError
from eigenwatch_adapters.sources.simulated import simulate_market


def test_returns_have_the_stated_covariance_on_both_sides_of_the_break():
    market = simulate_market(10, 60_000, movers=3, break_row=30_000)
    shocks = market.panel.returns / market.volatility
    assert np.cov(shocks[:30_000].T) == pytest.approx(market.correlation(29_999), abs=0.06)
    assert np.cov(shocks[30_000:].T) == pytest.approx(market.correlation(30_000), abs=0.06)
    assert np.abs(market.correlation(0) - market.correlation()).max() > 0.12
    assert market.covariance(7).diagonal() == pytest.approx(market.volatility[7] ** 2)
    assert kurtosis(shocks).min() > 1
    size = np.abs(market.panel.returns).mean(axis=1)
    assert np.corrcoef(size[5:], size[:-5])[0, 1] > 0.2


def test_a_seed_gives_the_same_market_up_to_the_break():
    still, broken = simulate_market(20, 100), simulate_market(20, 100, movers=4)
    assert broken.break_day == broken.panel.days[75]
    assert (still.panel.returns[:75] == broken.panel.returns[:75]).all()
    changed = (still.panel.returns != broken.panel.returns).any(axis=0)
    assert list(np.array(still.panel.assets)[changed]) == list(broken.movers)


@pytest.mark.parametrize("options", [{"n_assets": 0}, {"movers": 101}, {"tail_index": 2}])
def test_an_impossible_market_is_refused(options):
    with pytest.raises(InputError):
        simulate_market(**options)
