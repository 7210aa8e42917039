"""The job life cycle on both databases, with a kind of job whose work each test supplies."""

import itertools
import sys
import threading
import types

import pytest
import sqlalchemy as sa
from hypothesis import given, settings
from hypothesis import strategies as st
from sparsight.models.errors import ImageError, UsageError
from sparsight.models.store.errors import ConflictError, NotFoundError, OutageError
from sparsight.models.store.jobs import transitions
from sparsight.models.store.jobs.records import NewJob, State, get_job, get_status, list_children
from sparsight.models.store.tables.jobs import jobs
from sparsight.workers.jobs import KINDS
from sparsight.workers.queue.control import cancel_job, resume_jobs, retry_job
from sparsight.workers.queue.kinds import Done, FanOut, Kind, Queue
from sparsight.workers.queue.quarantine import ALONE_AFTER_LOSSES, MAX_LOSSES, Quarantine
from sparsight.workers.queue.runner import run_jobs
from sparsight.workers.queue.waiting import JobError, obstacle, result_of, wait_for_job

from harness.processes import wait_until


@pytest.fixture
def work(monkeypatch):
    """Set `work.parent`, `.child` or `.urgent` to what a job of that kind does."""
    module = types.ModuleType("trial_kinds")
    monkeypatch.setitem(sys.modules, module.__name__, module)
    for name, queue in {
        "urgent": Queue.INSPECT,
        "parent": Queue.LEAD,
        "child": Queue.BATCH,
    }.items():
        kind = Kind(run=lambda attempt: getattr(module, attempt.job.kind)(attempt), queue=queue)
        setattr(module, name.upper(), kind)
        monkeypatch.setitem(KINDS.homes, name, f"{module.__name__}:{name.upper()}")
    return module


@pytest.fixture
def quick(each_site, work):
    each_site.values["lease_s"] = 1
    return each_site.service()


def finish(service, job_id):
    job = wait_for_job(service, job_id, timeout_s=60)
    assert job.finished
    return job


def read(service, query, *arguments):
    with service.database.read() as connection:
        return query(connection, *arguments)


def add_unpublished(service, kind="parent", owner=None):
    with service.database.write() as connection:
        (message,) = transitions.add_jobs(
            connection, [NewJob(kind, {})], queues={kind: Queue.LEAD}, owner=owner or service.owner
        )
    return message.id


def claim_and_die(service, job_id, losses=0):
    with service.database.write() as connection:
        return transitions.claim(
            connection, job_id, losses=losses, owner=service.owner, worker="dead", lease_s=-1
        )


def sum_of_squares(attempt):
    job = attempt.job
    total = (job.memo or 0) + sum(child.result for child in attempt.children())
    if job.round == job.payload["rounds"]:
        return Done(total)
    return FanOut([NewJob("child", {"n": n, "name": f"{n}.png"}) for n in range(6)], memo=total)


def hold(started, release):
    def run(attempt):
        started.set()
        while not release.wait(0.01):
            attempt.progress(0.5, "holding")
        return Done("released")

    return run


def test_rounds_fan_out_and_in(work, each_service):
    work.parent, work.child = sum_of_squares, lambda attempt: Done(attempt.job.payload["n"] ** 2)
    job = finish(each_service, each_service.submit(NewJob("parent", {"rounds": 3})))
    assert (result_of(job), job.attempt) == (3 * 55, 4)
    assert [child.attempt for child in read(each_service, list_children, job.id)] == [1] * 18


def test_a_round_without_children_moves_on(work, service):
    work.parent = lambda attempt: Done("twice") if attempt.job.round else FanOut([])
    assert finish(service, service.submit(NewJob("parent", {}))).result == "twice"


def test_a_failed_child_is_named_and_a_retry_keeps_finished_work(work, each_service):
    def child(attempt):
        if attempt.job.payload["n"] == 4 and attempt.job.attempt == 1:
            wait_until(lambda: get_done() == 5)
            raise ImageError("unreadable")
        return Done(attempt.job.payload["n"] ** 2)

    def get_done():
        return sum(each.state is State.DONE for each in read(each_service, list_children, 1))

    work.parent, work.child = sum_of_squares, child
    job_id = each_service.submit(NewJob("parent", {"rounds": 1}))
    with pytest.raises(JobError, match=r"^4\.png: unreadable$"):
        result_of(finish(each_service, job_id))
    retry_job(each_service, job_id)
    assert finish(each_service, job_id).result == 55
    attempts = [child.attempt for child in read(each_service, list_children, job_id)]
    assert attempts == [1, 1, 1, 1, 2, 1]


