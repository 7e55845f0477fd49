"""Walk-forward comparison of models and strategies, with no database."""

from eigenwatch_adapters.backtest.result import Backtest, Run, Summary
from eigenwatch_adapters.backtest.review import Review, review_protocol
from eigenwatch_adapters.backtest.sweep import backtest, model_grid

__all__ = ["Backtest", "Review", "Run", "Summary", "backtest", "model_grid", "review_protocol"]
