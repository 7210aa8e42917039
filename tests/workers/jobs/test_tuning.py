"""Tuning jobs on the embedded worker. The system tests compare them with the oracle."""

import re
import shutil
import threading
from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np
import pytest
import sqlalchemy as sa
from sparsight.models import Detector, read_image
from sparsight.models.errors import UsageError
from sparsight.models.imaging.decoding import encode_image
from sparsight.models.store.inspections.recording import NewInspection
from sparsight.models.store.jobs.records import State, get_job, list_children
from sparsight.models.store.learning.tuning import list_rounds
from sparsight.models.store.recipes import Contents, add_version, get_version, list_versions
from sparsight.models.store.tables.tuning import tuning_accuracies, tuning_images, tuning_tables
from sparsight.models.tuning.options import TuningOptions
from sparsight.workers.activation import EscapesError
from sparsight.workers.ingest.accepting import submit_inspections
from sparsight.workers.ingest.datasets import StoredDataset, store_dataset
from sparsight.workers.jobs.evaluation import submit_evaluation
from sparsight.workers.jobs.training import store_detector
from sparsight.workers.jobs.tuning import tasks
from sparsight.workers.jobs.tuning.plan import make_plan
from sparsight.workers.jobs.tuning.run import move_limit, submit_tuning
from sparsight.workers.queue import embedded
from sparsight.workers.queue.control import cancel_job, retry_job
from sparsight.workers.queue.kinds import Queue
from sparsight.workers.queue.waiting import JobError, result_of, wait_for_job

from harness.processes import wait_until

QUICK = TuningOptions(steps=3, max_rounds=2, most_regions=8, max_sparsity=3, held_back=0.4)


def finish(service, job_id):
    return result_of(wait_for_job(service, job_id))


def tune(service, stored, **options):
    return finish(service, submit_tuning(service, "part", stored, replace(QUICK, **options)))


def read(service, query, *arguments):
    with service.database.read() as connection:
        return query(connection, *arguments)


def image_accuracies(connection, job_id, round_number):
    images, own, found = tuning_images.c, tuning_accuracies.c, defaultdict(list)
    query = sa.select(images.name, own.accuracy).order_by(own.candidate)
    query = query.where(images.job_id == job_id, own.job_id == job_id, own.image == images.image)
    for name, accuracy in connection.execute(query.where(own.round == round_number)):
        found[name].append(accuracy)
    return found


@pytest.fixture
def stored(service, add_recipe, dataset):
    add_recipe(service)
    return store_dataset(service, dataset)


class Watch:
    """Counts evaluations, and holds up the one numbered `pause_at` until `go` is set."""

    def __init__(self, monkeypatch, pause_at=None):
        self.evaluations = Counter()
        self.paused, self.go = threading.Event(), threading.Event()
        real, lock = tasks.score_image, threading.Lock()

        def watched(detector, image, *arguments, **options):
            for sparsity, table in real(detector, image, *arguments, **options):
                with lock:
                    self.evaluations[image.tobytes(), sparsity] += 1
                    pause = pause_at is not None and self.evaluations.total() >= pause_at
                if pause:
                    self.paused.set()
                    assert self.go.wait(90)
                yield sparsity, table

        monkeypatch.setattr(tasks, "score_image", watched)


