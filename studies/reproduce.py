"""Regenerates the tables of the review and the figures of the overlap paper.

Tables go to standard output as Markdown, and figures to one HTML page that works offline.
"""

import argparse
import sys
from pathlib import Path

from eigenwatch import InputError
from eigenwatch_adapters import read_returns
from studies import overlap_figures as figures
from studies.review_tables import tables


def write_figures(output: Path, panel: Path | None, samples: int) -> None:
    market = [figures.market_self_overlap(read_returns(panel).returns, samples)] if panel else []
    drawn = [
        figures.additive_noise(samples),
        figures.self_overlap(samples),
        *market,
        figures.two_sample_oracle(samples),
        figures.cross_validation(),
    ]
    parts = [
        figure.to_html(full_html=False, include_plotlyjs=figure is drawn[0]) for figure in drawn
    ]
    head = '<!doctype html><meta charset="utf-8"><title>Eigenvector overlaps</title>'
    output.write_text("\n".join([head, *parts]), encoding="utf-8")
    print(f"Wrote {output}" + ("" if panel else "; name a panel for Figure 3"), file=sys.stderr)


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/reproduce", description=__doc__)
    parser.add_argument("panel", nargs="?", type=Path, help="daily returns, for Figure 3")
    parser.add_argument("-o", "--output", type=Path, default=Path("overlaps.html"))
    parser.add_argument("--samples", type=int, default=100, help="simulations for each figure")
    parser.add_argument("--only", choices=("tables", "figures"))
    options = parser.parse_args()
    if options.samples < 2:
        parser.error("--samples must be at least 2")
    try:
        if options.only != "tables":
            write_figures(options.output, options.panel, options.samples)
    except (InputError, OSError) as error:
        parser.error(str(error))
    if options.only != "figures":
        for table in tables(options.samples):
            print(table, flush=True)


if __name__ == "__main__":
    main()
