"""A private Redis and a private PostgreSQL, which can be killed and started again."""

import os
import shutil
import signal
import subprocess
import tempfile
import uuid
from pathlib import Path
from typing import Any, Self

import psycopg
import redis

from .processes import Process, free_port, listens


class MissingProgramError(RuntimeError):
    """A server's program is not installed."""


def find_program(name: str) -> str:
    """Debian keeps servers off a user's PATH."""
    folders = [*sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True), "/usr/sbin"]
    found = shutil.which(name, path=os.pathsep.join([*os.get_exec_path(), *map(str, folders)]))
    if found is None:
        raise MissingProgramError(f"{name} is not installed")
    return found


class _Server:
    process: Process

    def __init__(self) -> None:
        self.port = free_port()
        self.folder = Path(tempfile.mkdtemp(prefix="sparsight-server-"))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def kill(self) -> None:
        self.process.kill()

    def close(self) -> None:
        self.kill()
        shutil.rmtree(self.folder)


class Redis(_Server):
    """It keeps nothing on disk, so a restart empties it."""

    def __init__(self) -> None:
        self._program = find_program("redis-server")
        super().__init__()
        self.url = f"redis://127.0.0.1:{self.port}/0"
        self.client = redis.Redis(host="127.0.0.1", port=self.port)
        self.start()

    def start(self) -> None:
        command = [self._program, "--bind", "127.0.0.1", "--port", self.port, "--save", ""]
        self.process = Process(command, self.folder / "log", cwd=self.folder)
        self.process.until(lambda: listens(self.port), "Redis")

    def freeze(self) -> None:
        self.process.signal(signal.SIGSTOP)

    def thaw(self) -> None:
        self.process.signal(signal.SIGCONT)


class Postgres(_Server):
    """Without `durable` it skips fsync, which only a crash of the machine would show."""

    def __init__(self, *, durable: bool = False) -> None:
        self._program = Path(find_program("initdb")).resolve().with_name("postgres")
        super().__init__()
        self._durable = durable
        self._as: dict[str, Any] = {"cwd": self.folder}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root
            self._as["user"] = "nobody"
            shutil.chown(self.folder, "nobody")
        initdb = [self._program.with_name("initdb"), "-D", "data", "-U", "sparsight", "-A", "trust"]
        options = ["--no-sync", "--encoding=UTF8", "--locale=C"]
        subprocess.run([*initdb, *options], check=True, capture_output=True, **self._as)
        self.start()

    def start(self) -> None:
        fsync = "on" if self._durable else "off"
        command = [self._program, "-D", "data", "-h", "127.0.0.1", "-p", self.port, "-k", ""]
        self.process = Process([*command, "-c", f"fsync={fsync}"], self.folder / "log", **self._as)
        self.process.until(self._answers, "PostgreSQL")

    def new_database(self) -> str:
        """The URL of a fresh, empty database."""
        name = f"test_{uuid.uuid4().hex}"
        with psycopg.connect(self._url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}".encode())
        return self._url(name)

    def close(self) -> None:
        if self.process.alive:
            # Unlike a kill, this lets it remove its shared memory.
            self.process.popen.send_signal(signal.SIGQUIT)
            self.process.wait()
        super().close()

    def _url(self, name: str) -> str:
        return f"postgresql://sparsight@127.0.0.1:{self.port}/{name}"

    def _answers(self) -> bool:
        try:
            psycopg.connect(self._url("postgres")).close()
        except psycopg.OperationalError:
            return False
        return True
