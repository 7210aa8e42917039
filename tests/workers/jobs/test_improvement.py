"""Improving a recipe from reviews, on simulated parts whose truth is known."""

from dataclasses import dataclass, replace

import pytest
from sparsight.models.detection.options import Options
from sparsight.models.errors import UsageError
from sparsight.models.imaging.decoding import encode_image
from sparsight.models.imaging.simulator import DEFECT_TYPES, SimulatedPart
from sparsight.models.store import recipes
from sparsight.models.store.errors import ConflictError
from sparsight.models.store.examples import Role, examples_of
from sparsight.models.store.files.storage import StoredFile
from sparsight.models.store.inspections import reviews
from sparsight.models.store.inspections.recording import NewInspection
from sparsight.models.store.inspections.reviews import Box, Decision
from sparsight.models.store.learning.defect_types import get_type_set
from sparsight.workers import activation
from sparsight.workers.ingest.accepting import submit_inspections, wait_for_results
from sparsight.workers.jobs.improvement.findings import doubts_since
from sparsight.workers.jobs.improvement.replay import candidate_scores, submit_comparison
from sparsight.workers.jobs.improvement.review_examples import (
    FAR_OVER,
    LONE,
    find_examples,
    uncorroborated,
)
from sparsight.workers.jobs.improvement.run import submit_improvement
from sparsight.workers.jobs.training import submit_training
from sparsight.workers.jobs.tuning.run import move_limit
from sparsight.workers.queue.waiting import result_of, wait_for_job
from sparsight.workers.service import Service

PART = SimulatedPart((96, 128))


def good(index):
    return PART.render(500 + index).image


def marked(index):
    """A good part with the same dark mark each time: a new stamp, or a recurring defect."""
    image = good(index)
    image[20:27, 50:60] //= 2
    return image


def defective(index, defect="melt"):
    return PART.render(600 + index, defect, strength=1.0).image


@dataclass
class Plant:
    service: Service

    def version(self, number=None):
        with self.service.database.read() as connection:
            return recipes.get_version(connection, "part", number)

    def types(self, number):
        with self.service.database.read() as connection:
            return get_type_set(connection, self.version(number)).report["training_crops"]

    def inspect(self, images, decision=None, version=None, **more):
        frames = [
            NewInspection(name="a.png", key=self.service.storage.put(encode_image(i)))
            for i in images
        ]
        ids = submit_inspections(self.service, self.version(version), frames)
        results = wait_for_results(self.service, ids)
        for id in ids if decision else ():
            self.review(id, decision, **more)
        return results

    def review(self, id, decision, **more):
        with self.service.database.write() as connection:
            reviews.add_review(connection, id, Decision(decision), reviewer="tester", **more)

    def improve(self, version=None, **how):
        job_id = submit_improvement(self.service, self.version(version), **how)
        return result_of(wait_for_job(self.service, job_id))


@pytest.fixture
def plant(service, add_recipe):
    add_recipe(service)
    return Plant(service)


def test_false_alarms_are_learned_and_defects_stay_rejected(plant):
    with pytest.raises(UsageError, match="nothing to learn"):
        plant.improve()
    alarms = plant.inspect(map(marked, range(4)), "false-alarm")
    plant.inspect(map(defective, range(2)), "confirmed")
    [unseen] = plant.inspect([marked(9)])
    outcome = plant.improve()
    assert (outcome["refusal"], outcome["version"]) == (None, 2)
    assert outcome["learned"] == [result.id for result in alarms]
    assert {part["id"] for part in outcome["changes"]} == {*outcome["learned"], unseen.id}
    assert outcome["after"] == {"rejected": 2, "escapes": 0, "false_rejects": 0}
    assert plant.version().number == 1
    again = plant.inspect([marked(9), defective(0)], version=2)
    assert [result.verdict for result in again] == ["pass", "reject"]


@pytest.mark.parametrize("defect", DEFECT_TYPES)
def test_one_wrong_key_teaches_no_defect(plant, defect):
    [wrong] = plant.inspect([defective(0, defect)], "false-alarm")
    alone = plant.improve()
    assert (alone["version"], [each["id"] for each in alone["left_out"]]) == (None, [wrong.id])
    alarms = plant.inspect(map(marked, range(4)), "false-alarm")
    among_others = plant.improve()
    assert {part["id"] for part in among_others["changes"]} == {each.id for each in alarms}
    taught = plant.service.database.query(examples_of, plant.version(2).id)
    assert [(e.role, e.key) for e in taught] == [(Role.FALSE_ALARM, e.image_key) for e in alarms]


