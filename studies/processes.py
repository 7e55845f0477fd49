"""The service, PostgreSQL and NATS as private processes on loopback, to be started and killed."""

import http.client
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, Self

HOST = "127.0.0.1"


def wait_until(condition: Callable[[], object], what: str, seconds: float = 60) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited {seconds} s for {what}.")
        time.sleep(0.01)


def free_port() -> int:
    with socket.create_server((HOST, 0)) as listener:
        return listener.getsockname()[1]


def program(name: str) -> str | None:
    """Debian keeps both servers off a user's PATH."""
    others = ["/usr/sbin", *map(str, Path("/usr/lib/postgresql").glob("*/bin"))]
    return shutil.which(name) or shutil.which(name, path=os.pathsep.join(others))


class Process:
    """Keeps its port and its folder from one start to the next."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.port = folder, free_port()
        self.log = folder / f"{type(self).__name__.lower()}.log"
        self.child: subprocess.Popen[bytes]

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    def spawn(self, *command: object, **options: Any) -> None:
        with self.log.open("ab") as log:
            arguments = list(map(str, command))
            self.child = subprocess.Popen(arguments, stdout=log, stderr=log, **options)

    def launch(self) -> None:
        raise NotImplementedError

    def is_up(self) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex((HOST, self.port)) == 0

    def start(self) -> None:
        self.launch()
        wait_until(lambda: self.child.poll() is not None or self.is_up(), self.log.stem)
        if self.child.poll() is not None:
            raise RuntimeError(f"It did not start:\n{self.log.read_text()[-2000:]}")

    def kill(self, how: signal.Signals = signal.SIGKILL) -> int:
        self.child.send_signal(how)
        return self.child.wait(60)


class Server(Process):
    """`eigenwatch serve`"""

    def __init__(self, folder: Path, db: str | Path, config: str | None = None) -> None:
        super().__init__(folder)
        self.arguments = ["serve", "--db", db, "--port", self.port]
        if config is not None:
            (folder / "config.toml").write_text(config)
            self.arguments += ["--config", folder / "config.toml"]

    def launch(self) -> None:
        self.spawn(sys.executable, "-m", "eigenwatch_adapters", *self.arguments)

    def is_up(self) -> bool:
        return self.call("/ready")[0] == 200

    def call(
        self, path: str, body: object = None, headers: dict[str, str] | None = None
    ) -> tuple[int, bytes]:
        """A POST if there is a body. The status is 0 if there is no answer."""
        data = body if body is None or isinstance(body, bytes) else json.dumps(body)
        connection = http.client.HTTPConnection(HOST, self.port, timeout=120)
        with closing(connection), suppress(OSError, http.client.HTTPException):
            connection.request("GET" if body is None else "POST", path, data, headers or {})
            response = connection.getresponse()
            return response.status, response.read()
        return 0, b""


class Nats(Process):
    def launch(self) -> None:
        self.spawn(program("nats-server"), "-a", HOST, "-p", self.port, "-js", "-sd", self.folder)

    @property
    def url(self) -> str:
        return f"nats://{HOST}:{self.port}"


class Postgres(Process):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self.url = f"postgresql://chaos@{HOST}:{self.port}/postgres"
        self._data = Path(tempfile.mkdtemp(prefix="eigenwatch-postgres-"))
        self._options: dict[str, Any] = {"cwd": self._data}
        if os.geteuid() == 0:  # PostgreSQL does not run as root
            shutil.chown(self._data, "nobody")
            self._options["user"] = "nobody"
        command = [str(program("initdb")), "-D", self._data, "-U", "chaos", "-E", "UTF8", "-N"]
        subprocess.run([*command, "-A", "trust"], check=True, capture_output=True, **self._options)

    def __exit__(self, *_: object) -> None:
        self.kill()
        shutil.rmtree(self._data)

    def launch(self) -> None:
        where = "-D", self._data, "-h", HOST, "-p", self.port, "-k", ""
        self.spawn(program("postgres"), *where, **self._options)

    def is_up(self) -> bool:
        command = [str(program("pg_isready")), "-q", "-h", HOST, "-p", str(self.port)]
        return subprocess.run(command, check=False).returncode == 0

    def kill(self, how: signal.Signals = signal.SIGQUIT) -> int:
        """SIGQUIT ends every backend with no checkpoint, so the next start is a crash recovery."""
        return super().kill(how)
