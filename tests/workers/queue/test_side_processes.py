"""An embedded worker's jobs in other processes."""

import gc
import multiprocessing
import os

from sparsight.models import Detector
from sparsight.workers.examination import inspecting_version
from sparsight.workers.ingest.datasets import store_dataset
from sparsight.workers.jobs.evaluation import submit_evaluation
from sparsight.workers.jobs.training import prepare_training
from sparsight.workers.queue import side_processes
from sparsight.workers.queue.waiting import result_of, wait_for_job

from harness.inspecting import inspect
from harness.processes import wait_until


def test_no_trainings_model_stays_in_a_servers_memory(site, dataset, monkeypatch):
    def models():
        return {id(each) for each in gc.get_objects() if type(each) is Detector}

    site.values["concurrency"] = 1
    service = site.service()
    service.runs_a_line = True
    gc.disable()
    try:
        before = models()
        for _ in range(2):
            submit = prepare_training(
                service, "new", [dataset / "train/good"], {"method": "sparse"}
            )
            assert result_of(wait_for_job(service, submit()))["active"]
        # One that fans out, whose messages go through the parent.
        labelled = store_dataset(service, dataset)
        evaluation = submit_evaluation(service, inspecting_version(service, "new"), labelled)
        assert result_of(wait_for_job(service, evaluation))
        assert models() == before
    finally:
        gc.enable()
    assert multiprocessing.active_children()
    monkeypatch.setattr(side_processes, "_IDLE_S", 0)
    wait_until(lambda: not multiprocessing.active_children(), "the idle process to end")


def test_the_line_goes_on_after_a_hang_that_keeps_a_lock(site, add_recipe, dataset):
    site.values["inspection_limit_s"] = 0.2
    service = site.service()
    key, photo = add_recipe(service).contents.detector_key, min(dataset.glob("train/good/*"))
    path = service.storage.local_path(key)
    pipe, model = path.with_name("pipe"), path.rename(path.with_name("sound"))
    os.mkfifo(pipe)
    path.hardlink_to(pipe)
    try:
        (hung,) = inspect(service, [photo])
        assert "SPARSIGHT_INSPECTION_LIMIT_S" in hung.error
        model.replace(path)
        service.settings = service.settings.model_copy(update={"inspection_limit_s": 120})
        assert [each.verdict for each in inspect(service, [photo])] == ["pass"]
    finally:
        os.close(os.open(pipe, os.O_RDWR))  # which lets the hung thread end
        pipe.unlink()
