"""Brokers that set limits, which the MQTT library leaves to its caller."""

import socket
import threading
from contextlib import closing, suppress

import pytest
from sparsight.models.settings import Settings
from sparsight.models.store.outbox import OutboxMessage
from sparsight.workers.outputs.mqtt import Mqtt

from harness.neighbours import Mosquitto


def letters(*bodies):
    return [
        OutboxMessage(id, f"event {id}", "part", "pass", body, 0) for id, body in enumerate(bodies)
    ]


@pytest.mark.parametrize("query", ["", "?version=3.1.1"])
def test_a_message_that_makes_the_broker_hang_up_fails_alone(program, query):
    program("mosquitto")
    with Mosquitto() as broker:
        broker.process.stop()
        with (broker.folder / "config").open("a") as config:
            config.write("max_packet_size 1000\n")
        broker.start()
        with closing(Mqtt(Settings(mqtt_url=f"{broker.address}/plant{query}"))) as mqtt:
            causes = mqtt.send(letters("{}", "x" * 2000, "{}", "{}"))
    assert [cause is None for cause in causes] == [True, False, True, True]
    assert "hung up" in causes[1]


def test_no_more_are_unacknowledged_than_the_broker_allows():
    allowed, bursts = 10, []

    def serve(listener):
        """Acknowledges only once the client has fallen silent. Every packet is under 128 bytes."""
        with listener.accept()[0] as peer:
            peer.recv(1000)
            peer.sendall(bytes([0x20, 6, 0, 0, 3, 0x21, 0, allowed]))
            peer.settimeout(0.05)
            while True:
                data, ids = b"", []
                with suppress(TimeoutError):
                    while more := peer.recv(1 << 16):
                        data += more
                    return
                while data:
                    ids.append(data[4 + data[3] :][:2])
                    data = data[2 + data[1] :]
                bursts.append(len(ids))
                peer.sendall(b"".join(b"\x40\x02" + id for id in ids))

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, args=(listener,), daemon=True).start()
        with closing(
            Mqtt(Settings(mqtt_url=f"mqtt://127.0.0.1:{listener.getsockname()[1]}"))
        ) as mqtt:
            assert mqtt.send(letters(*["{}"] * 25)) == [None] * 25
    assert 1 < max(bursts) <= allowed