def test_a_faint_lone_alarm_is_learned_only_when_it_is_picked(plant):
    [seen] = plant.inspect([defective(0)])
    move_limit(plant.service, "part", seen.score / 1.2)
    [faint] = plant.inspect([defective(0)], "false-alarm")
    assert 1 < faint.score < 2
    assert plant.improve()["left_out"] == [{"id": faint.id, "reason": LONE}]
    assert uncorroborated([faint], FAR_OVER) == []


def test_a_recurring_mark_does_not_vouch_for_a_defect_beside_it(plant):
    both = marked(5)
    both[60:66, 70:78] //= 2
    *_, mixed = results = plant.inspect([marked(0), marked(1), both])
    empty = replace(mixed, id=0, regions=(), reason="no part")
    assert uncorroborated([*results, empty]) == [mixed.id, empty.id]


def test_no_way_activates_a_version_that_passes_a_confirmed_defect_unasked(plant):
    service, [defect] = plant.service, plant.inspect([marked(9)], "confirmed")
    named = f"passes confirmed defects .*inspection {defect.id}"
    with pytest.raises(ConflictError, match=named):
        move_limit(service, "part", 1.2 * defect.score)
    files = [StoredFile("a.png", service.storage.put(encode_image(marked(i)))) for i in range(6)]
    job_id = submit_training(service, "part", files, Options.of("sparse"))
    trained = result_of(wait_for_job(service, job_id))
    assert (trained["version"], trained["active"], bool(trained["objection"])) == (2, False, True)
    with pytest.raises(ConflictError, match=named):
        activation.activate(service, "part", 2, note="")
    assert activation.activate(service, "part", 2, note="", allow_escapes=True).active
    assert activation.activate(service, "part", 1, note="").active
    with pytest.raises(ConflictError, match=named):
        activation.roll_back(service, "part", note="")
    assert plant.version().number == 1


def test_a_candidate_that_passes_a_confirmed_defect_never_becomes_a_version(plant):
    alarms = plant.inspect(map(marked, range(4)), "false-alarm")
    [defect] = plant.inspect([marked(9)], "confirmed")
    refused = plant.improve()
    assert refused["version"] is None
    assert f"defects that version 1 rejects (inspection {defect.id})" in refused["refusal"]
    assert f"learned as good (inspection {alarms[0].id}, " in refused["refusal"]
    with pytest.raises(UsageError, match="no version 2"):
        plant.version(2)
    assert plant.improve(allow_escapes=[defect.id])["version"] == 2
    assert "confirmed defects that it passes: 1" in plant.version(2).note


def test_a_corrected_review_is_unlearned(plant):
    alarms = plant.inspect(map(marked, range(4)), "false-alarm")
    first = plant.improve()
    activation.activate(plant.service, "part", 2, note="")
    for result, decision in zip(alarms, ["withdrawn", *["confirmed"] * 3], strict=True):
        plant.review(result.id, decision)
    with plant.service.database.read() as connection:
        assert doubts_since(connection, plant.version(2), first) == first["learned"]
    second = plant.improve(version=2)
    assert len(second["retracted"]) == 4
    assert (second["before"]["escapes"], second["after"]["escapes"]) == (3, 0)


def test_an_image_that_any_review_calls_defective_cannot_be_learned(plant):
    [first] = plant.inspect([marked(0)], "false-alarm")
    plant.inspect([marked(0)], "confirmed")
    with plant.service.database.read() as connection:
        assert not find_examples(plant.service, connection, plant.version()).false_alarms
    with pytest.raises(UsageError, match=f"inspection {first.id} cannot be learned"):
        plant.improve(learn=[first.id])
    assert (plant.improve()["learned"], plant.version().number) == ([], 1)


