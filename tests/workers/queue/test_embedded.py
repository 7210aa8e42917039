"""The embedded broker relies on methods of kombu that are not public."""

from inspect import signature

import pytest
from kombu import Connection
from kombu.transport import memory


@pytest.mark.parametrize(
    ("owner", "name", "leading"),
    [
        (memory.Channel, "_put", ["queue", "message"]),
        (memory.Channel, "_get", ["queue"]),
        (memory.Transport, "_deliver", ["message", "queue"]),
    ],
)
def test_kombu_still_has_them(owner, name, leading):
    assert list(signature(getattr(owner, name)).parameters)[1 : len(leading) + 1] == leading


def test_kombu_asks_a_channel_for_all_its_queues_at_once():
    """Which is how inspections come first."""
    asked = []
    with Connection("memory://") as connection:
        channel = connection.channel()
        channel.queue_declare("inspect")
        channel.basic_consume("inspect", True, print, "tag")
        channel._get_many = lambda queues, timeout: asked.append(list(queues))
        channel.drain_events()
    assert asked == [["inspect"]]
