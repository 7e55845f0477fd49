"""The scikit-learn estimator, alone and inside skfolio."""

import numpy as np
import pandas as pd
import pytest
from skfolio.moments import BaseCovariance
from skfolio.optimization import MeanRisk
from skfolio.prior import EmpiricalPrior
from sklearn.covariance import EmpiricalCovariance
from sklearn.utils.estimator_checks import parametrize_with_checks

from eigenwatch import clean
from eigenwatch_adapters.sklearn import CleanedCovariance
from tests.rmt.test_clean import market


@parametrize_with_checks([CleanedCovariance(), CleanedCovariance("linear", half_life=20)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_partial_fits_equal_one_call_to_clean():
    returns, _ = market(150, 10)
    returns[:30, 0] = np.nan
    estimator = CleanedCovariance(half_life=50)
    for days in np.split(returns, [1, 2, 40, 41]):
        estimator.partial_fit(days)
    np.testing.assert_allclose(estimator.covariance_, clean(returns, half_life=50).covariance)
    np.testing.assert_allclose(estimator.precision_ @ estimator.covariance_, np.eye(10), atol=1e-10)


def test_it_scores_better_than_the_sample_on_later_days():
    past, future = np.split(market(400, 100)[0], 2)
    ours, theirs = (e.fit(past).score(future) for e in (CleanedCovariance(), EmpiricalCovariance()))
    assert ours > theirs + 10


def test_it_serves_as_the_covariance_of_a_skfolio_optimiser():
    class SkfolioCovariance(CleanedCovariance, BaseCovariance):
        """skfolio accepts only subclasses of its own base."""

    returns, _ = market(120, 40)
    prior = EmpiricalPrior(covariance_estimator=SkfolioCovariance())
    optimiser = MeanRisk(prior_estimator=prior, min_weights=None, max_weights=None)
    optimiser.fit(pd.DataFrame(returns).add_prefix("asset "))
    expected = np.linalg.solve(clean(returns).covariance, np.ones(40))
    assert optimiser.weights_ == pytest.approx(expected / expected.sum(), abs=1e-4)
