"""What the parts of the queue share within one process."""

import os
import secrets
import socket
import threading
from abc import ABC, abstractmethod
from typing import TYPE_CHECKING

from ...models.settings import Settings
from ...models.store.database import Database
from ...models.store.jobs.records import FLEET
from .heartbeat import Heartbeat
from .kinds import Kinds
from .quarantine import Quarantine
from .wakeups import Wakeups

if TYPE_CHECKING:  # it loads Celery, which a command that only reads SQL is spared
    from .broker import Broker


class Node(ABC):
    def __init__(self, settings: Settings, kinds: Kinds, name: str | None) -> None:
        self.settings = settings
        self.kinds = kinds
        self.database = Database(settings)
        self.name = name or f"{socket.gethostname()}-{os.getpid()}-{secrets.token_hex(3)}"
        self.owner = self.name if settings.broker_url is None else FLEET
        """Whose broker carries the jobs that this process submits."""
        self.closing = threading.Event()
        self.runs_a_line = False
        """Set it, and an embedded worker keeps its own process for inspections."""
        self.replaceable = False
        """Whether this process runs one job at a time, for a parent that replaces it if it dies."""
        self.quarantine = Quarantine()
        self.wakeups = Wakeups()
        self.heartbeat = Heartbeat(
            self.database, name=self.name, owner=self.owner, lease_s=settings.lease_s
        )

    @property
    @abstractmethod
    def broker(self) -> "Broker": ...

    @abstractmethod
    def use_broker(self, broker: "Broker") -> None:
        """In place of the one that the settings name."""
