"""`eigenwatch.clean` as a scikit-learn covariance estimator."""

from typing import Any, Self

import numpy as np
from scipy.linalg import inv

from eigenwatch.arrays import Array
from eigenwatch.batch import clean
from eigenwatch.methods import Method

try:
    from sklearn.covariance import EmpiricalCovariance
    from sklearn.utils.validation import validate_data
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "This estimator needs scikit-learn: pip install '.[sklearn]'"
    ) from error


class CleanedCovariance(EmpiricalCovariance):  # type: ignore[misc]  # scikit-learn is untyped
    """A covariance matrix cleaned by random matrix theory. NaN is a day without a return.

    The parameters are those of `eigenwatch.clean`. Fitting sets `covariance_`, `precision_`,
    `location_` and `n_factors_`.
    """

    def __init__(
        self, method: Method = "rie", half_life: float | None = None, q_eff: float | None = None
    ) -> None:
        self.method = method
        self.half_life = half_life
        self.q_eff = q_eff

    def fit(self, X: Any, y: None = None) -> Self:  # noqa: N803  # scikit-learn's name
        rows = self._validate(X, reset=True, ensure_min_samples=2)
        self._estimate(rows)
        self._rows = rows
        return self

    def partial_fit(self, X: Any, y: None = None) -> Self:  # noqa: N803
        """Add later days. The result equals one `fit` on all of them, so the days are kept.

        The fitted attributes appear once every asset has two returns.
        """
        started = hasattr(self, "_rows")
        new = self._validate(X, reset=not started)
        rows = np.vstack([self._rows, new]) if started else new
        if np.isfinite(rows).sum(axis=0).min() >= 2:
            self._estimate(rows)
        self._rows = rows
        return self

    def get_precision(self) -> Array:
        return self.precision_

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "covariance_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _validate(self, table: Any, **options: Any) -> Array:
        rows: Array = validate_data(
            self, table, dtype=np.float64, ensure_all_finite="allow-nan", copy=True, **options
        )
        return rows

    def _estimate(self, rows: Array) -> None:
        cleaned = clean(rows, self.method, self.half_life, q_eff=self.q_eff)
        inverse = inv(cleaned.correlation) / np.outer(cleaned.volatility, cleaned.volatility)
        self.covariance_ = cleaned.covariance
        self.precision_: Array = (inverse + inverse.T) / 2
        self.location_ = cleaned.mean
        self.n_factors_ = cleaned.factors
