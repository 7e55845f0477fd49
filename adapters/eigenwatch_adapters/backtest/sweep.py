"""Compares models: builds a grid of them, and shares out the work."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from eigenwatch.errors import InputError
from eigenwatch.estimation.settings import ModelConfig
from eigenwatch.portfolio.settings import RebalanceConfig
from eigenwatch_adapters.backtest.result import Backtest, Run
from eigenwatch_adapters.backtest.walk import Terms
from eigenwatch_adapters.backtest.workers import Group, on_cluster, on_processes
from eigenwatch_adapters.sources.panel import Panel

MAX_MODELS = 1000

STANDARD_MODELS = {
    "default": ModelConfig(),
    "ledoit-wolf": ModelConfig.plain(window=1000, cleaner="linear"),
    "sample": ModelConfig.plain(window=1000, cleaner="none"),
}


def backtest(
    panel: Panel,
    models: Mapping[str, ModelConfig] | None = None,
    strategies: Mapping[str, RebalanceConfig] | None = None,
    *,
    sectors: Mapping[str, str] | None = None,
    warm_up: int | None = None,
    cost_bps: float = 5.0,
    delisting_return: float = 0.0,
    workers: int | None = 1,
    scheduler: str | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> Backtest:
    """Walks every strategy forward on every model.

    The warm-up is 250 trading days, or half of a shorter panel. `workers=None` is a process for
    each core; `scheduler` is a Dask address. `progress` gets the models done and their number.
    """
    models = models or STANDARD_MODELS
    if not 0 <= cost_bps <= 1000:
        raise InputError(f"The cost is {cost_bps:g} basis points. Give 0 to 1000.")
    if not -1 <= delisting_return <= 1:
        raise InputError(f"The delisting return is {delisting_return:g}. Give a fraction, as -0.3.")
    if workers is not None and workers < 1:
        raise InputError("Give at least one worker.")
    terms = Terms(
        strategies or {"min-variance": RebalanceConfig()},
        sectors or {},
        min(250, len(panel.days) // 2) if warm_up is None else warm_up,
        cost_bps,
        delisting_return,
    )
    panel = Panel(panel.days, panel.assets, panel.returns, panel.spanning)  # all that is sent
    groups = _sharing_moments(models)
    if scheduler:
        parts = on_cluster(panel, groups, terms, scheduler)
    else:
        parts = on_processes(panel, groups, terms, workers)
    runs: dict[tuple[str, str], Run] = {}
    for part in parts:
        runs |= {(run.model, run.strategy): run for run in part.runs}
        if progress:
            progress(len(runs) // len(terms.strategies), len(models))
    return replace(part, runs=tuple(runs[m, name] for m in models for name in terms.strategies))


def model_grid(
    base: ModelConfig | None = None,
    *,
    half_lives: Sequence[float] = (),
    windows: Sequence[int] = (),
    cleaners: Sequence[str] = (),
) -> dict[str, ModelConfig]:
    """`base` with each memory and each cleaner, under names such as "h120-rie" and "w500-clip"."""
    settings = (base or ModelConfig()).model_dump()
    memories: dict[str, dict[str, object]] = {
        **{f"h{days:g}": {"half_lives": (days,), "window": None} for days in half_lives},
        **{f"w{days}": {"half_lives": (), "window": days} for days in windows},
    } or {"": {}}
    cleaners = cleaners or [settings["cleaner"]]
    if (count := len(memories) * len(cleaners)) > MAX_MODELS:
        raise InputError(f"The sweep has {count} models, and the limit is {MAX_MODELS}.")
    return {
        f"{name}-{cleaner}".removeprefix("-"): ModelConfig.model_validate(
            settings | memory | {"cleaner": cleaner}
        )
        for name, memory in memories.items()
        for cleaner in cleaners
    }


def _sharing_moments(models: Mapping[str, ModelConfig]) -> list[Group]:
    """Models with the same moments go to one engine. The largest groups start first."""
    groups: dict[object, dict[str, ModelConfig]] = defaultdict(dict)
    for name, model in models.items():
        groups[model.sample_key() or name][name] = model
    return sorted(groups.values(), key=len, reverse=True)
