"""Posts years of days to one running service, reads beside them, and follows its memory.

Assets list and delist all the while. Linux only.

    python -m studies.soak [--years 20] [--assets 100]
"""

import argparse
import random
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path

from eigenwatch_adapters.sources.simulated import simulate_market
from studies.feeds import parts_of
from studies.processes import Server

_YEAR = 252
_CONFIG = """
schedule.grace_seconds = 3600
rebalances.monthly = {}
portfolios.book = { follows = "monthly", max_volatility = 0.05 }
"""


def _name(asset: str, row: int) -> str:
    """Each column but the first takes a new name every four years, in turn."""
    column = int(asset[1:])
    return f"{asset}.{column and (row + 47 * column) // (4 * _YEAR)}"


def follow(years: int, assets: int, folder: Path) -> Iterator[dict[str, float]]:
    """The process's figures at the end of each year."""
    market = simulate_market(assets, years * _YEAR).panel
    row_of = {day: row for row, day in enumerate(market.days)}
    with Server(folder, folder / "soak.db", _CONFIG) as server:

        def call(path: str, body: object = None) -> bytes:
            status, answer = server.call(path, body)
            assert status in (200, 202), answer
            return answer

        done = -1
        for part in parts_of(market, random.Random(0)):
            row = row_of[part.day]
            returns = {_name(asset, row): value for asset, value in part.returns.items()}
            call("/v1/returns", {"day": part.day.isoformat(), "returns": returns})
            if row <= done:
                continue
            done = row
            if row > 60:
                call("/v1/risk", {"positions": {"A000.0": 1}})
            if row > 60 and row % 21 == 0:
                for path in "snapshots/latest", f"snapshots/{market.days[row - 20]}", "status":
                    call(f"/v1/{path}")
            if row % _YEAR == _YEAR - 1:
                figures = re.findall(
                    r"^process_(\w+) (.+)", call("/metrics").decode(), re.MULTILINE
                )
                yield {name: float(value) for name, value in figures}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--years", type=int, default=20)
    parser.add_argument("--assets", type=int, default=100)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for year, now in enumerate(follow(given.years, given.assets, Path(folder)), 1):
            memory, files = now["resident_memory_bytes"] / 1e6, now["open_fds"]
            print(f"year {year:2}: {memory:.0f} MB resident, {files:.0f} open files", flush=True)


if __name__ == "__main__":
    main()