@pytest.mark.parametrize(
    ("error", "raised", "text"),
    [
        (UsageError("too few"), UsageError, "^too few$"),
        (MemoryError(), JobError, "out of memory"),
        (KeyError("x"), JobError, r"^internal error \(KeyError: 'x'\)$"),
    ],
)
def test_a_failure_keeps_its_meaning(work, service, error, raised, text):
    def fail(_):
        raise error

    work.parent = fail
    with pytest.raises(raised, match=text):
        result_of(finish(service, service.submit(NewJob("parent", {}))))


def test_a_write_that_fails_leaves_no_row(work, each_service):
    def write(connection):
        transitions.add_jobs(connection, [NewJob("child", {})], queues={"child": "x"}, owner="x")
        raise UsageError("changed its mind")

    work.parent = lambda _: Done("kept?", write=write)
    job = finish(each_service, each_service.submit(NewJob("parent", {})))
    assert (job.state, job.result) == (State.FAILED, None)
    assert read(each_service, lambda each: each.scalars(sa.select(jobs.c.id)).all()) == [job.id]


def test_each_job_of_a_bundle_ends_in_its_own_way(work, service):
    def refuse(_):
        raise UsageError("not stored")

    def run(attempt):
        if attempt.job.id == ids[0]:
            cancel_job(service, ids[1])
        if attempt.job.id == ids[2]:
            raise ImageError("unreadable")
        return Done(attempt.job.id, write=refuse if attempt.job.id == ids[3] else None)

    work.parent = run
    ids = [add_unpublished(service) for _ in range(5)]
    run_jobs(service, ids, Queue.LEAD, 0)
    ends = [read(service, get_job, each) for each in ids]
    errors = [None, "cancelled", "unreadable", "not stored", None]
    assert [job.error for job in ends] == errors
    assert [job.result for job in ends] == [ids[0], None, None, None, ids[4]]