def test_a_run_is_recorded_and_reports_what_evaluate_measures(
    each_service, add_recipe, dataset, monkeypatch
):
    service, watch = each_service, Watch(monkeypatch)
    first, stored = add_recipe(service), store_dataset(service, dataset)
    result = tune(service, stored)

    tuned = read(service, get_version, "part", 2)
    assert tuned.active == result["activated"]
    learned = service.loader.detector(tuned).options
    assert (learned.sparsity, learned.min_regions, learned.threshold_side) == tuple(
        result["parameters"][name] for name in ("sparsity", "min_regions", "threshold_side")
    )
    assert tuned.contents.detector_key != first.contents.detector_key
    assert tuned.contents.report["choice"] == first.contents.report["choice"] is not None
    held = StoredDataset(tuple(s for s in stored.samples if s.file.name in result["held_back"]))
    for version, when in ((first, "before"), (tuned, "after")):
        measured = finish(service, submit_evaluation(service, version, held, sheet=False))
        assert result[f"accuracy_{when}"] == pytest.approx(measured["weighted_accuracy"])
        assert result["empty_mask_accuracy"] == measured["empty_mask_accuracy"]
        for errors in ("escapes", "false_rejects"):
            assert result[f"verdicts_{when}"][errors] == measured[errors]["count"]

    rounds = read(service, list_rounds, result["job"])
    assert [each.number for each in rounds] == list(range(1, result["search"]["rounds"] + 1))
    for each in rounds:
        by_image = read(service, image_accuracies, result["job"], each.number)
        assert set(by_image) == {s.file.name for s in stored.samples} - set(result["held_back"])
        means = [sum(column) / len(column) for column in zip(*by_image.values(), strict=True)]
        assert [trial.accuracy for trial in each.trials] == pytest.approx(means)
    assert set(watch.evaluations.values()) == {1}
    assert result["search"]["evaluations"] == len(watch.evaluations)


def test_held_back_images_choose_nothing(service, stored):
    first = tune(service, stored, cost_ratio=2.0, activate=False)
    assert not first["activated"]
    # Labelling a held-back good image anew would change the split, so change only a mask.
    blank = read_image(stored.samples[0].file.name) < 0
    blank[:4, :4] = True
    corner = service.storage.put(encode_image(blank))
    altered = tuple(
        replace(sample, label=replace(sample.label, mask=corner))
        if sample.label and sample.file.name in first["held_back"]
        else sample
        for sample in stored.samples
    )
    second = tune(service, StoredDataset(altered), cost_ratio=2.0, activate=False)
    assert second["accuracy_after"] != first["accuracy_after"]
    for name in ("parameters", "search", "trade_off", "held_back"):
        assert second[name] == first[name]


def test_the_trade_off_shows_what_each_limit_really_does(service, stored, detector):
    result = tune(service, stored, search=False, cost_ratio=2.0)
    samples = [each for each in stored.samples if each.file.name not in result["held_back"]]
    for point in result["trade_off"]:
        moved = detector.with_limit(point["limit_scale"])
        outcomes = Counter(
            (each.defect_type is None, moved.inspect(read_image(each.file.name)).verdict)
            for each in samples
        )
        assert point["escapes"] == outcomes[False, "pass"]
        trained = sum(score >= point["limit_scale"] for score in detector.report.scores)
        assert point["false_rejects"] == outcomes[True, "reject"] + trained


def test_a_worse_version_stays_inactive_and_an_equal_one_is_activated(service, stored):
    # One region at the lowest threshold is the whole frame.
    worse = tune(service, stored, threshold_side="rising", most_regions=1)
    assert not worse["activated"]
    assert worse["accuracy_after"] <= worse["empty_mask_accuracy"]
    assert re.search("accuracy fell|no better than an empty one", worse["reason"])
    assert read(service, get_version, "part").number == 1

    move_limit(service, "part", 50.0, allow_escapes=True)
    better = tune(service, stored, search=False, escape_rate=0.01)
    assert better["verdicts_before"]["escapes"] > better["verdicts_after"]["escapes"]
    assert better["accuracy_after"] == better["accuracy_before"]
    assert "vouch for an escape rate of 20.0% at best" in better["notes"][0]
    active = read(service, get_version, "part")
    assert (better["activated"], active.number) == (True, 4)
    assert active.contents.limit_scale == better["parameters"]["limit_scale"] < 50
    assert (
        active.contents.detector_key == read(service, get_version, "part", 1).contents.detector_key
    )


def test_sixteen_good_images_are_too_few_to_activate_a_new_detector(service, stored):
    result = tune(service, stored, search=False, cost_ratio=2.0, min_size_px=2)
    rates = result["rates_after"]
    assert (rates["labelled_false_rejects"]["total"], rates["false_rejects"]["total"]) == (4, 16)
    assert rates["false_rejects"]["high"] > 0.2
    assert not result["activated"]
    assert "of 16 good images" in result["reason"]


