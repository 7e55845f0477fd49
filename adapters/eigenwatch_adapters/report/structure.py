"""What moves with what: the correlation as a heat map, and its top modes."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import groupby

import numpy as np
from scipy.cluster.hierarchy import leaves_list, linkage
from scipy.spatial.distance import squareform

from eigenwatch.arrays import Array, Index
from eigenwatch.portfolio.positions import UNCLASSIFIED
from eigenwatch.portfolio.tails import ANNUAL
from eigenwatch.snapshot import Snapshot
from eigenwatch_adapters.report import figures, spectrum
from eigenwatch_adapters.report.blocks import (
    Bar,
    Bars,
    Block,
    Chart,
    Figures,
    Section,
    Text,
    spoken,
)
from eigenwatch_adapters.report.scene import Scene

MOST_CELLS = 600  # along a side of the heat map, which has about as many pixels
_MOST_LABELS, _LONGEST_LABEL = 22, 22
_MODES, _MOST_SECTORS, _ASSETS_AN_END = 3, 12, 3


def section(scene: Scene) -> Section:
    snapshot, sectors = scene.snapshot, scene.config.sectors
    blocks: list[Block] = [_summary(snapshot)]
    if len(snapshot.assets) < 2:
        blocks.append(Text("Correlations need two assets or more."))
        return Section("structure", "Structure", blocks)
    blocks += [
        _heat_map(snapshot, sectors),
        spectrum.against_noise(scene),
        spectrum.raw_against_cleaned(scene),
    ]
    blocks += [_mode(snapshot, rank, sectors) for rank in range(min(_MODES, len(snapshot.assets)))]
    return Section("structure", "Structure", blocks)


def _summary(snapshot: Snapshot) -> Figures:
    count, cleaning = len(snapshot.assets), snapshot.cleaning
    values = {"Mean volatility, a year": f"{ANNUAL * snapshot.volatility.mean():.1%}"}
    if count > 1:
        mean = (snapshot.correlation.sum() - count) / (count * (count - 1))
        values["Mean correlation"] = f"{mean:z.0%}"
    values["Clear factors"] = f"{cleaning.factors:,}"
    values["Assets per day of memory"] = f"{cleaning.effective_q:.2f}"
    return Figures(values | {"Last cleaned": spoken(cleaning.day)})


def cluster_order(snapshot: Snapshot) -> Index:
    """Average linkage without the top mode, which would sort assets by their beta alone."""
    values, vectors = snapshot.modes
    market = (vectors[:, 0] * np.sqrt(values[0])).astype(np.float32)
    rest = snapshot.correlation.astype(np.float32)
    rest -= np.outer(market, market)
    deviations = np.sqrt(np.maximum(rest.diagonal(), 1e-6))
    rest /= np.outer(deviations, deviations)
    distances = np.maximum(1 - squareform(rest, checks=False), 0)
    return leaves_list(linkage(distances, "average")).astype(np.intp)


def _heat_map(snapshot: Snapshot, sectors: Mapping[str, str]) -> Chart:
    order = cluster_order(snapshot)
    assets = [snapshot.assets[at] for at in order]
    step = -(-len(order) // MOST_CELLS)
    starts = np.arange(0, len(order), step)
    sizes = np.diff(starts, append=len(order))
    rows = np.add.reduceat(snapshot.correlation[order], starts)
    cells = 100 * np.add.reduceat(rows[:, order], starts, axis=1) / np.outer(sizes, sizes)
    names = [
        figures.as_text(assets[at] if size == 1 else f"{assets[at]} and {size - 1} more")
        for at, size in zip(starts, sizes, strict=True)
    ]
    trace = {
        "type": "heatmap",
        "x": names,
        "y": names,
        "z": figures.packed(cells.round(), "i1"),
        "hovertemplate": "%{y}<br>%{x}<br>%{z}%<extra></extra>",
        "colorbar": {"orientation": "h", "thickness": 8, "outlinewidth": 0, "ticksuffix": "%"}
        | {
            "y": 0,
            "yanchor": "top",
            "title": {"text": "correlation", "side": "bottom", "font": {"size": 12}},
        },
        **_colours(cells),
    }
    labels = _labels(assets, sectors)
    x = figures.axis(type="category", visible=False)
    y = figures.axis(type="category", autorange="reversed", showgrid=False, ticks="")
    y["tickvals"] = [names[at // step] for at in labels]
    y["ticktext"] = [figures.as_text(_shortened(label)) for label in labels.values()]
    y["tickfont"] = {"size": 11}
    averaged = f"; a cell averages {step} assets a side" if step > 1 else ""
    return Chart(
        "Forecast correlation, ordered by cluster",
        f"Dark squares on the diagonal are groups of assets that move together{averaged}.",
        figures.figure([trace], x, y, margin={"l": 8, "r": 0, "t": 8, "b": 72}),
        "square",
    )


def _colours(cells: Array) -> figures.Spec:
    """The scale spans the bulk of the pairs, so that groups still show when all are high."""
    low, high = np.quantile(cells[~np.eye(len(cells), dtype=bool)], [0.01, 0.995]).tolist()
    high = max(high, low + 10, 10)
    white = max(-low, 0) / (high - low)
    scale = [[white, "#ffffff"], [(1 + white) / 2, "#7fa9d1"], [1, "#0f3a66"]]
    # A slightly negative pair must not look as strong as the most positive one.
    tint = (255 - min(-low / high, 1) * np.array([54, 135, 227])).round().astype(int)
    negative = [[0, "rgb({},{},{})".format(*tint)]] if low < 0 else []
    return {"zmin": low, "zmax": high, "colorscale": negative + scale}


def _labels(assets: Sequence[str], sectors: Mapping[str, str]) -> dict[int, str]:
    """By position: the stretches that one sector dominates, or else some of the assets."""
    bands = np.array_split(np.arange(len(assets)), min(len(assets), _MOST_LABELS))

    def majority(band: Index) -> str | None:
        sector, count = Counter(sectors.get(assets[at]) for at in band).most_common(1)[0]
        return sector if 2 * count > len(band) else None

    labels = {}
    if len(assets) > _MOST_LABELS:
        for sector, run in groupby(bands, majority):
            if sector:
                labels[int(np.concatenate(list(run)).mean())] = sector
    return labels or {int(band.mean()): assets[int(band.mean())] for band in bands}


def _shortened(label: str) -> str:
    return label if len(label) <= _LONGEST_LABEL else f"{label[: _LONGEST_LABEL - 1]}…"


def _mode(snapshot: Snapshot, rank: int, sectors: Mapping[str, str]) -> Bars:
    values, vectors = snapshot.modes
    loadings = vectors[:, rank] * np.sqrt(max(values[rank], 0))
    order = np.argsort(-loadings).tolist()
    if len(order) > 2 * _ASSETS_AN_END:
        order = order[:_ASSETS_AN_END] + order[-_ASSETS_AN_END:]
    ends = [(snapshot.assets[at], loadings[at]) for at in order]
    by_asset = [Bar(name, x, f"{x:z.0%}", sectors.get(name, "")) for name, x in ends]
    by_sector = _sector_means(snapshot.assets, loadings, sectors) if sectors else []
    whose = "Sector means, then the assets at each end" if sectors else "The assets at each end"
    return Bars(
        f"Mode {rank + 1}: {values[rank] / len(loadings):.1%} of variance",
        f"{whose}, by their correlation with the mode.",
        [group for group in (by_sector, by_asset) if group],
        "third",
    )


def _sector_means(assets: Sequence[str], loadings: Array, sectors: Mapping[str, str]) -> list[Bar]:
    members = defaultdict(list)
    for asset, loading in zip(assets, loadings.tolist(), strict=True):
        members[sectors.get(asset, UNCLASSIFIED)].append(loading)
    means = {sector: sum(own) / len(own) for sector, own in members.items()}
    strongest = sorted(means, key=lambda sector: -abs(means[sector]))[:_MOST_SECTORS]
    ranked = sorted(strongest, key=lambda sector: -means[sector])
    return [Bar(sector, means[sector], f"{means[sector]:z.0%}") for sector in ranked]
