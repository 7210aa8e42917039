"""Publish each message to an MQTT broker, at QoS 1, under `PREFIX/RECIPE/VERDICT`."""

import json
import re
import secrets
import time
from collections.abc import Callable, Sequence
from typing import Any
from urllib.parse import quote, unquote, urlsplit

from paho.mqtt import client as paho
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from ...models.errors import UsageError
from ...models.settings import Settings
from ...models.store.outbox import OF_A_PART, OutboxMessage

TIMEOUT_S = 5.0
_KEEPALIVE_S = 60
_PORTS = {"mqtt": 1883, "mqtts": 8883}
# Version 5 by default, since only it tells a refused message from a delivered one.
_PROTOCOLS = {"": paho.MQTTv5, "version=5": paho.MQTTv5, "version=3.1.1": paho.MQTTv311}
# Separators and wildcards, and the non-characters that make a broker hang up.
_UNFIT_FOR_TOPICS = re.compile("[/+#%\ufdd0-\ufdef\ufffe-\U0010ffff]")


class Mqtt:
    """Not thread-safe. The outbox is the only queue: a broken connection's client is dropped."""

    def __init__(self, settings: Settings) -> None:
        url = str(settings.mqtt_url)
        try:
            self._url = urlsplit(url)
            self._port = self._url.port or _PORTS[self._url.scheme]
            self._protocol = _PROTOCOLS[self._url.query]
            self._prefix = unquote(self._url.path).strip("/") or "sparsight"
            if not self._url.hostname or "#" in url or re.search("[+#]", self._prefix):
                raise ValueError
        except (KeyError, ValueError):
            raise UsageError(
                "SPARSIGHT_MQTT_URL must be like mqtt://USER:PASSWORD@HOST:1883/TOPIC, with no "
                "wildcard in the topic and a percent-encoded password"
            ) from None
        self._client: paho.Client | None = None
        self._used_s = 0.0
        self._window = 1

    def send(self, messages: Sequence[OutboxMessage]) -> list[str | None]:
        """For each message, None if the broker acknowledged it, or else the cause."""
        outcomes: dict[OutboxMessage, str | None] = {}
        cause = "the broker hung up on the message"
        try:
            self._publish(messages, outcomes)
            # A broker may hang up on one message, and so drop those behind it too.
            for message in messages:
                if message not in outcomes:
                    self._publish([message], outcomes)
        except (OSError, ValueError) as error:
            self.close()
            cause = f"the broker cannot be used: {error}"
        return [outcomes.get(message, cause) for message in messages]

    def close(self) -> None:
        client, self._client = self._client, None
        if client is not None:
            client.disconnect()

    def _publish(
        self, messages: Sequence[OutboxMessage], outcomes: dict[OutboxMessage, str | None]
    ) -> None:
        """Add to `outcomes` each message that the broker answers before it hangs up."""
        client, unanswered = self._connected(), {}

        def answered(_client: Any, _data: Any, mid: int, code: ReasonCode, _more: Any) -> None:
            refusal = f"the broker refused the message: {code}" if code.is_failure else None
            outcomes[unanswered.pop(mid)] = refusal

        client.on_publish = answered
        try:
            for message in messages:
                _converse(client, lambda: len(unanswered) < self._window)
                unanswered[client.publish(self._topic(message), message.body, qos=1).mid] = message
            _converse(client, lambda: not unanswered)
        except ConnectionError:
            self.close()

    def _topic(self, message: OutboxMessage) -> str:
        levels = [message.recipe]
        if message.recipe == OF_A_PART:  # a level deeper, so that no recipe's subscriber gets it
            levels = ["parts", json.loads(message.body)["line"] or "-"]
        fit = (_UNFIT_FOR_TOPICS.sub(lambda match: quote(match[0], safe=""), n) for n in levels)
        return "/".join([self._prefix, *fit, message.verdict])

    def _connected(self) -> paho.Client:
        # Nothing pings between messages, so the broker has dropped a connection that idled.
        if time.monotonic() - self._used_s > _KEEPALIVE_S:
            self.close()
        self._used_s = time.monotonic()
        if self._client is not None:
            return self._client
        self._client = client = paho.Client(
            CallbackAPIVersion.VERSION2,
            f"sparsight{secrets.token_hex(6)}",
            protocol=self._protocol,
            reconnect_on_failure=False,
        )
        if self._url.username:
            password = self._url.password and unquote(self._url.password)
            client.username_pw_set(unquote(self._url.username), password)
        if self._url.scheme == "mqtts":
            client.tls_set()
        client.connect_timeout = TIMEOUT_S
        client.on_connect = self._welcomed
        client.connect(str(self._url.hostname), self._port, _KEEPALIVE_S)
        _converse(client, client.is_connected)
        return client

    def _welcomed(
        self, client: paho.Client, _data: Any, _flags: Any, code: ReasonCode, properties: Any
    ) -> None:
        if code.is_failure:
            raise ConnectionRefusedError(str(code))
        # MQTT 5 binds a client to the broker's limit, which paho does not read.
        self._window = getattr(properties, "ReceiveMaximum", client.max_inflight_messages)


def _converse(client: paho.Client, done: Callable[[], bool]) -> None:
    deadline_s = time.monotonic() + TIMEOUT_S
    while not done():
        if time.monotonic() > deadline_s:
            raise TimeoutError(f"no answer within {TIMEOUT_S:g} s")
        if status := client.loop(timeout=0.2):
            raise ConnectionError(paho.error_string(status))