def test_defects_outside_the_region_of_interest_are_no_escapes(service, dataset):
    good = [read_image(path) for path in sorted((dataset / "train/good").iterdir())]
    roi = np.zeros((96, 128), bool)
    roi[:, :64] = True
    contents = Contents(**store_detector(service, Detector.train(good, "sparse", roi=roi)))
    service.database.commit(add_version, "part", contents, note="", activate=True)
    samples = store_dataset(service, dataset).samples
    clean = tuple(each for each in samples if each.defect_type is None)

    def stained(index, x):
        image, mask = read_image(clean[index].file.name).copy(), np.zeros_like(roi)
        mask[42:52, x : x + 10] = True
        image[mask] = 255 - image[mask] // 4
        key, mask_key = (service.storage.put(encode_image(each)) for each in (image, mask))
        file = replace(clean[0].file, name=f"{x}-{index}.png", key=key)
        return replace(samples[-1], file=file, label=replace(samples[-1].label, mask=mask_key))

    inside, outside = (tuple(stained(index, x) for index in range(4)) for x in (35, 90))
    goal = {"search": False, "escape_rate": 0.01}
    result = tune(service, StoredDataset(clean + inside + outside), **goal)
    assert result["outside"] == [each.file.name for each in outside]
    assert result["parameters"]["limit_scale"] >= 1
    assert result["verdicts_after"]["escapes"] == 0
    assert result["verdicts_after"]["defective"] + result["trade_off"][0]["defective"] == 4
    with pytest.raises(UsageError, match="every defect to tune on lies outside"):
        tune(service, StoredDataset(clean + outside), **goal)


def test_a_lower_sparsity_that_only_ties_is_not_taken(service, stored):
    # No region is this large, so every candidate marks nothing.
    result = tune(service, stored, steps=2, max_rounds=1, min_size_px=500, max_size_px=500)
    assert result["search"]["sparsity"] == 0.0001
    assert result["parameters"]["sparsity"] == result["parameters_before"]["sparsity"]
    assert result["atoms_after"] == result["atoms_before"] > 0
    assert "the recipe keeps its own" in result["notes"][0]


def test_a_version_activated_meanwhile_is_left_active(service, stored, monkeypatch):
    watch, same = (
        Watch(monkeypatch, pause_at=1),
        read(service, get_version, "part").contents.options,
    )
    pinned = {"min_sparsity": same["sparsity"], "max_sparsity": same["sparsity"]}
    pinned |= {"fewest_regions": same["min_regions"], "most_regions": same["min_regions"]}
    options = replace(QUICK, threshold_side=same["threshold_side"], **pinned)
    job_id = submit_tuning(service, "part", stored, options)
    assert watch.paused.wait(60)
    assert submit_tuning(service, "part", stored, options) == job_id
    move_limit(service, "part", 1.5)
    watch.go.set()
    result = finish(service, job_id)
    assert "version 1, which is not the active one" in result["reason"]
    assert read(service, get_version, "part").number == 2


@pytest.mark.parametrize("again", ["retry", "submit"])
def test_a_cancelled_run_goes_on_without_redoing_its_work(service, stored, monkeypatch, again):
    # The first round has 66 evaluations, of which three threads hold 33 at most.
    watch, options = Watch(monkeypatch, pause_at=50), replace(QUICK, steps=10, max_rounds=1)
    job_id = submit_tuning(service, "part", stored, options)
    assert watch.paused.wait(60)
    cancel_job(service, job_id)
    kept = read(service, lambda each: each.scalar(sa.func.count(tuning_tables.c.image)))
    assert kept >= 10
    watch.go.set()
    assert len(read(service, list_versions, "part")) == 1

    monkeypatch.undo()
    watch = Watch(monkeypatch)
    if again == "retry":
        retry_job(service, job_id)
    else:
        job_id = submit_tuning(service, "part", stored, options)
    assert finish(service, job_id)["search"]["evaluations"] == kept + watch.evaluations.total()


