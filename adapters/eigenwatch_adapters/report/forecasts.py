"""Are the risk forecasts coming true? The model's own record, and each portfolio's."""

from dataclasses import dataclass

import numpy as np

from eigenwatch.arrays import Array
from eigenwatch.portfolio.tails import ANNUAL, chance_of_at_least
from eigenwatch_adapters.report import figures
from eigenwatch_adapters.report.blocks import (
    Answer,
    Bar,
    Bars,
    Block,
    Chart,
    Figures,
    Fold,
    Section,
    Table,
    Text,
    Tone,
)
from eigenwatch_adapters.report.figures import FAIR_BIAS, GREY, ORANGE, PALE_BLUE, RED
from eigenwatch_adapters.report.freshness import alert_list
from eigenwatch_adapters.report.scene import Portfolio, Scene
from eigenwatch_adapters.wording import counted

_FEWEST_DAYS, _MONTH = 20, 21
_MOST_BARS = 10
_EXACT_BELOW = 4  # the engine caps each day's miss, so a larger ratio is only a floor
_SEVERITY: list[Tone] = ["neutral", "good", "watch", "bad"]


@dataclass(frozen=True)
class Verdict:
    headline: str
    tone: Tone
    sentence: str


def answer(scene: Scene) -> Answer:
    """The worst of the verdicts decides."""
    model, books = _judge_model(scene), [_judge_portfolio(book) for book in scene.portfolios]
    worst = max([model, *books], key=_severity)
    lines = [model.sentence]
    if books:
        at = books.index(max(books, key=_severity))
        if len(books) > 1 and all(verdict.tone == "good" for verdict in books):
            lines.append("Value at risk has held for every portfolio.")
        else:
            lines.append(f"{scene.portfolios[at].name}: {books[at].sentence}")
    if still_open := sum(not alert.closed for alert in scene.alerts_of("risk")):
        lines.append(f"{counted(still_open, 'risk alert')} open.")
    return Answer("Are the risk forecasts coming true?", worst.headline, worst.tone, lines, "risk")


def section(scene: Scene) -> Section:
    blocks: list[Block] = [_bias_chart(scene)]
    alerts = scene.alerts_of("risk")
    if still_open := [[str(alert.day), alert.message] for alert in alerts if not alert.closed]:
        table = Table(["Opened", "Message"], still_open)
        blocks.append(Fold("Open risk alerts", [table], tone="watch", is_open=True))
    worst_first = sorted(scene.portfolios, key=lambda book: -_severity(_judge_portfolio(book)))
    blocks += [_portfolio(book, is_open=book is worst_first[0]) for book in worst_first]
    if ended := [alert for alert in alerts if alert.closed]:
        blocks.append(alert_list("Past risk alerts", ended))
    if not scene.portfolios:
        blocks.append(Text("To follow your own books here, add [portfolios.NAME] to the config."))
    return Section("risk", "Risk forecasts", blocks)


def _severity(verdict: Verdict) -> int:
    return _SEVERITY.index(verdict.tone)


def _judge_model(scene: Scene) -> Verdict:
    bias = scene.snapshot.recent_bias
    if len(scene.health.days) <= _FEWEST_DAYS or not np.isfinite(bias):
        return Verdict("Too early to say", "neutral", f"It takes {_FEWEST_DAYS} days of forecasts.")
    times = f"{bias:.2f}" if bias < _EXACT_BELOW else f"over {_EXACT_BELOW}"
    sentence = f"The test portfolio's risk is {times} times its forecast."
    if bias > FAIR_BIAS[1]:
        return Verdict("No, risk is understated", "bad", sentence)
    if bias < FAIR_BIAS[0]:
        return Verdict("They are too cautious", "watch", sentence)
    return Verdict("Yes", "good", sentence)


def _judge_portfolio(book: Portfolio) -> Verdict:
    if book.risk is None:
        tone: Tone = "bad" if book.history.days or book.config.positions else "neutral"
        return Verdict("A portfolio has no forecast", tone, book.trouble)
    breaches = _known(_series(book, "breach"))
    count, days, confidence = int(breaches.sum()), len(breaches), book.config.confidence
    if days < _FEWEST_DAYS:
        return Verdict("Too early to say", "neutral", f"{counted(days, 'day')} of outcomes so far.")
    sentence = (
        f"{count} VaR {'breach' if count == 1 else 'breaches'} in {days} days, "
        f"{days * (1 - confidence):.1f} expected."
    )
    chance = chance_of_at_least(count, days, confidence)
    if chance < 0.01:
        return Verdict("No, too many breaches", "bad", sentence)
    if chance < 0.05:
        return Verdict("Breaches are running high", "watch", sentence)
    return Verdict("Yes", "good", sentence)


