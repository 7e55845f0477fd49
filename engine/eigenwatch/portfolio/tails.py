"""Value at risk and expected shortfall in units of volatility, and a test of their coverage.

Returns over their forecast volatility are taken as Student's t with four degrees of freedom:
equity returns have a tail index of 3 to 5, and at 4 the quantile has a closed form.
"""

import math

from eigenwatch.errors import InputError

TRADING_DAYS = 252
ANNUAL = math.sqrt(TRADING_DAYS)  # turns a daily volatility into an annual one


def tail_multiples(confidence: float) -> tuple[float, float]:
    """Value at risk and expected shortfall of a book whose volatility is 1."""
    if not 0.5 < confidence < 1:
        raise InputError(f"The confidence is {confidence:g}. Give one between 0.5 and 1, as 0.99.")
    root = math.sqrt(4 * confidence * (1 - confidence))
    quantile = 2 * math.sqrt(math.cos(math.acos(root) / 3) / root - 1)
    shortfall = 0.5 * (1 + quantile**2 / 4) ** -1.5 / (1 - confidence)
    deviation = math.sqrt(2)
    return quantile / deviation, shortfall / deviation


def coverage_p_value(breaches: int, days: int, confidence: float) -> float:
    """Kupiec's two-sided test that value at risk is breached as often as it should be."""
    outcomes = ((breaches, 1 - confidence), (days - breaches, confidence))
    log_ratio = sum(n * math.log(n / (days * chance)) for n, chance in outcomes if n)
    return math.erfc(math.sqrt(max(log_ratio, 0.0)))


def chance_of_at_least(breaches: int, days: int, confidence: float) -> float:
    """The exact binomial tail, which the Basel traffic light rests on."""
    fewer = sum(
        math.comb(days, n) * (1 - confidence) ** n * confidence ** (days - n)
        for n in range(breaches)
    )
    return max(1 - fewer, 0.0)
