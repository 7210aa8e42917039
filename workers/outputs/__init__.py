"""Where results go: a module per output, and the courier that carries the outbox to them.

A new output is a `Sender`, a setting `NAME_url`, and one line in `OUTPUTS`. This package may import
`workers.queue` and `models.store`.
"""

from collections.abc import Sequence
from pkgutil import resolve_name
from typing import Protocol
from urllib.parse import urlsplit

from ...models.settings import Settings
from ...models.store import outbox
from ...models.store.outbox import OutboxMessage
from ..queue.node import Node

OUTPUTS = {"webhook": f"{__name__}.webhook:Webhook", "mqtt": f"{__name__}.mqtt:Mqtt"}
"""Each output's `Sender`, imported on first use. The outbox stores these names."""


class Sender(Protocol):
    """What an output implements. Its class takes the `Settings`, and contacts nothing yet."""

    def send(self, messages: Sequence[OutboxMessage]) -> list[str | None]:
        """For each message, None if it was received, or else the cause."""
        ...

    def close(self) -> None: ...


def configured_outputs(settings: Settings) -> list[str]:
    return [name for name in OUTPUTS if getattr(settings, f"{name}_url") is not None]


def open_sender(settings: Settings, name: str) -> Sender:
    """Raises UsageError for a wrong address."""
    return resolve_name(OUTPUTS[name])(settings)


def register_outputs(node: Node) -> None:
    for name in configured_outputs(node.settings):
        node.database.commit(outbox.register, name, _host(getattr(node.settings, f"{name}_url")))


def _host(url: str) -> str | None:
    """With its scheme and port. Any other piece of an address may be a secret."""
    try:
        parts = urlsplit(url)
        return f"{parts.scheme}://{parts.hostname}" + (f":{parts.port}" if parts.port else "")
    except ValueError:  # its sender says what is wrong with it
        return None
