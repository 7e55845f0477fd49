"""Prints each area's comparisons as a Markdown table."""

import argparse
from importlib import import_module
from pathlib import Path

from benchmarks.harness import Comparison

AREAS = sorted(
    path.stem
    for path in Path(__file__).parent.glob("*.py")
    if "def cases(" in path.read_text()
    if path.stem != "__main__"
)


def duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 1 else f"{1000 * seconds:.3g} ms"


def row(case: Comparison) -> str:
    ratio = case.ours / case.theirs
    target = ""
    if case.at_most is not None:
        target = f"≤ {case.at_most:.3g}" + (" (missed)" if ratio > case.at_most else "")
    cells = case.job, duration(case.ours), case.reference, duration(case.theirs), f"{ratio:.3g}"
    return f"| {' | '.join(cells)} | {target} |"


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("areas", nargs="*", default=AREAS, help=", ".join(AREAS))
    areas = parser.parse_args().areas
    if unknown := set(areas) - set(AREAS):
        parser.error(f"no area {unknown.pop()!r}; choose from {', '.join(AREAS)}")
    for area in areas:
        print(f"\n### {area}\n\n| Job | Time | Beside | Time | Ratio | Target |\n{'|---' * 6}|")
        for case in import_module(f"benchmarks.{area}").cases():
            print(row(case), flush=True)


if __name__ == "__main__":
    main()
