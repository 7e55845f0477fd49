"""A simulated market whose truth is known: sectors, fat tails, volatility clustering, a break."""

from dataclasses import dataclass
from datetime import date

import numpy as np

from eigenwatch.arrays import Array, Index
from eigenwatch.errors import InputError
from eigenwatch_adapters.sources.panel import Panel

SECTOR_NAMES = (
    *("Banks", "Energy", "Health", "Retail", "Technology"),
    *("Utilities", "Materials", "Media", "Property", "Transport"),
)
LAST_DAY = date(2024, 12, 31)
MOST_DAYS = 500_000  # weekdays since the year 1 run out soon after


@dataclass(frozen=True, eq=False)
class SimulatedMarket:
    """The returns, and what produced them."""

    panel: Panel
    sectors: dict[str, str]  # before the break
    movers: dict[str, str]  # the assets that change sector, and where they go
    break_day: date | None  # the first day in the new sectors
    volatility: Array  # days × assets: the true volatility of each return
    market_loadings: Array
    sector_loadings: Array

    def correlation(self, row: int = -1) -> Array:
        """The true correlation of one row's returns. It changes only at the break."""
        moved = self.break_day is not None and self.panel.days[row] >= self.break_day
        sectors = np.array(list((self.sectors | self.movers if moved else self.sectors).values()))
        matrix: Array = np.outer(self.sector_loadings, self.sector_loadings)
        matrix *= sectors[:, None] == sectors
        matrix += np.outer(self.market_loadings, self.market_loadings)
        np.fill_diagonal(matrix, 1.0)
        return matrix

    def covariance(self, row: int = -1) -> Array:
        """The true covariance of one row's returns."""
        matrix: Array = self.correlation(row) * np.outer(self.volatility[row], self.volatility[row])
        return matrix


def simulate_market(
    n_assets: int = 100,
    n_days: int = 750,
    *,
    seed: int = 0,
    n_sectors: int = 5,
    movers: int = 0,
    break_row: int | None = None,
    market_share: float = 0.25,
    sector_share: float = 0.2,
    tail_index: float = 5.0,
    clustering: float = 0.3,
) -> SimulatedMarket:
    """Daily returns from one market factor and one factor a sector, on weekdays up to 2024.

    `movers` assets change sector at `break_row`, by default three quarters of the way through.
    The shares are those of an average asset's variance. Shocks are Student t with `tail_index`
    degrees of freedom, and `clustering` is the standard deviation of the common log volatility.
    """
    break_row = n_days * 3 // 4 if break_row is None else break_row
    if min(n_assets, n_days, n_sectors) < 1 or n_days > MOST_DAYS:
        raise InputError(f"Simulate at least 1 asset and 1 sector, for 1 to {MOST_DAYS:,} days.")
    if movers and not (0 < movers <= n_assets and n_sectors > 1 and 0 <= break_row < n_days):
        raise InputError("A break needs two sectors, a row in the panel and assets enough to move.")
    if min(market_share, sector_share) < 0 or market_share + sector_share > 0.9 or tail_index <= 2:
        raise InputError("Give shares that add up to between 0 and 0.9, and a tail index above 2.")

    rng = np.random.default_rng(seed)
    shares = np.array([[market_share], [sector_share]]) * rng.uniform(0.6, 1.4, (2, n_assets))
    shares *= 0.95 / np.maximum(shares.sum(axis=0), 0.95)
    on_market, on_sector = np.sqrt(shares)
    typical_volatility = rng.uniform(0.01, 0.025, n_assets)
    volatility = _clustered(rng, n_days, n_assets, clustering) * typical_volatility

    factors = _student(rng, tail_index, (n_days, 1 + n_sectors))
    returns = _student(rng, tail_index, (n_days, n_assets)) * np.sqrt(1 - shares.sum(axis=0))
    # Drawn last, so that a seed gives the same market up to the break with or without one.
    before: Index = np.arange(n_assets) * n_sectors // max(n_assets, n_sectors)
    after, moved = before.copy(), np.sort(rng.choice(n_assets, movers, replace=False))
    after[moved] = (before[moved] + rng.integers(1, max(n_sectors, 2), movers)) % n_sectors
    returns += factors[:, :1] * on_market
    returns[:break_row] += factors[:break_row, 1 + before] * on_sector
    returns[break_row:] += factors[break_row:, 1 + after] * on_sector
    returns *= volatility
    np.maximum(returns, -0.95, out=returns)

    days = tuple(np.busday_offset([LAST_DAY], np.arange(1 - n_days, 1)).tolist())
    assets = tuple(f"A{number:0{max(3, len(str(n_assets - 1)))}}" for number in range(n_assets))
    names = [*SECTOR_NAMES, *(f"Sector {k + 1}" for k in range(len(SECTOR_NAMES), n_sectors))]
    return SimulatedMarket(
        panel=Panel(days, assets, returns),
        sectors={asset: names[sector] for asset, sector in zip(assets, before, strict=True)},
        movers={assets[column]: names[after[column]] for column in moved},
        break_day=days[break_row] if movers else None,
        volatility=volatility,
        market_loadings=on_market,
        sector_loadings=on_sector,
    )


def _student(rng: np.random.Generator, tail_index: float, shape: tuple[int, int]) -> Array:
    """Fat-tailed shocks of unit variance; Gaussian for an infinite tail index."""
    if np.isinf(tail_index):
        return rng.standard_normal(shape)
    shocks: Array = rng.standard_t(tail_index, shape) * np.sqrt(1 - 2 / tail_index)
    return shocks


def _clustered(rng: np.random.Generator, n_days: int, n_assets: int, spread: float) -> Array:
    """Volatility multipliers: a common log-AR(1) path times one, half as wide, for each asset."""
    persistence = 0.98
    paths = rng.standard_normal((n_days, 1 + n_assets))
    paths[1:] *= np.sqrt(1 - persistence**2)
    for row in range(1, n_days):
        paths[row] += persistence * paths[row - 1]
    multipliers: Array = np.exp(spread * (paths[:, :1] + paths[:, 1:] / 2) - 1.25 * spread**2)
    return multipliers