def _series(book: Portfolio, name: str) -> Array:
    return book.history.values.get(name, np.full(len(book.history.days), np.nan))


def _known(values: Array) -> Array:
    return values[np.isfinite(values)]


def _bias_chart(scene: Scene) -> Chart:
    bias = scene.health.values["recent_bias"]
    return Chart(
        "Realised over forecast volatility",
        "The test portfolio is the model's own minimum-variance book, where errors show most: "
        "inside the band is right, and above it risk is understated.",
        figures.bias_figure([figures.line(scene.snapshot.model, scene.health.days, bias)], [bias]),
        "wide",
    )


def _portfolio(book: Portfolio, is_open: bool) -> Fold:
    verdict = _judge_portfolio(book)
    blocks: list[Block] = []
    if book.risk:
        blocks.append(_headline_figures(book))
    if _known(_series(book, "realised")).size:
        blocks += [_volatility_chart(book), _breach_chart(book)]
    if (risk := book.risk) and risk.volatility:
        for kind, parts in (("sector", risk.by_sector), ("asset", risk.by_asset)):
            blocks += [_contributions(kind, parts, risk.volatility)] if parts else []
    return Fold(book.name, blocks, verdict.sentence, verdict.tone, is_open)


def _headline_figures(book: Portfolio) -> Figures:
    risk, style = book.risk, ",.0f" if book.config.amounts else ".2%"
    assert risk is not None
    values = {
        "Volatility, a year": f"{risk.annual_volatility:{style}}",
        f"{100 * risk.confidence:g}% VaR, a day": f"{risk.value_at_risk:{style}}",
        "Expected shortfall, a day": f"{risk.expected_shortfall:{style}}",
    }
    if risk.tracking_error is not None:
        values["Tracking error, a year"] = f"{risk.tracking_error * ANNUAL:{style}}"
    scores = _known(_series(book, "realised") / _positive(_series(book, "prior_volatility")))
    if len(scores) >= _FEWEST_DAYS:
        values["Realised / forecast"] = f"{np.sqrt(np.mean(scores**2)):.2f}"
        breaches, days = (_known(_series(book, name))[-1] for name in ("breaches", "days"))
        values[f"Breaches, all {days:,.0f} days"] = f"{breaches / days:.1%}"
    return Figures(values | {"Model": risk.model})


def _positive(values: Array) -> Array:
    return np.where(values > 0, values, np.nan)


def _value_axis(book: Portfolio, what: str) -> figures.Spec:
    if book.config.amounts:
        return figures.axis(f"{what}, in money", hoverformat=",.0f", rangemode="tozero")
    return figures.axis(what, tickformat=".1~%", hoverformat=".2%", rangemode="tozero")


def _volatility_chart(book: Portfolio) -> Chart:
    days = book.history.days
    realised = ANNUAL * figures.trailing_rms(_series(book, "realised"), _MONTH)
    traces = [
        figures.line("Realised", days, realised, ORANGE),
        figures.line("Forecast", days, ANNUAL * _series(book, "volatility")),
    ]
    if limit := book.config.max_volatility:
        traces.append(figures.line("Limit", [days[0], days[-1]], np.full(2, limit), GREY, "dot"))
    return Chart(
        "Forecast against realised volatility",
        f"Realised looks back {_MONTH} days, so it should trail the forecast closely.",
        figures.through_time(traces, _value_axis(book, "annual volatility")),
    )


def _breach_chart(book: Portfolio) -> Chart:
    days, realised = book.history.days, _series(book, "realised")
    breached = np.flatnonzero(_series(book, "breach") > 0)
    traces = [
        figures.dots("Day's result", days, realised, PALE_BLUE, 3.5),
        figures.line("VaR", days, -_series(book, "prior_value_at_risk")),
        figures.dots("Breach", [days[at] for at in breached], realised[breached], RED, 7)
        | {"hoverinfo": "skip"},
    ]
    return Chart(
        "Value at risk and its breaches",
        f"About {100 * (1 - book.config.confidence):.3g}% of days should fall below the line, "
        "which was drawn the evening before.",
        figures.through_time(traces, _value_axis(book, "profit or loss")),
    )


def _contributions(kind: str, parts: dict[str, float], volatility: float) -> Bars:
    shares = [(name, part / volatility) for name, part in parts.items()]
    shown = shares if len(shares) <= _MOST_BARS + 1 else shares[:_MOST_BARS]
    reading = "Shares of the forecast volatility, where a negative one is a hedge"
    if rest := shares[len(shown) :]:
        reading += f"; the other {len(rest):,} add {sum(share for _, share in rest):z.0%}"
    bars = [Bar(name, share, f"{share:z.1%}") for name, share in shown]
    return Bars(f"Risk by {kind}", f"{reading}.", [bars])