def test_scoring_gives_way_to_an_inspection(service, stored, monkeypatch):
    monkeypatch.setattr(tasks, "_LOOK_EVERY_S", 0)
    # The inspection's own slots are busy until a scoring task has seen it wait.
    seen, has_slot, waits = threading.Event(), embedded._Mailbox.has_slot, tasks._inspection_waits

    def looking(service):
        if found := waits(service):
            seen.set()
        return found

    monkeypatch.setattr(tasks, "_inspection_waits", looking)
    monkeypatch.setattr(
        embedded._Mailbox,
        "has_slot",
        lambda box, queue: has_slot(box, queue) and (queue != Queue.INSPECT or seen.is_set()),
    )
    watch = Watch(monkeypatch, pause_at=1)
    job_id = submit_tuning(service, "part", stored, replace(QUICK, steps=10, max_rounds=1))
    slots = service.settings.concurrency + 1
    wait_until(lambda: watch.evaluations.total() == slots, "every thread to be scoring")
    frames = [NewInspection(name="frame", key=stored.samples[0].file.key)]
    [inspection_id] = submit_inspections(service, read(service, get_version, "part"), frames)
    watch.go.set()
    finish(service, job_id)
    started = read(service, get_job, inspection_id).started_at
    interrupted = [each for each in read(service, list_children, job_id) if each.round]
    assert interrupted
    assert started < max(each.finished_at for each in interrupted)
    assert set(watch.evaluations.values()) == {1}


@pytest.mark.parametrize("part", ["searched", "held back", "without a mask"])
def test_an_unreadable_image_stops_the_run_by_name(service, stored, part):
    bad = replace(stored.samples[0].file, name="torn.png", key=service.storage.put(b"\x89PNG"))
    label = None if part == "without a mask" else stored.samples[-1].label
    samples = (*stored.samples, replace(stored.samples[-1], file=bad, label=label))
    for seed in range(100):
        options = replace(QUICK, seed=seed)
        plan = make_plan(read(service, get_version, "part"), StoredDataset(samples), options, ())
        if (len(samples) - 1 in plan.held_back) == (part == "held back"):
            break
    job = wait_for_job(service, submit_tuning(service, "part", StoredDataset(samples), options))
    with pytest.raises(JobError, match=r"^torn\.png: "):
        result_of(job)
    assert (job.state, job.round) == (State.FAILED, 1)
    assert len(read(service, list_versions, "part")) == 1


def test_the_defects_of_a_tuning_guard_later_activations(service, stored):
    tune(service, stored, search=False, escape_rate=0.2, activate=False)
    with pytest.raises(EscapesError, match="passes labelled defects that version 1 does not"):
        move_limit(service, "part", 100)
    taught = [sample.file.key for sample in stored.samples if sample.defect_type]
    with pytest.raises(UsageError, match="was taught all of these defects"):
        make_plan(read(service, get_version, "part"), stored, QUICK, taught)


def test_sets_that_cannot_tune_are_refused_at_once(service, stored, dataset, tmp_path):
    good = tuple(each for each in stored.samples if each.defect_type is None)
    defective = tuple(each for each in stored.samples if each.defect_type is not None)
    with pytest.raises(UsageError, match="at least two different defective images"):
        tune(service, StoredDataset(good + defective[:1] * 3))
    shutil.copytree(dataset / "train/good", tmp_path / "again/good")
    trained_on = store_dataset(service, tmp_path / "again").samples
    with pytest.raises(UsageError, match="two good ones that the recipe was not trained on"):
        tune(service, StoredDataset(trained_on + defective), cost_ratio=5.0)
    with pytest.raises(UsageError, match="scale must be from"):
        move_limit(service, "part", float("nan"))

    unmasked = tuple(replace(each, label=None) for each in defective)
    result = tune(service, StoredDataset(good + unmasked + trained_on), cost_ratio=5.0)
    assert (result["search"], result["accuracy_after"]) == (None, None)
    assert result["trade_off"][0]["good"] == 2 + 12
    assert "only the limit is set" in result["notes"][0]
    assert "trained on 12 of these images" in result["notes"][1]