def test_a_missed_defect_lowers_the_limit(plant):
    [seen] = plant.inspect([defective(0)])
    move_limit(plant.service, "part", 1.2 * seen.score)
    [missed] = plant.inspect([defective(0)], "missed", boxes=[Box(10, 10, 20, 20)])
    plant.inspect(map(good, range(4)))
    outcome = plant.improve()
    assert [(part["id"], part["after"]) for part in outcome["changes"]] == [(missed.id, "reject")]
    assert 0.9 * seen.score < plant.version(3).contents.limit_scale < seen.score
    job_id = submit_comparison(plant.service, plant.version(3), plant.version(2))
    back = result_of(wait_for_job(plant.service, job_id))
    assert [part["id"] for part in back["escapes"]] == [missed.id]
    assert back["score_ratio"] == pytest.approx(1 / (1.2 * 1.03), rel=0.01)


def test_a_defect_that_the_live_version_misses_too_blocks_nothing(plant):
    [unseen] = plant.inspect([good(20)], "missed", boxes=[Box(10, 10, 20, 20)])
    plant.inspect(map(good, range(21, 29)), "confirmed")
    alarms = plant.inspect(map(marked, range(4)), "false-alarm")
    outcome = plant.improve()
    assert (outcome["refusal"], outcome["learned"]) == (None, [each.id for each in alarms])
    assert ([part["id"] for part in outcome["escapes"]], outcome["new_escapes"]) == (
        [unseen.id],
        [],
    )
    assert f"version 1 passes too (inspection {unseen.id})" in outcome["notes"][-1]
    assert activation.activate(plant.service, "part", 2, note="").active


def test_a_pass_without_a_review_does_not_hold_the_limit_but_is_asked_for(plant):
    twin = defective(0)
    twin[0, 0] ^= 1
    [seen] = plant.inspect([defective(0)])
    move_limit(plant.service, "part", 1.2 * seen.score)
    plant.inspect([defective(0)], "missed", boxes=[Box(10, 10, 20, 20)])
    [unreviewed] = plant.inspect([twin])
    outcome = plant.improve()
    assert (outcome["after"]["escapes"], outcome["to_review"]) == (0, [unreviewed.id])


def test_reviews_teach_and_a_changed_review_stops_activation_until_it_is_unlearned(plant):
    service = plant.service
    defects = plant.inspect(map(defective, range(3)), "confirmed")
    alarms = plant.inspect(map(marked, range(2)), "false-alarm")
    assert plant.improve()["teaching"]["defects"] == 3
    scores = service.database.query(candidate_scores, [plant.version(2)])
    assert {id for id, score in scores.items() if score >= 1} == {each.id for each in defects}
    assert set(scores) == {each.id for each in (*defects, *alarms)}

    plant.review(defects[0].id, "withdrawn")
    changed = f"reviews that have changed .inspection {defects[0].id}"
    with pytest.raises(activation.EscapesError, match=changed):
        activation.activate(service, "part", 2, note="")
    with pytest.raises(activation.EscapesError, match=changed):
        move_limit(service, "part", 0.9, version=2)
    assert plant.improve(version=2)["teaching"]["defects"] == 2
    assert activation.activate(service, "part", 3, note="").active


def test_types_set_in_reviews_become_the_first_types_of_a_recipe(plant):
    for name in ("melt", "plus_metal"):
        for result in plant.inspect(defective(index, name) for index in range(5)):
            if result.regions:
                plant.review(result.id, "confirmed", type=name)
    assert plant.improve()["version"] == 2
    assert list(plant.types(2)) == ["melt", "plus_metal"]


def test_a_corrected_type_is_unlearned(plant):
    parts = plant.inspect(defective(index) for index in range(12))
    ids = [result.id for result in parts if result.regions][:6]
    for id, name in zip(ids, ["dent", "dent", "dent", "pit", "pit", "dnet"], strict=True):
        plant.review(id, "confirmed", type=name)
    assert plant.types(plant.improve()["version"]) == {"dent": 3, "dnet": 1, "pit": 2}
    plant.review(ids[0], "withdrawn")
    plant.review(ids[1], "confirmed", region_types=[])
    plant.review(ids[5], "confirmed", type="dent")
    corrected = plant.improve(version=2)
    assert corrected["refusal"] is None, corrected["notes"]
    assert plant.types(3) == {"dent": 2, "pit": 2}
    assert "learned nothing" in plant.improve(version=3)["refusal"]
