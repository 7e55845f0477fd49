"""How far a window of days departs from earlier modes."""

import math

import numpy as np

from eigenwatch.arrays import Singles
from eigenwatch.monitoring.modes import LEAST_SPECIFIC, TINY, Modes, standardise

STATISTICS = ("market_rotation", "subspace_drift", "regrouping", "fleeting_mode", "market_share")
REGROUPING_DAYS = 25  # fewer than the window, since each day before a change counts against it
MOVERS, MOVER_SHARE = 20, 0.1  # supposing that some assets have changed group, the lesser did
REGROUPING_NOISE = 2.5  # the spread of that evidence on simulated markets that stand still


class Window:
    """Days regressed on the returns of earlier modes. With no change, the residuals are noise.

    Every asset is scaled by its own volatility in the window, so only correlations count. The
    work is on days × modes and days × days matrices, never on assets × assets.
    """

    def __init__(self, days: Singles, modes: Modes) -> None:
        table, holes = standardise(days)
        factors = table @ modes.vectors
        common = factors @ modes.vectors.T
        if holes is not None:  # they are filled from the modes, and so leave no residual
            for _ in range(2):
                factors = (table + holes * common) @ modes.vectors
                common = factors @ modes.vectors.T
            table += holes * common
        self.days, self.modes, self.table, self.factors = days, modes, table, factors
        self.moments = factors.T @ factors
        self.residuals = table - common
        left = np.einsum("ti,ti->i", self.residuals, self.residuals)
        self._fullness = 1.0  # of the average day, against the fullest
        if holes is not None:
            left *= len(table) / np.maximum(len(table) - holes.sum(axis=0), 1)
            present = table.shape[1] - holes.sum(axis=1)
            self._fullness = float(present.mean() / (present.max() + TINY))
        self.whitened = self.residuals / np.sqrt(left + LEAST_SPECIFIC / 2 * len(table))
        self.gram = self.whitened @ self.whitened.T
        self._day_size = float(self.gram.trace()) / len(table) + TINY

    def statistics(self) -> list[float]:
        """`STATISTICS`, each in standard deviations of its sampling noise."""
        freedom = self.modes.freedom
        if freedom < 3:
            return [0.0, 0.0, 0.0, 0.0, self._share_jump()]
        market, *later = self.leakage()
        # However many assets there are, the market mode's expected leakage is only good to 7%.
        rotation = normal_score(market, 1 / (1 / freedom + 0.07**2 / 2))
        drift = regrouping = 0.0
        if later:
            # The tilt's noise has thinner tails than the others', so it needs less margin.
            rotation = max(rotation, 1.15 * self._market_tilt())
            drift = normal_score(sum(later) / len(later), freedom * len(later))
            evidence = regrouping_evidence(self.peer_odds(REGROUPING_DAYS))
            # Evidence against a change varies more, with the groups' strength, and matters less.
            regrouping = max(evidence, -2 * math.log1p(abs(evidence) / 2)) / REGROUPING_NOISE
        # The largest eigenvalue of noise varies on the Tracy–Widom scale.
        a, b = math.sqrt(freedom), math.sqrt(len(self.table))
        fleeting = (self.fleeting_ratio() - 1) * (a + b) / (1.4 * math.cbrt(1 / a + 1 / b))
        return [rotation, drift, regrouping, fleeting, self._share_jump()]

    def _market_tilt(self) -> float:
        """A rotation inside the top subspace, as when one whole sector leaves the market.

        It shows as a correlation between the returns of the market mode and the later ones.
        """
        (market_size, *shared), values = self.moments[0].tolist(), self.modes.values[1:].tolist()
        sizes = self.moments.diagonal()[1:].tolist()
        explained = sum(x * x / value for x, value in zip(shared, values, strict=True))
        total = market_size * sum(x / value for x, value in zip(sizes, values, strict=True))
        ratio = -math.log1p(-min(explained / (total + TINY), 0.99)) * (len(self.table) - 2)
        return normal_score(ratio, len(shared))

    def _share_jump(self) -> float:
        """The change in the log odds of the market's share, from absolute moves for fat tails."""
        n_days, usual = len(self.table), self.modes.typical_move
        size = math.sqrt(n_days * float(self.moments[0, 0]))
        typical = (float(np.abs(self.factors[:, 0]).sum()) + TINY) / (size + TINY)
        before, now = self.shares()
        change = _log_odds(now) - _log_odds(before) + 2 * math.log(typical / usual)
        return change / (2 * math.sqrt((1 / usual**2 - 1) / n_days))

    def leakage(self) -> list[float]:
        """For each mode, how much of the residuals it explains, over what noise would explain.

        To first order this is the overlap that the mode has lost, over the loss expected from
        the sampling noise of this window and of the reference.
        """
        modes, factors = self.modes, self.factors
        observed = np.einsum("tk,tk->k", self.gram @ factors, factors)
        reach = self.moments / modes.values
        expected = self.gram.diagonal() @ (factors * factors)
        expected += np.vecdot(reach, self.moments) * (self._day_size / modes.days)
        # The reference's noise is in the residuals too, and must not be counted twice.
        inflation = 1 + float(reach.trace()) / (modes.days * len(factors))
        parts = zip(observed.tolist(), expected.tolist(), modes.damping, strict=True)
        return [
            max(seen, 0.0) * inflation / (noise * damping + TINY) for seen, noise, damping in parts
        ]

    def overlaps(self) -> tuple[Singles, Singles]:
        """Each mode's squared overlap with the earlier top subspace: observed, and expected."""
        rotations = self.residuals.T @ self.factors / (self.moments.diagonal() + TINY)
        lost = (rotations**2).sum(axis=0)
        return 1 / (1 + lost), 1 / (1 + lost / np.maximum(self.leakage(), TINY))

    def peer_odds(self, n_days: int) -> Singles:
        """Peers × assets: over the last days, the odds on the peer's loadings against its own.

        The market is regressed out first, so a change of beta alone is no change of group. Each
        candidate c is a mix of the later modes; with the asset x's own weight w in it taken
        out, it leaves the sum of squares |(1 + w)·x − c|².
        """
        vectors, peers = self.modes.vectors, self.modes.peers
        table, factors = self.table[-n_days:], self.factors[-n_days:]
        exposures, moments = table.T @ factors, factors.T @ factors
        market_size = float(moments[0, 0]) + TINY
        on_market = moments[0] / market_size
        squares = np.einsum("ti,ti->i", table, table) - exposures[:, 0] ** 2 / market_size
        exposures = 2 * (exposures - exposures[:, :1] * on_market)
        sizes = np.vecdot(vectors @ (moments - moments[:, :1] * on_market), vectors)
        sizes += LEAST_SPECIFIC * n_days
        own, other = self.modes.self_weights
        own = own * (own * squares - np.vecdot(exposures, vectors)) + sizes
        other = other * (other * squares - vectors[peers] @ exposures.T) + sizes[peers, None]
        log_odds = np.log(own / other) * (n_days / 2)
        odds: Singles = np.exp(np.maximum(np.minimum(log_odds, 60), -60))
        return odds

    def fleeting_ratio(self) -> float:
        """The largest eigenvalue of the residuals, over the Marčenko–Pastur edge."""
        # The 32nd power leaves little but the top eigenvalue, for a fraction of LAPACK's time.
        size = math.sqrt(np.vdot(self.gram, self.gram)) + TINY
        power = self.gram * (2 / size)
        for _ in range(4):
            power = power.dot(power)
        largest = float(np.vdot(power @ self.gram, power)) / (float(np.vdot(power, power)) + 1e-37)
        edge = (1 + math.sqrt(len(self.gram) / self.modes.freedom)) ** 2
        return largest * self._fullness / (self._day_size * edge)

    def shares(self) -> tuple[float, float]:
        """The market mode's share of variance: before, and in this window."""
        before = float(self.modes.values[0]) / len(self.modes.vectors)
        return min(before, 1.0), min(float(self.moments[0, 0]) / self.table.size, 1.0)


def regrouping_evidence(peer_odds: Singles) -> float:
    """The log likelihood ratio that some assets changed group. No one asset counts for much."""
    n_peers, n_assets = peer_odds.shape
    prior = min(MOVER_SHARE, MOVERS / n_assets)
    return float(
        np.log(np.minimum(peer_odds.sum(axis=0) * (prior / n_peers), 100) + (1 - prior)).sum()
    )


def normal_score(ratio: float, freedom: float) -> float:
    """χ²/ν as a standard normal variable, by Wilson and Hilferty's cube root."""
    return (math.cbrt(ratio) - 1) * math.sqrt(4.5 * freedom)


def _log_odds(share: float) -> float:
    share = min(max(share, 0.001), 0.99)
    return math.log(share / (1 - share))
