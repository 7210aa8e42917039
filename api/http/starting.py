"""Start a job for a request, once however often it is sent, and answer with the job."""

import hashlib
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel

from ...models.errors import UsageError
from ...models.store.jobs.idempotency import submit_once
from .answers import Json
from .context import Here
from .jobs import job_answer
from .queries import IdempotencyKey, Waiting
from .uploads import UploadedFile, receive_dataset

Submit = Callable[[], int]
"""Queues a job, in milliseconds, and returns its id."""


@dataclass(frozen=True)
class _Starter:
    request: Request
    here: Here
    idempotency_key: IdempotencyKey = None

    async def job(self, query: Waiting, body: BaseModel, submit: Submit) -> Json:
        job_id = await run_in_threadpool(self._once, submit, [query, body], ())
        return await job_answer(self.here, job_id, query.wait)

    async def on_upload(
        self, query: Waiting, store: Callable[[Sequence[UploadedFile]], Submit]
    ) -> Json:
        """`store(files)` puts the upload into storage."""
        async with receive_dataset(self.request) as upload:
            if upload.fields:
                raise UsageError(f"{next(iter(upload.fields))}: give options in the query string")
            submit = await run_in_threadpool(store, upload.files)
            job_id = await run_in_threadpool(self._once, submit, [query], upload.files)
        return await job_answer(self.here, job_id, query.wait)

    def _once(
        self, submit: Submit, asked: Sequence[BaseModel], files: Sequence[UploadedFile]
    ) -> int:
        if self.idempotency_key is None:
            return submit()
        described = [self.request.scope["path"], *(a.model_dump(exclude={"wait"}) for a in asked)]
        described += sorted((file.field, file.name, file.digest()) for file in files)
        digest = hashlib.sha256(json.dumps(described, sort_keys=True).encode()).hexdigest()
        return submit_once(self.here.service.database, self.idempotency_key, digest, submit)


Start = Annotated[_Starter, Depends()]
