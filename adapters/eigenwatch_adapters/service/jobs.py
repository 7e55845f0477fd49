"""Work that a scheduler wakes. Waking is only a hint: each job asks the store what is due."""

import logging
import threading
from collections.abc import Callable

from eigenwatch.errors import InputError
from eigenwatch_adapters.errors import UnavailableError
from eigenwatch_adapters.service.secrets import printable

_NOT_YET = "It has not run yet."

log = logging.getLogger(__name__)


class Job:
    """Has a daemon thread of its own, so that a hung peer delays neither the others nor a stop."""

    def __init__(
        self, name: str, work: Callable[[], object], seconds: float, stopping: threading.Event
    ) -> None:
        self.name, self.seconds = name, seconds
        self.problem: str | None = _NOT_YET
        self._work, self._stopping = work, stopping
        self._woken = threading.Event()
        self.thread = threading.Thread(target=self._loop, name=f"eigenwatch-{name}", daemon=True)

    def wake(self) -> None:
        self._woken.set()

    def all_is_well(self) -> None:
        if self.problem not in (None, _NOT_YET):
            log.info("%s: working again.", self.name)
        self.problem = None

    def _loop(self) -> None:
        while not self._stopping.is_set():
            self._attempt()
            self._woken.wait()
            self._woken.clear()

    def _attempt(self) -> None:
        try:
            self._work()
        except Exception as error:
            is_expected = isinstance(error, InputError | UnavailableError)
            problem = printable(error if is_expected else repr(error))
            if problem != self.problem and not self._stopping.is_set():
                log.error("%s: %s", self.name, problem, exc_info=not is_expected)
            self.problem = problem
        else:
            self.all_is_well()
