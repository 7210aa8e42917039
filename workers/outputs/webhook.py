"""POST each message to one URL, signed as the Standard Webhooks specification describes."""

import base64
import binascii
import hmac
import logging
import os
import threading
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import httpx

from ...models.errors import UsageError
from ...models.settings import Settings
from ...models.store.outbox import OutboxMessage

TIMEOUT_S = 5.0
_CONNECTIONS = 8
_MIN_SECRET_BYTES = 16
_MAX_ANSWER_BYTES = 1 << 16


class Webhook:
    def __init__(self, settings: Settings) -> None:
        self._url = _web_address(
            str(settings.webhook_url), "SPARSIGHT_WEBHOOK_URL must be like https://HOST/PATH"
        )
        proxy = None
        if settings.webhook_proxy is not None:
            proxy = _web_address(
                settings.webhook_proxy, "SPARSIGHT_WEBHOOK_PROXY must be like http://HOST:3128"
            )
        self._secret = _secret_bytes(settings.webhook_secret or "")
        # It logs each request's URL, which may hold a token.
        logging.getLogger("httpx").setLevel(logging.WARNING)
        # A proxy from the environment could answer 200 for a message that nobody received.
        self._client = httpx.Client(
            timeout=TIMEOUT_S,
            follow_redirects=False,
            trust_env=False,
            proxy=proxy,
            verify=httpx.create_ssl_context(),  # which does heed SSL_CERT_FILE
        )
        self._pool = ThreadPoolExecutor(_CONNECTIONS, "webhook")

    def send(self, messages: Sequence[OutboxMessage]) -> list[str | None]:
        """For each message, None if it was received, or else the cause."""
        silent = threading.Event()

        def attempt(message: OutboxMessage) -> str | None:
            try:
                if not silent.is_set():
                    return self._post(message)
            except httpx.TimeoutException:
                silent.set()  # spare the rest of the batch a timeout each
            except httpx.HTTPError as error:
                return f"the receiver cannot be reached: {error}"
            return f"the receiver did not answer within {TIMEOUT_S:g} s"

        return list(self._pool.map(attempt, messages))

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)
        self._client.close()

    def _post(self, message: OutboxMessage) -> str | None:
        body, now = message.body.encode(), str(int(time.time()))
        digest = hmac.digest(self._secret, f"{message.event}.{now}.".encode() + body, "sha256")
        headers = {
            "content-type": "application/json",
            "webhook-id": message.event,
            "webhook-timestamp": now,
            "webhook-signature": f"v1,{base64.b64encode(digest).decode()}",
        }
        deadline_s = time.monotonic() + TIMEOUT_S
        with self._client.stream("POST", self._url, content=body, headers=headers) as answer:
            # The answer's body is read only so that the connection can be used again.
            for _ in answer.iter_raw():
                if answer.num_bytes_downloaded > _MAX_ANSWER_BYTES or time.monotonic() > deadline_s:
                    break
        return None if answer.is_success else f"the receiver answered {answer.status_code}"


def _web_address(text: str, refusal: str) -> httpx.URL:
    try:
        url = httpx.URL(text)
    except httpx.InvalidURL:
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host or (url.port or 0) > 65535:
        raise UsageError(refusal)
    return url


def _secret_bytes(secret: str) -> bytes:
    raw = os.fsencode(secret)
    if secret.startswith("whsec_"):
        try:
            raw = base64.b64decode(raw.removeprefix(b"whsec_"), validate=True)
        except binascii.Error:
            raise UsageError("SPARSIGHT_WEBHOOK_SECRET: base64 must follow whsec_") from None
    if len(raw) < _MIN_SECRET_BYTES:
        raise UsageError(
            f"a webhook needs a SPARSIGHT_WEBHOOK_SECRET of at least {_MIN_SECRET_BYTES} bytes, "
            "to sign its messages with (`openssl rand -hex 32` makes one)"
        )
    return raw
