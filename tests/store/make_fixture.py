"""Writes the format-1 fixture: `python -m tests.store.make_fixture`.

Once a format has been released, its fixture is never written again.
"""

import gzip
import json
import tempfile
from datetime import datetime
from pathlib import Path

from eigenwatch_adapters.runner import Runner
from eigenwatch_adapters.store.schema import FORMAT
from tests.store.support import DAYS, Clock, changed, days, settings

DATABASE = Path(__file__).with_name("format_1.db.gz")
SUMMARY = Path(__file__).with_name("format_1.json")
SETTINGS = settings()
BEFORE_CORRECTION = datetime.fromisoformat("2030-01-01T00:00Z")


def summary(database):
    """Samples of all that must last, as JSON."""
    views = {"current": database, "before the correction": database.at(BEFORE_CORRECTION)}
    return {name: _sample(view) for name, view in views.items()}


def _sample(view):
    journal, rebalance = view.returns(), view.rebalances()[-1]
    snapshots = [view.snapshot(model=model) for model in view.models()]
    measures = view.measures("portfolio:book")
    return {
        "journal": [str(journal.days[62]), list(journal.assets), journal.returns[62].tolist()],
        "scale": {snapshot.model: snapshot.scale.tolist() for snapshot in snapshots},
        "correlation": [snapshot.cleaning.correlation[1].tolist() for snapshot in snapshots],
        "alerts": [[alert.id, str(alert.day), alert.message] for alert in view.alerts()],
        "measures": {name: values[-1] for name, values in measures.values.items()},
        "rebalance": [str(rebalance.day), rebalance.weights.tolist(), rebalance.inputs_changed],
    }


if __name__ == "__main__":
    assert FORMAT == 1, "only a release that writes format 1 can make its fixture"
    with tempfile.TemporaryDirectory() as folder:
        path, clock = Path(folder, "fixture.db"), Clock(DAYS[60])
        with Runner(path, SETTINGS, clock=clock) as runner:
            runner.ingest(days(0, 70), {"version": 1})
            clock.now = BEFORE_CORRECTION
            runner.ingest(changed(days(0, 70), 62, 0, 0.03))
            SUMMARY.write_text(json.dumps(summary(runner.database), indent=1) + "\n")
        DATABASE.write_bytes(gzip.compress(path.read_bytes(), mtime=0))
