"""`eigenwatch serve`"""

from pathlib import Path
from typing import Annotated

import typer

from eigenwatch_adapters.cli.common import DEFAULT_DB, ConfigFile, Db
from eigenwatch_adapters.cli.reading import ReadFlags, read_options, with_read_flags


@with_read_flags
def serve(
    watch: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Ingest the files that arrive here.")
    ] = None,
    host: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="127.0.0.1 by default; others need EIGENWATCH_TOKEN."),
    ] = None,
    port: Annotated[
        int | None, typer.Option(metavar="N", min=0, max=65_535, help="8000 by default.")
    ] = None,
    db: Db = DEFAULT_DB,
    config: ConfigFile = None,
    *,
    read_flags: ReadFlags,
) -> None:
    """Ingest days as they arrive, send alerts, and serve the API and the dashboard."""
    import asyncio
    import gc
    import signal

    from eigenwatch_adapters.service.secrets import log_to_stderr
    from eigenwatch_adapters.service.server import Service
    from eigenwatch_adapters.service.settings import FolderSettings
    from eigenwatch_adapters.settings import load_settings

    settings = load_settings(config)
    address = {"host": host, "port": port}
    folder = settings.sources.folder
    if watch:
        folder = folder.model_copy(update={"path": watch}) if folder else FolderSettings(path=watch)
    overrides = {
        "input": read_options(read_flags, settings.input),
        "service": settings.service.model_copy(
            update={key: value for key, value in address.items() if value not in (None, "")}
        ),
        "sources": settings.sources.model_copy(update={"folder": folder}),
    }
    # Options do not count as a config, which would replace the database's portfolios.
    settings = settings.model_construct(settings.model_fields_set, **dict(settings) | overrides)

    log_to_stderr()
    service = Service(db, settings)
    for stop in signal.SIGINT, signal.SIGTERM:  # uvicorn raises them again once it has stopped
        signal.signal(stop, lambda *_: service.stop())
    gc.freeze()  # Otherwise each full collection stalls a request to walk the imported modules.
    asyncio.run(service.run())
