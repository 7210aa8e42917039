"""The Celery app, and what the job life cycle needs from either kind of broker."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from celery import Celery
from kombu import entity

from ...models.store.jobs.records import Message
from .kinds import Queue

PUBLISHED_HEADER = "published_s"


def celery_app(url: str | None, **configuration: Any) -> Celery:
    app = Celery("sparsight", set_as_current=False, fixups=[])
    app.conf.update(
        # Unlike broker_url, these two are not overridden by a stray CELERY_BROKER_URL.
        broker_read_url=url,
        broker_write_url=url,
        task_queues=[entity.Queue(queue.value, routing_key=queue.value) for queue in Queue],
        task_default_queue=Queue.INSPECT.value,
        accept_content=["json"],
        task_ignore_result=True,
        # Reserve no more than can start now, or a batch task would wait ahead of an inspection.
        task_acks_late=True,
        worker_prefetch_multiplier=1,
        # The lease is the only retry. Celery's own would loop for ever on a poison image.
        task_reject_on_worker_lost=False,
        task_publish_retry=False,
        worker_enable_remote_control=False,
        worker_disable_rate_limits=True,
        **configuration,
    )
    return app


def register_tasks(
    decorator: Callable[..., Any], kinds: Iterable[str], run: Callable[[list[int], str, int], None]
) -> None:
    """One Celery task per kind, `sparsight.KIND`, whichever worker runs it."""

    def task(job_id: int, queue: str, losses: int, *bundled: int) -> None:
        run([job_id, *bundled], queue, losses)

    for kind in kinds:
        decorator(name=f"sparsight.{kind}")(task)


class Broker(ABC):
    """Carries job ids to workers, and word of their end back. It may lose either."""

    app: Celery

    def publish(self, messages: Sequence[Message], *, bundle: int = 1) -> None:
        """With `bundle`, that many new jobs of one kind travel, and then commit, together."""
        if not messages:
            return
        with self.app.producer_or_acquire() as producer:
            for start in range(0, len(messages), bundle):
                message, *bundled = messages[start : start + bundle]
                self.app.send_task(
                    f"sparsight.{message.kind}",
                    (message.id, message.queue, message.losses, *(each.id for each in bundled)),
                    queue=message.queue,
                    headers={PUBLISHED_HEADER: message.published_s},
                    producer=producer,
                    ignore_result=True,
                    add_to_parent=False,
                    # For monitors. Celery's own way to make these is slow.
                    argsrepr=str(message.id),
                    kwargsrepr="",
                )

    @abstractmethod
    def start(self) -> None:
        """Get ready for this process to submit jobs and wait for them."""

    @abstractmethod
    def head_published_s(self, queue: Queue) -> float | None:
        """The stamp of the next message to be delivered; None if the queue is empty."""

    @abstractmethod
    def announce_end(self, job_id: int) -> None:
        """Wake those who wait for this job in other processes."""

    @abstractmethod
    def check(self) -> None:
        """Raise OutageError if messages cannot get through, or are known to get nowhere."""

    @abstractmethod
    def close(self) -> None: ...
