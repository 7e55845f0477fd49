"""A query that is polled. Its rows are read like a file's, wide or long."""

import hashlib
from datetime import date, timedelta
from functools import partial

import polars as pl
import sqlalchemy as sa

from eigenwatch.errors import InputError
from eigenwatch_adapters.errors import UnavailableError
from eigenwatch_adapters.service.intake import BadDataError, Intake
from eigenwatch_adapters.service.messages import read_unnamed
from eigenwatch_adapters.service.secrets import expand, printable
from eigenwatch_adapters.service.settings import SqlSettings
from eigenwatch_adapters.sources import limits
from eigenwatch_adapters.sources.tables import FrameTable

_NAME = "the query's result"
_MEMO = "sql"  # a digest of the last result that was taken
_EARLIEST = date(1800, 1, 1)
_BATCH_CELLS = 200_000


class SqlSource:
    def __init__(self, settings: SqlSettings, intake: Intake) -> None:
        self._intake, self._lookback = intake, timedelta(settings.lookback_days)
        self._engine = _engine(expand(settings.url, "sources.sql.url"))
        self._query = sa.text(settings.query)
        parameters = set(self._query.compile().params)
        if unknown := parameters - {"since"}:
            raise InputError(
                f"sources.sql.query has the parameter :{unknown.pop()}, but only :since is known. "
                "Write a plain colon as \\:."
            )
        if parameters:
            self._query = self._query.bindparams(sa.bindparam("since", type_=sa.Date))

    def poll(self) -> None:
        frame = self._fetch()
        digest = hashlib.sha256(frame.sort(pl.all()).write_csv().encode()).hexdigest()
        if frame.is_empty() or digest == self._intake.database.memo(_MEMO):
            return
        try:
            self._intake.receive("sql", partial(read_unnamed, FrameTable(_NAME, frame)))
        except BadDataError as error:
            self._intake.reject("sql", error)
            raise
        self._intake.remember(_MEMO, digest)

    def _fetch(self) -> pl.DataFrame:
        last = self._intake.database.last_day()
        since = last - self._lookback if last else _EARLIEST
        try:
            with self._engine.connect() as connection:  # which rolls back at the end
                connection.execution_options(stream_results=True)
                result = connection.execute(self._query, {"since": since})
                names, parts, rows = list(result.keys()), [], 0
                for batch in result.partitions(_BATCH_CELLS // len(names) + 1):
                    limits.check_shape(_NAME, rows := rows + len(batch), len(names))
                    # As text, a column may mix types, and decimals may differ in scale.
                    cells = [[None if cell is None else str(cell) for cell in row] for row in batch]
                    parts.append(pl.DataFrame(cells, [(n, pl.String) for n in names], orient="row"))
        except (sa.exc.SQLAlchemyError, pl.exceptions.PolarsError) as error:
            reason = str(getattr(error, "orig", error)).partition("\n")[0].rstrip(".")
            raise UnavailableError(f"The query failed: {printable(reason)}.") from None
        return pl.concat(parts) if parts else pl.DataFrame(schema=names)


def _engine(text: str) -> sa.Engine:
    try:
        url = sa.make_url(text.replace("postgres://", "postgresql://", 1))
        # An "@" in the host is the tail of an unescaped password, which errors would then show.
        if "@" not in (url.host or ""):
            is_postgres = url.get_backend_name() == "postgresql"
            patience = {"connect_timeout": "10"} if is_postgres else {}
            url = url.set(query=patience | dict(url.query))
            return sa.create_engine(url, poolclass=sa.NullPool)
    except ModuleNotFoundError as error:
        raise InputError(f"sources.sql.url needs the driver {error.name}. Install it.") from None
    except (sa.exc.ArgumentError, ValueError):
        pass
    raise InputError(
        "sources.sql.url must be a SQLAlchemy URL such as postgresql://user@host/name, with any "
        "special characters percent-encoded."
    )
