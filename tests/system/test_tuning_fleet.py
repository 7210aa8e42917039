"""A distributed search finds what the literal transcription of Algorithms 1 to 3 finds."""

import signal
from dataclasses import replace
from functools import cache

import cv2
import pytest
import sqlalchemy as sa
from sparsight.models import read_image
from sparsight.models.detection.options import Options
from sparsight.models.store.jobs.records import State, list_children, list_jobs
from sparsight.models.store.recipes import activate_version
from sparsight.models.store.tables.tuning import tuning_tables
from sparsight.models.tuning.options import TuningOptions
from sparsight.workers.ingest.datasets import store_dataset
from sparsight.workers.ingest.files import store_files
from sparsight.workers.jobs import KINDS
from sparsight.workers.jobs.training import submit_training
from sparsight.workers.jobs.tuning.run import submit_tuning
from sparsight.workers.queue.waiting import result_of, wait_for_job
from sparsight.workers.service import Service

from harness.processes import wait_until
from tuning_literal import Inputs, learn_literally, paper_residual

OPTIONS = TuningOptions(steps=3, max_rounds=2, most_regions=60, max_sparsity=4, held_back=0.6)
INPUTS = Inputs(
    "", n=3, s2=2, lambda_range=(0.0001, 4), eta_range=(1, 60), eta_start=60, widen=False
)


def labelled(dataset, held_back):
    paths = [path for path in sorted(dataset.glob("test/*/*")) if str(path) not in held_back]
    images = [read_image(path) for path in paths]
    masks = [dataset / "ground_truth" / p.parent.name / f"{p.stem}_mask.png" for p in paths]
    return images, [read_image(mask) > 0 if mask.exists() else images[0] < 0 for mask in masks]


def atoms(dataset):
    return [read_image(path) for path in sorted(dataset.glob("train/good/*"))]


@cache
def papers_answer(dataset, held_back):
    residual, (images, truths) = paper_residual(atoms(dataset), 5), labelled(dataset, held_back)
    found = {
        rule: learn_literally(residual, images, truths, replace(INPUTS, rule=rule))
        for rule in ("rising", "falling")
    }
    return max(found.items(), key=lambda pair: pair[1][2])


def check(result, rule, expected):
    learned = result["parameters"]
    assert learned.get("threshold_side", "universal") == rule
    cut = learned.get("min_regions") or learned["threshold"]
    assert (result["search"]["sparsity"], cut) == expected[:2]
    # The residual is summed in another order, which can round a pixel the other way.
    assert result["search"]["accuracy"] == pytest.approx(expected[2], abs=1e-4)


def train(service, dataset, method, **options):
    good = store_files(service, sorted(dataset.glob("train/good/*")))
    options = Options.of(method, keep=True, **options)
    result_of(wait_for_job(service, submit_training(service, "part", good, options)))
    with service.database.write() as connection:  # so coarse a recipe may be unfit
        activate_version(connection, "part", 1)
    return store_dataset(service, dataset)


def tune(service, stored, options):
    return result_of(wait_for_job(service, submit_tuning(service, "part", stored, options)))


def test_one_worker_then_several_with_one_killed_and_redis_restarted(fleet, redis_server, dataset):
    first, service = fleet.worker(), fleet.service()
    stored = train(service, dataset, "paper")
    alone = tune(service, stored, replace(OPTIONS, activate=False))
    expected = papers_answer(dataset, tuple(alone["held_back"]))
    check(alone, *expected)

    with service.database.write() as connection:
        connection.execute(tuning_tables.delete())

    def scores(state):
        with service.database.read() as connection:
            return [c for c in list_children(connection, job_id) if c.state is state]

    # While this transaction locks the table, a task can start but cannot store what it finds.
    with service.database.write() as connection:
        first.signal(signal.SIGSTOP)
        job_id = submit_tuning(service, "part", stored, OPTIONS)
        connection.execute(sa.text("LOCK TABLE tuning_tables IN EXCLUSIVE MODE"))
        first.signal(signal.SIGCONT)
        [victim] = wait_until(lambda: scores(State.RUNNING), "a task to start")
        first.kill()
    redis_server.kill()
    redis_server.start()
    fleet.worker(concurrency=2)
    together = result_of(wait_for_job(service, job_id))
    check(together, *expected)
    assert together["search"] == alone["search"]
    assert [each.id for each in scores(State.DONE) if each.losses] == [victim.id]


def test_a_run_outlives_its_terminal(site, dataset, cli):
    site.values |= {"concurrency": 1, "lease_s": 1}
    with Service(site.settings, KINDS) as service:
        train(service, dataset, "paper")
    watcher = site.service()

    def children():
        with watcher.database.read() as connection:
            runs = list_jobs(connection, kinds=["tune"])
            return list_children(connection, runs[0].id) if runs else []

    # A fine grid keeps the search going well past its first finished task.
    command = site.start("tune", "part", dataset, "--steps", 30, "--max-rounds", 1)
    command.until(lambda: any(each.finished for each in children()), "a finished task")
    command.kill()
    done = {each.id: each.attempt for each in children() if each.finished}
    assert len(done) < len(children())
    assert cli("jobs", "resume").code == 0
    assert cli("recipes", "activate", "part", 2).code == 0
    assert done.items() <= {each.id: each.attempt for each in children()}.items()


def test_the_universal_threshold_of_original(service, dataset):
    options = replace(OPTIONS, max_threshold=40)
    result = tune(service, train(service, dataset, "original", resolution=8), options)

    def small(image):
        return cv2.resize(image, (8, 8), interpolation=cv2.INTER_AREA)

    residual = paper_residual([small(atom) for atom in atoms(dataset)], 8)
    images, truths = labelled(dataset, result["held_back"])
    inputs = replace(INPUTS, rule="universal", eta_range=(1, 40), eta_start=20)
    check(result, "universal", learn_literally(residual, list(map(small, images)), truths, inputs))


def test_sparse_with_morphology_and_size_bounds(service, dataset, add_recipe, detector):
    add_recipe(service)
    shape = {"kernel_size_px": 3, "min_size_px": 4, "max_size_px": 60}
    options = replace(OPTIONS, threshold_side="falling", most_regions=4, beta=0.7, **shape)
    options = replace(options, max_rounds=1, held_back=0.7)
    result = tune(service, store_dataset(service, dataset), options)
    assert shape.items() <= result["parameters"].items()

    def residual(image, sparsity):
        view = detector.view(image)
        return detector.levels(view, detector.code(view, sparsity))

    inputs = replace(INPUTS, rule="falling", s_k=3, d_l=4, d_u=60, beta=0.7)
    inputs = replace(inputs, s2=1, eta_range=(1, 4), eta_start=4)
    expected = learn_literally(residual, *labelled(dataset, result["held_back"]), inputs)
    check(result, "falling", expected)
