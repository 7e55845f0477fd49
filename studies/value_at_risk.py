"""How often the default model's one-day value at risk is breached on a real panel.

    python -m studies.value_at_risk FILE...

Each book is reset daily, and monitored by the engine just as a configured portfolio is.
"""

import sys

import numpy as np

from eigenwatch import Config, Engine
from eigenwatch.events import Measured
from eigenwatch.portfolio.tails import coverage_p_value, tail_multiples
from eigenwatch_adapters import read_returns

WARM_UP = 250
BOOKS = {
    "equal weight": {"objective": "equal-weight"},
    "minimum variance": {},
    "long-only minimum variance": {"long_only": True},
}


def surprises(path: str) -> dict[str, np.ndarray]:
    """Each book's returns over its forecast volatility."""
    panel = read_returns(path)
    engine = Engine(
        Config(
            stability={"enabled": False},
            rebalances={name: book | {"every": 1} for name, book in BOOKS.items()},
            portfolios={name: {"follows": name} for name in BOOKS},
        )
    )
    found: dict[str, list[float]] = {name: [] for name in BOOKS}
    for row, day in enumerate(panel.days):
        for event in engine.ingest(day, panel.returns[row], panel.assets):
            if row >= WARM_UP and isinstance(event, Measured) and "realised" in event.values:
                ratio = event.values["realised"] / event.values["prior_volatility"]
                found[event.subject.removeprefix("portfolio:")].append(ratio)
    return {name: np.array(values) for name, values in found.items()}


def main() -> None:
    for path in sys.argv[1:]:
        print(f"\n{path}\n")
        print("| Book | Days | Bias | 99% | Kupiec p | Shortfall | 95% | 97.5% | 99.9% |")
        print("|---" * 9 + "|")
        for name, values in surprises(path).items():
            value_at_risk, shortfall = tail_multiples(0.99)
            losses = -values[values < -value_at_risk]
            others = [np.mean(values < -tail_multiples(level)[0]) for level in (0.95, 0.975, 0.999)]
            print(
                f"| {name} | {len(values)} | {values.std():.2f} | {len(losses) / len(values):.2%} "
                f"| {coverage_p_value(len(losses), len(values), 0.99):.2f} "
                f"| {losses.mean() / shortfall:.2f} | {' | '.join(f'{r:.2%}' for r in others)} |"
            )


if __name__ == "__main__":
    main()
