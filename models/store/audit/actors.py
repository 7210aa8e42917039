"""Who is acting. Each way in says so once, and the store's functions read it from here."""

import getpass
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from ...errors import UsageError

MAX_WHY_LENGTH = 1000


@dataclass(frozen=True)
class Actor:
    name: str
    """A token's name, or the login name of whoever runs a command."""
    via: str
    why: str | None = None
    allows_escapes: bool = False
    """Whether they have set aside the guard against passing known defects."""

    def __post_init__(self) -> None:
        if self.why and len(self.why) > MAX_WHY_LENGTH:
            raise UsageError(
                f"the reason has {len(self.why)} characters; the most is {MAX_WHY_LENGTH}"
            )


ACTOR: ContextVar[Actor | None] = ContextVar("actor", default=None)


def local_actor(via: str, why: str | None = None) -> Actor:
    """The user that this process runs as."""
    try:
        name = getpass.getuser()
    except (KeyError, OSError):  # a container may run under a number that has no name
        name = "unnamed user"
    return Actor(name, f"{via} on {socket.gethostname()}", why)


def current_actor() -> Actor:
    return ACTOR.get() or local_actor("program")


@contextmanager
def acting_as(actor: Actor | None) -> Iterator[None]:
    before = ACTOR.set(actor)
    try:
        yield
    finally:
        ACTOR.reset(before)
