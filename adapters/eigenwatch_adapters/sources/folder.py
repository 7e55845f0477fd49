"""A watched folder. Files stay where they are, so one that grows or is replaced is read again."""

import hashlib
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import count
from pathlib import Path

from eigenwatch.errors import InputError
from eigenwatch_adapters.errors import UnavailableError
from eigenwatch_adapters.service.intake import BadDataError, Intake
from eigenwatch_adapters.service.secrets import printable
from eigenwatch_adapters.service.settings import FolderSettings
from eigenwatch_adapters.sources.feed import read_feed
from eigenwatch_adapters.sources.inputs import is_data_file

REJECTED = "rejected"
_MEMO = "folder"  # each file taken: its time, size and digest
_TEXT = (".csv", ".tsv", ".txt")
_PATIENCE = 5  # a file that looks unfinished gets this many times as long to settle


@dataclass
class _File:
    path: Path
    stamp: list[int]  # time of change and size
    since: float  # when we first saw that stamp; the file's own time may be another clock's
    looks_unfinished: bool = False


class FolderSource:
    def __init__(
        self, settings: FolderSettings, intake: Intake, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._folder, self._settle = settings.path, settings.settle_seconds
        self._intake, self._clock = intake, clock
        self._waiting: dict[str, _File] = {}
        self._taken: dict[str, list[object]] = {}
        if not self._folder.is_dir():
            raise InputError(f"There is no folder {self._folder} to watch. Create it first.")

    def poll(self) -> None:
        self._taken = self._intake.database.memo(_MEMO) or {}
        try:
            self._scan()
            settled = [file for file in self._waiting.values() if self._has_settled(file)]
            if settled:
                self._take(sorted(settled, key=lambda file: (file.stamp[0], file.path)))
        except OSError as error:
            raise UnavailableError(f"Cannot use {error.filename}: {error.strerror}.") from None

    def _scan(self) -> None:
        earlier, self._waiting, present = self._waiting, {}, set()
        for path in filter(is_data_file, self._folder.iterdir()):
            with suppress(FileNotFoundError):
                status = path.stat()
                stamp, name = [status.st_mtime_ns, status.st_size], path.name
                present.add(name)
                if self._taken.get(name, [])[:2] != stamp:
                    is_same = name in earlier and earlier[name].stamp == stamp
                    file = earlier[name] if is_same else _File(path, stamp, self._clock())
                    self._waiting[name] = file
        # Saved only beside a file that is taken, so an unmounted share makes us forget nothing.
        self._taken = {name: seen for name, seen in self._taken.items() if name in present}

    def _has_settled(self, file: _File) -> bool:
        age = (self._clock() - file.since) / self._settle
        if 1 <= age < _PATIENCE and not file.looks_unfinished:
            file.looks_unfinished = _lacks_last_line_break(file)
        return age >= (_PATIENCE if file.looks_unfinished else 1)

    def _take(self, files: list[_File]) -> None:
        """Together, so that a backlog goes in by date. Halving finds a bad file or a correction."""
        seen = {file.path.name: [*file.stamp, _digest(file.path)] for file in files}
        # A file that was only touched or copied again must not undo later corrections.
        new = [
            f.path for f in files if self._taken.get(f.path.name, [])[2:] != seen[f.path.name][2:]
        ]
        try:
            if new:
                self._intake.receive("folder", partial(read_feed, new))
        except BadDataError as error:
            if len(files) > 1:
                self._take(files[: len(files) // 2])
                self._take(files[len(files) // 2 :])
                return
            if self._clock() - files[0].since < _PATIENCE * self._settle:
                files[0].looks_unfinished = True
                return
            self._intake.reject("folder", error)
            if _set_aside(files[0], printable(error)):
                return
        self._taken |= seen
        self._intake.remember(_MEMO, self._taken)


def _digest(path: Path) -> str:
    """Empty for a file that cannot be opened, which the reader will then explain."""
    with suppress(OSError), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]
    return ""


def _lacks_last_line_break(file: _File) -> bool:
    if file.path.suffix.lower() in _TEXT:
        with suppress(OSError), file.path.open("rb") as text:
            text.seek(max(file.stamp[1] - 2, 0))
            return not set(text.read(2)) & set(b"\r\n")
    return False


def _set_aside(file: _File, reason: str) -> bool:
    """False if it has to stay: the folder is read-only, or the file has just been replaced."""
    path, folder = file.path, file.path.with_name(REJECTED)
    names = (f"{number}-{path.name}" if number > 1 else path.name for number in count(1))
    with suppress(OSError):
        if path.stat().st_mtime_ns == file.stamp[0]:
            folder.mkdir(exist_ok=True)
            name = next(name for name in names if not (folder / name).exists())
            (folder / f"{name}.reason").write_text(f"{reason}\n", encoding="utf-8")
            path.rename(folder / name)
            return True
    return False
