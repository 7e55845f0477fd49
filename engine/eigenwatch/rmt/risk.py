"""What noise does to the risk of a Markowitz portfolio with a random predictor (review, 7.1)."""

from typing import NamedTuple

from eigenwatch.errors import InputError


class RiskRatios(NamedTuple):
    """Variances, as multiples of the least variance that knowing the true matrix would give."""

    in_sample: float
    out_of_sample: float


def sample_risk_ratios(q: float) -> RiskRatios:
    """1 − q and 1/(1 − q) when the raw sample matrix is used, whatever the true one (7.19)."""
    if not 0 <= q < 1:
        raise InputError(f"A raw sample matrix can be inverted only for 0 ≤ q < 1, not q = {q}.")
    return RiskRatios(1 - q, 1 / (1 - q))


def oracle_risk_ratios(q: float, kappa: float) -> RiskRatios:
    """The same when the oracle cleans a sample of an inverse-Wishart matrix.

    (7.39), and (7.34) over (7.32): the printed (7.35) has 2κ where this needs 1 + 2κ.
    """
    if not (q >= 0 and kappa > 0):
        raise InputError(f"The ratios need q ≥ 0 and κ > 0, not q = {q} and κ = {kappa}.")
    spread = 1 + q * (1 + 2 * kappa)
    return RiskRatios(1 - q / spread, 1 + q * (1 + 2 * kappa) / (1 + 2 * kappa * spread))
