from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from sparsight.models.detection.records import Inspection, Region, Verdict
from sparsight.models.errors import UsageError
from sparsight.models.store.access import sessions, tokens
from sparsight.models.store.inspections import recording, reviews
from sparsight.models.store.inspections.results import Filter, get_results
from sparsight.models.store.inspections.review_queue import review_queue
from sparsight.models.store.inspections.reviews import Box, Decision
from sparsight.models.store.recipes import Contents, add_version
from sparsight.models.store.tables.base import utc_now

PARTS = {1: 0.3, 2: 4.0, 3: 1.2, 4: 0.95, 5: 6.0, 6: 2.0}
UNKNOWN = 5


def filled(service):
    with service.database.write() as connection:
        version = add_version(connection, "part", Contents(), note="", activate=True)
        frame = recording.NewInspection(name="a.png", key=service.storage.put(b"image"))
        recording.add_inspections(connection, version, dict.fromkeys([*PARTS, 7], frame))
        for id, score in PARTS.items():
            region = Region(1, 1, 5, 5, 25, score, "unknown" if id == UNKNOWN else "dent")
            verdict, regions = (Verdict.REJECT, (region,)) if score > 1 else (Verdict.PASS, ())
            found = Inspection(verdict, score, regions)
            recording.record_result(connection, id, found, shape=(80, 100))
    return service.database


def review(database, id, decision, reviewer="night shift", **more):
    with database.write() as connection:
        return reviews.add_review(connection, id, Decision(decision), reviewer=reviewer, **more)


def queue(database):
    with database.read() as connection:
        return [(case.result.id, case.why) for case in review_queue(connection, Filter()).cases]


def test_the_queue_is_ordered_and_follows_reviews_and_withdrawals(each_service):
    database = filled(each_service)
    whole = [(5, "unknown"), (4, "borderline"), (3, "borderline"), (6, "reject"), (2, "reject")]
    assert queue(database) == whole
    review(database, 5, "confirmed", type="crack")
    review(database, 4, "missed", boxes=[Box(90, 70, 10, 10, "chip")])
    assert queue(database) == whole[2:]
    review(database, 5, "withdrawn")
    assert queue(database) == [whole[0], *whole[2:]]
    with database.read() as connection:
        assert reviews.reviewed_types(connection, 1) == ["chip"]


def test_reviews_at_one_moment_all_stay_and_never_change_the_result(each_service):
    database = filled(each_service)
    with database.read() as connection:
        before = get_results(connection, [2])
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda name: review(database, 2, "false-alarm", name), "abcdef"))
    with database.read() as connection:
        history = reviews.review_history(connection, 2)
        assert sorted(each.reviewer for each in history) == list("abcdef")
        assert reviews.standing_reviews(connection, [2]) == {2: history[0]}
        assert get_results(connection, [2]) == before


def test_a_review_that_does_not_fit_is_refused_and_leaves_the_last_one_standing(service):
    database = filled(service)
    standing = review(database, 2, "confirmed")
    for id, decision, more, cause in [
        (1, "false-alarm", {}, "raised no alarm"),
        (7, "confirmed", {}, "no pass or reject"),
        (8, "confirmed", {}, "no inspection 8"),
        (3, "withdrawn", {}, "no review to withdraw"),
        (2, "missed", {}, "at least one box"),
        (2, "missed", {"boxes": [Box(95, 0, 10, 10)]}, "within the 100×80 image"),
        (1, "confirmed", {"type": "dent"}, "confirmed reject"),
        (2, "confirmed", {"type": "False_Alarm"}, "no type of defect"),
        (2, "confirmed", {"type": "a\0b"}, "control character"),
    ]:
        with pytest.raises(UsageError, match=cause):
            review(database, id, decision, **more)
    with database.read() as connection:
        assert reviews.standing_reviews(connection, list(PARTS)) == {2: standing}


def test_a_session_lasts_while_it_is_used_and_ends_when_idle(each_service, monkeypatch):
    database = each_service.database
    with database.write() as connection:
        secret = tokens.create_token(connection, "wall", tokens.Role.LINE)
        cookie = sessions.open_session(connection, tokens.authenticate(connection, secret))
    for days, signed_in in [(6, True), (12, True), (20, False)]:
        monkeypatch.setattr(sessions, "utc_now", lambda d=days: utc_now() + timedelta(days=d))
        assert (sessions.session_token(database, cookie) is not None) == signed_in
