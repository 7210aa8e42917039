from datetime import UTC, datetime

import pytest
from sparsight.models.store.inspections.frozen_cameras import FrozenCamera, frozen_cameras
from sparsight.models.store.inspections.recording import NewInspection, Origin
from sparsight.models.store.inspections.trials import TRIAL_LINE
from sparsight.workers.ingest.accepting import wait_for_results
from sparsight.workers.ingest.gate import Gate, Limits
from sparsight.workers.queue.control import retry_job


class Line:
    def __init__(self, service, version, shots):
        self.service, self.version, self.shots = service, version, shots

    def send(self, *frames, key=None, line="A", camera=None, old=False, second=None):
        """Each frame is (shot, part id). For each, whether it was refused as frozen."""
        images = [
            NewInspection(
                name="frame",
                read=self.shots[shot].read_bytes,
                origin=Origin(
                    part_id=part_id,
                    line=line,
                    camera=camera,
                    captured_at=second and datetime.fromtimestamp(second, UTC),
                ),
                folder=second and "/in",
                old=old,
            )
            for shot, part_id in frames
        ]
        self.ids = Gate(self.service, Limits()).accept(self.version, images, key)
        return self.refused()

    def refused(self):
        results = wait_for_results(self.service, self.ids)
        assert all(each.verdict != "error" or "is frozen" in each.error for each in results)
        return [each.verdict == "error" for each in results]

    def alarms(self):
        return self.service.database.query(frozen_cameras, since=datetime(2000, 1, 1, tzinfo=UTC))


@pytest.fixture
def line(each_service, add_recipe, dataset):
    return Line(each_service, add_recipe(each_service), sorted(dataset.glob("train/good/*")))


def test_one_picture_judges_one_part(line):
    assert line.send((0, "1"), (0, "2"), (0, "3")) == [False, True, True]
    assert line.send((1, "3"), camera="side") == [False]
    assert line.send((0, "3")) == [True]  # resent, after another camera's frame
    retry_job(line.service, line.ids[0])
    assert line.refused() == [True]
    assert line.alarms() == [FrozenCamera("A", "", 3)]
    assert line.send((1, "4"), (0, "5")) == [False, False]
    assert line.alarms() == []


def test_resends_trials_and_copies_are_inspected(line):
    assert line.send((0, "1"), key="k") == line.send((0, "1")) == [False]
    assert line.send((1, "2")) == line.send((0, "1"), key="k") == line.send((1, "2")) == [False]
    assert line.send((1, None), (1, None)) == [False, False]
    for name in (None, TRIAL_LINE):
        assert line.send((0, "1"), (0, "2"), line=name) == [False, False]
    assert line.send((1, "7"), line="B") == [False]
    assert line.alarms() == []


def test_a_hot_folders_old_files_are_compared_in_the_order_of_their_times(line):
    assert line.send((0, "1"), second=1) == [False]
    assert line.send((0, "2"), old=True, second=2) == [True]  # after a restart
    assert line.send((1, "8"), second=8) == [False]
    assert line.send((0, "3"), old=True, second=3) == [True]
    assert line.send((1, "9"), second=9) == [True]
    assert line.send((1, "4"), old=True, second=4) == [False]
    assert line.send((2, "10"), (1, "11"), second=10) == [False, False]