def test_duplicate_messages_run_a_job_once(work, each_service):
    runs = []
    work.parent = lambda attempt: Done(runs.append(attempt.job.id))
    job_id = add_unpublished(each_service)
    arguments = (each_service, [job_id], Queue.LEAD, 0)
    threads = [threading.Thread(target=run_jobs, args=arguments) for _ in range(6)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert runs == [job_id]


def test_a_lost_message_is_sent_again(work, quick):
    work.parent = lambda _: Done("ran")
    job_id = add_unpublished(quick)
    quick.start()
    assert finish(quick, job_id).result == "ran"


def test_a_backlog_is_not_taken_for_lost_and_inspection_has_its_own_slot(work, site, monkeypatch):
    site.values["concurrency"] = 1
    service, release, order = site.service(), threading.Event(), []
    busy = threading.Semaphore(0)

    def block(attempt):
        busy.release()
        (release if attempt.job.payload["first"] else done).wait(60)
        return Done()

    done = threading.Event()
    work.parent = block
    work.child = work.urgent = lambda attempt: Done(order.append(attempt.job.kind))
    for first in (True, False):
        service.submit(NewJob("parent", {"first": first}))
        assert busy.acquire(timeout=60)
    with service.submitting() as submission:
        ids = submission.add([NewJob("child", {})] * 20 + [NewJob("urgent", {})])
    finish(service, ids[-1])
    published = []
    monkeypatch.setattr(service.broker, "publish", published.extend)
    monkeypatch.setattr(transitions, "clock_s", lambda _: 1e12)
    service.sweeper.sweep()
    assert published == []
    release.set()
    finish(service, ids[-2])
    done.set()
    assert order == ["urgent"] + ["child"] * 20


def test_a_worker_that_lost_its_lease_cannot_write(work, quick):
    work.parent = lambda _: Done("second")
    job_id = add_unpublished(quick)
    late = claim_and_die(quick, job_id)
    quick.start()
    assert finish(quick, job_id).losses >= 1
    with quick.database.write() as connection:
        assert not transitions.succeed(connection, late, "first")
    assert read(quick, get_job, job_id).result == "second"


def test_a_job_that_keeps_crashing_ends_and_can_be_replayed(work, each_service):
    work.parent = lambda _: Done("fine now")
    job_id = add_unpublished(each_service)
    for losses in range(MAX_LOSSES):
        assert losses == 0 or claim_and_die(each_service, job_id, losses - 1) is None
        assert claim_and_die(each_service, job_id, losses)
        each_service.sweeper.sweep()
    job = read(each_service, get_job, job_id)
    assert job.state is State.FAILED
    assert f"sparsight jobs retry {job_id}" in job.error
    retry_job(each_service, job_id)
    assert finish(each_service, job_id).result == "fine now"


def test_an_outage_is_no_crash(work, site):
    def run(attempt):
        if attempt.job.attempt <= MAX_LOSSES:
            raise OutageError("the storage is unavailable")
        return Done("back")

    work.parent, site.values["lease_s"] = run, 1
    service = site.service()
    assert finish(service, service.submit(NewJob("parent", {}))).result == "back"


def test_a_long_job_renews_its_lease_and_shows_progress(work, service):
    started, release = threading.Event(), threading.Event()
    work.parent = hold(started, release)
    job_id = service.submit(NewJob("parent", {}))
    assert started.wait(60)
    leases = set()

    def renewed_twice():
        leases.add(read(service, lambda each: each.scalar(sa.select(jobs.c.lease_until_s))))
        return len(leases) >= 3

    wait_until(renewed_twice)
    status = read(service, get_status, job_id)
    release.set()
    assert (status.progress, status.stage, finish(service, job_id).attempt) == (0.5, "holding", 1)


def test_another_process_cancels_a_job_and_its_children(work, each_site):
    service, other = each_site.service(), each_site.service()
    started, stopped = threading.Event(), threading.Event()

    def child(attempt):
        try:
            return hold(started, threading.Event())(attempt)
        finally:
            stopped.set()

    work.parent, work.child = sum_of_squares, child
    job_id = service.submit(NewJob("parent", {"rounds": 1}))
    assert started.wait(60)
    with pytest.raises(ConflictError, match=f"part of job {job_id}"):
        cancel_job(other, job_id + 1)
    cancel_job(other, job_id)
    assert stopped.wait(60)
    assert {job.state for job in read(other, list_children, job_id)} == {State.CANCELLED}
    with pytest.raises(ConflictError, match="already ended"):
        cancel_job(other, job_id)
    with pytest.raises(NotFoundError):
        cancel_job(other, 10**30)


def test_only_the_jobs_of_a_dead_process_are_taken_over(work, each_site):
    started, release = threading.Event(), threading.Event()
    work.parent = hold(started, release)
    first, server = each_site.service(), each_site.service(adopts=True)
    job_id = first.submit(NewJob("parent", {}))
    assert started.wait(60)
    server.sweeper.sweep()
    assert read(server, get_job, job_id).owner == first.owner
    first.close()
    command = each_site.service()
    command.sweeper.sweep()
    assert "sparsight jobs resume" in obstacle(command, job_id)
    release.set()
    assert resume_jobs(command) == [job_id]
    job = finish(command, job_id)
    assert (job.result, job.losses) == ("released", 0)


@settings(max_examples=25)
@given(st.lists(st.tuples(st.sampled_from("ab"), st.integers(0, 3)), max_size=8))
def test_suspects_of_a_crash_never_run_in_company(tickets):
    quarantine, running, together = Quarantine(), [], []

    def run(ticket):
        with quarantine.admitted(*ticket):
            running.append(ticket)
            threading.Event().wait(0.002)  # long enough to meet, if they could
            together.append(running.copy())
            running.remove(ticket)

    threads = [threading.Thread(target=run, args=(ticket,)) for ticket in tickets]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert len(together) == len(tickets)
    for group in together:
        for (queue, losses), (other, _) in itertools.permutations(group, 2):
            assert losses < (1 if queue == other else ALONE_AFTER_LOSSES)


def test_the_suspect_of_a_crash_is_sent_again_behind_the_backlog(service):
    suspect, waiting = add_unpublished(service), add_unpublished(service)
    job = claim_and_die(service, suspect)
    with service.database.write() as connection:
        transitions.release(connection, job, None, lost=True)
        sent = transitions.republish(connection, [suspect, waiting], published_before_s=1e12)
    assert [message.id for message in sent] == [waiting, suspect]


def test_a_cancelled_job_that_then_raises_is_not_logged_as_a_fault(work, service, caplog):
    def stumble(attempt):
        cancel_job(service, attempt.job.id)
        raise RuntimeError("cannot schedule new futures after interpreter shutdown")

    work.parent = stumble
    job_id = add_unpublished(service)
    run_jobs(service, [job_id], Queue.LEAD, 0)
    assert read(service, get_job, job_id).state is State.CANCELLED
    assert not [record for record in caplog.records if record.levelname == "ERROR"]
