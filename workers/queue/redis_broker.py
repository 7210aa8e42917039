"""The fleet's broker. Nothing here blocks for long or fails a job: SQL outlives Redis."""

import json
import logging
import ssl
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

import redis
from kombu.exceptions import KombuError
from redis.backoff import NoBackoff
from redis.retry import Retry

from ...models.errors import UsageError
from ...models.store.errors import OutageError
from ...models.store.jobs.records import Message
from .broker import PUBLISHED_HEADER, Broker, celery_app
from .kinds import Queue

_log = logging.getLogger(__name__)
_ENDED_CHANNEL = "sparsight:ended"
_TIMEOUTS = {"socket_timeout": 2, "socket_connect_timeout": 1}
_VERIFIED = {"ssl_cert_reqs": ssl.CERT_REQUIRED, "ssl_check_hostname": True}
_REST_S = 5.0


class RedisBroker(Broker):
    def __init__(self, url: str, wake: Callable[[int], None]) -> None:
        self.app = celery_app(
            url,
            broker_transport_options={
                **_TIMEOUTS,
                "max_retries": 0,
                # Only this notices a connection that died without a word, after twice as long.
                "health_check_interval": 2,
                "queue_order_strategy": "sorted",
                # With it on, a worker consumes nothing more after Redis restarts.
                "ack_emulation": False,
            },
            # Left alone, Celery accepts any certificate, and would hand the password to its owner.
            broker_use_ssl=url.startswith("rediss://") and _VERIFIED,
            broker_connection_max_retries=None,
            broker_connection_retry_on_startup=True,
            broker_channel_error_retry=True,
            worker_cancel_long_running_tasks_on_connection_loss=False,
            # A fork after OpenCV or numba has started its threads hangs the child.
            worker_pool_start_method="spawn",
            worker_proc_alive_timeout=120,
            worker_lost_wait=0.5,
        )
        try:
            self._client = redis.Redis.from_url(url, retry=Retry(NoBackoff(), 1), **_TIMEOUTS)
        except ValueError:
            raise UsageError("SPARSIGHT_BROKER_URL must be like redis://HOST:6379/0") from None
        self._wake = wake
        self._closed = threading.Event()
        self._rest_until_s = 0.0

    def start(self) -> None:
        threading.Thread(target=self._listen, name="listener", daemon=True).start()

    def publish(self, messages: Sequence[Message], *, bundle: int = 1) -> None:
        """A failure is only noted: the job is in SQL, and the sweeper will publish it.

        Nothing is bundled: a fleet has many idle hands, and they share no interpreter lock.
        """
        if time.monotonic() >= self._rest_until_s:
            try:
                with self._outages():
                    super().publish(messages)
            except OutageError as error:
                _log.info("%s", error)

    def announce_end(self, job_id: int) -> None:
        if time.monotonic() >= self._rest_until_s:
            with suppress(OutageError), self._outages():
                self._client.publish(_ENDED_CHANNEL, job_id)

    def head_published_s(self, queue: Queue) -> float | None:
        with self._outages():
            head = self._client.lindex(queue.value, -1)
        self._rest_until_s = 0.0
        return json.loads(head)["headers"].get(PUBLISHED_HEADER, 0.0) if head else None

    def check(self) -> None:
        with self._outages():
            self._client.ping()

    def close(self) -> None:
        self._closed.set()
        self._client.close()

    @contextmanager
    def _outages(self) -> Iterator[None]:
        try:
            yield
        except (redis.RedisError, KombuError, OSError) as error:
            # Each call to a frozen Redis costs a timeout, so leave it alone for a while.
            self._rest_until_s = time.monotonic() + _REST_S
            raise OutageError(f"the broker is unavailable: {error}", cause="broker") from error

    def _listen(self) -> None:
        while not self._closed.is_set():
            try:
                with self._client.pubsub(ignore_subscribe_messages=True) as channel:
                    channel.subscribe(_ENDED_CHANNEL)
                    while not self._closed.is_set():
                        if message := channel.get_message(timeout=1.0):
                            self._wake(int(message["data"]))
            except Exception as error:  # closing the client under a read raises anything
                _log.debug("not listening to the broker: %s", error)
                self._closed.wait(0.5)
