"""A backtest's models, side by side."""

import math

import numpy as np

from eigenwatch.arrays import Array
from eigenwatch.portfolio.tails import ANNUAL
from eigenwatch_adapters.backtest.result import Backtest, Run, Summary
from eigenwatch_adapters.report import figures
from eigenwatch_adapters.report.blocks import (
    Answer,
    Block,
    Chart,
    Fold,
    Page,
    Section,
    Table,
    Text,
    Tone,
    spoken,
)
from eigenwatch_adapters.report.figures import FAIR_BIAS, SERIES
from eigenwatch_adapters.wording import counted

_COLUMNS = ">Volatility", ">Realised / forecast", ">Likelihood", ">Turnover", ">Drawdown", ">Return"
_HALF_YEAR = 126
_MOST_POINTS = 1200  # of a line, which has no more pixels


def backtest_page(backtest: Backtest) -> Page:
    period = f"{spoken(backtest.days[0])} to {spoken(backtest.days[-1])}"
    subtitle = f"{counted(len(backtest.assets), 'asset')}, {period}"
    return Page("Backtest", subtitle, _answers(backtest), [section(backtest)])


def _name(backtest: Backtest, run: Run | Summary) -> str:
    several = any(other.strategy != run.strategy for other in backtest.runs)
    return f"{run.model}, {run.strategy}" if several else run.model


def _answers(backtest: Backtest) -> list[Answer]:
    runs = backtest.summaries()
    calmest = min(runs, key=lambda run: run.annual_volatility)
    truest = min(runs, key=lambda run: abs(math.log(run.bias or math.inf)))
    likeliest = max(runs, key=lambda run: run.log_likelihood)
    risk = (
        f"{calmest.annual_volatility:.2%} ± {calmest.annual_volatility_error:.2%} a year; "
        f"the highest was {max(run.annual_volatility for run in runs):.2%}."
    )
    bias = f"Realised risk was {truest.bias:.2f} ± {truest.bias_error:.2f} times the forecast."
    fit = f"A log-likelihood of {likeliest.log_likelihood:#.5g} per asset and day."
    tone: Tone = "good" if FAIR_BIAS[0] <= truest.bias <= FAIR_BIAS[1] else "bad"
    return [
        Answer("Which ran the least risk?", _name(backtest, calmest), "neutral", [risk], "models"),
        Answer("Whose forecast came closest?", _name(backtest, truest), tone, [bias], "models"),
        Answer("Which fitted the returns best?", likeliest.model, "neutral", [fit], "models"),
    ]


def section(backtest: Backtest) -> Section:
    summaries = backtest.summaries()
    blocks: list[Block] = [
        Text(
            f"Walked forward over {counted(len(backtest.days), 'trading day')}, each time on the "
            f"past alone, at a cost of {backtest.cost_bps:g} basis points on the value traded."
        ),
        Table(
            ["Model", "Strategy", *_COLUMNS],
            [_row(run) for run in summaries],
            "Volatility, turnover and return are annual, and ± is a standard error. Realised / "
            "forecast should be 1. Likelihood is per asset and day; more is better.",
        ),
    ]
    blocks += [
        Text(f"{_name(backtest, run)} skipped {counted(run.skipped, 'rebalance')}. {run.notes[0]}")
        for run in backtest.runs
        if run.skipped and run.notes
    ]
    strategies = list(dict.fromkeys(run.strategy for run in backtest.runs))
    for strategy in strategies:
        charts = _charts(backtest, [run for run in backtest.runs if run.strategy == strategy])
        fold = Fold(strategy, charts, is_open=strategy == strategies[0])
        blocks += [fold] if len(strategies) > 1 else charts
    return Section("models", "Models side by side", blocks)


def _row(run: Summary) -> list[str]:
    return [
        run.model,
        run.strategy,
        f"{run.annual_volatility:.2%} ± {run.annual_volatility_error:.2%}",
        f"{run.bias:.2f} ± {run.bias_error:.2f}",
        f"{run.log_likelihood:#.5g}",
        f"{run.annual_turnover:.1f}×",
        f"{run.max_drawdown:.1%}",
        f"{run.annual_return:.1%}",
    ]


def _charts(backtest: Backtest, every: list[Run]) -> list[Block]:
    calm = sorted(every[1:], key=lambda run: float(run.returns.std()))[: len(SERIES) - 1]
    runs = [every[0], *(run for run in every if run in calm)]

    def lines(series: list[Array], first: int = 0) -> list[figures.Spec]:
        rows = np.unique(np.linspace(first, len(backtest.days) - 1, _MOST_POINTS).round())
        kept = rows.astype(int).tolist()
        days = [backtest.days[row] for row in kept]
        traces = [
            figures.line(run.model, days, values[kept], SERIES[at], legendrank=at + 1)
            for at, (run, values) in enumerate(zip(runs, series, strict=True))
        ]
        return traces[::-1]  # the first model is drawn on top

    days = min(_HALF_YEAR, len(backtest.days) // 4)
    risks = [ANNUAL * figures.trailing_rms(run.returns, days) for run in runs]
    surprises = [run.gross_returns / np.where(run.forecasts, run.forecasts, np.nan) for run in runs]
    biases = [figures.trailing_rms(values, days) for values in surprises]
    risk_axis = figures.axis("annual volatility", tickformat=".1~%", hoverformat=".2%")
    wealth_axis = figures.axis("value of 1 invested", hoverformat=".3f")
    which = Text(f"The charts show the first model and the {len(calm)} least risky others.")
    return [
        *([which] if len(runs) < len(every) else []),
        Chart(
            "Realised volatility",
            f"Over the last {days} days; for minimum variance, the better matrix runs lower.",
            figures.through_time(lines(risks, days - 1), risk_axis),
        ),
        Chart(
            "Realised over forecast volatility",
            f"Over the last {days} days; inside the band is right, above it risk is understated.",
            figures.bias_figure(lines(biases, days - 1), biases),
        ),
        Chart(
            "Growth after costs",
            "Returns are mostly luck over any one history, so judge a model by its risk.",
            figures.through_time(lines([run.wealth for run in runs]), wealth_axis),
            "wide",
        ),
    ]
