import pytest
from sparsight.models.monitoring.alarms import ARRIVALS, LineState, line_alarms


def titles(quiet_s=None, **changes):
    running = {"arrivals_s": range(1, 200), "finished_s": 1, "waiting": 1, "oldest_s": 0.2}
    line = LineState(**running | {"workers": 1, "errors": [None] * 5} | changes)
    return [alarm.title for alarm in line_alarms(line, quiet_s=quiet_s)]


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, []),
        ({"arrivals_s": [], "finished_s": None, "errors": []}, []),
        ({"workers": 0}, ["Images are not being inspected"]),
        ({"oldest_s": 30, "finished_s": 31}, ["Images are not being inspected"]),
        ({"oldest_s": 90}, ["Inspection is falling behind"]),
        ({"errors": ["wrong size"] * 3}, ["Images cannot be inspected"]),
        ({"errors": ["wrong size", None, "wrong size"]}, []),
        ({"arrivals_s": range(30, 200), "finished_s": 30}, ["No image for 30 s"]),
        ({"quiet_s": 5, "arrivals_s": range(6, 200)}, ["No image for 6 s"]),
    ],
)
def test_each_fault_has_its_alarm(changes, expected):
    assert titles(**changes) == expected


def test_silence_is_judged_by_the_rhythm_of_the_line():
    assert not titles(arrivals_s=range(100, 6000, 60))
    trays = [50 + 60 * tray + 0.1 * part for tray in range(10) for part in range(20)]
    assert not titles(arrivals_s=trays)
    after_a_night = [*range(40, 140), *range(50_000, 50_100)]
    assert titles(arrivals_s=after_a_night) == ["No image for 40 s"]
    two_old_stops = [*range(40, 640), *range(1000, 1100), *range(1460, 1700)]
    assert titles(arrivals_s=two_old_stops) == ["No image for 40 s"]


@pytest.mark.parametrize("size", [40, 300])
@pytest.mark.parametrize("trays", [1, 2, 3, 4, 50])
def test_the_pause_between_trays_is_no_stoppage_but_a_missing_tray_is(size, trays):
    ages = [30 * tray + 2 * part / size for tray in range(trays) for part in range(size)][:ARRIVALS]
    assert not titles(arrivals_s=[29 + age for age in ages])
    assert titles(arrivals_s=[100 + age for age in ages]) == ["No image for 100 s"]
