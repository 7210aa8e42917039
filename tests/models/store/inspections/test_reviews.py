from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import timedelta

import pytest
from sparsight.models.detection.records import Inspection, Region, Verdict
from sparsight.models.errors import UsageError
from sparsight.models.store.access import sessions, tokens
from sparsight.models.store.errors import ConflictError
from sparsight.models.store.inspections import recording, review_claims, reviews
from sparsight.models.store.inspections.results import Filter, get_results
from sparsight.models.store.inspections.review_queue import review_queue
from sparsight.models.store.inspections.reviews import Box, Decision
from sparsight.models.store.learning.type_names import change_type_name, list_type_names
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
            regions += (Region(20, 20, 5, 5, 25, 1.5),) if id == 6 else ()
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


def test_a_frame_that_is_rejected_whole_is_not_borderline(each_service):
    database = filled(each_service)
    black = Inspection(Verdict.REJECT, 1.0, (Region(0, 0, 100, 80, 8000, 1.0),), "it is black")
    with database.write() as connection:
        recording.record_result(connection, 7, black, shape=(80, 100))
    assert queue(database)[1:4] == [(4, "borderline"), (3, "borderline"), (7, "reject")]


def history(database, id):
    return database.query(reviews.review_history, id)


def keys(database):
    return {each.name: each.digit for each in database.query(list_type_names, 1)}


def test_of_reviews_at_one_moment_one_stands_and_the_others_are_told(each_service):
    database = filled(each_service)
    before = database.query(get_results, [2])
    with ThreadPoolExecutor(6) as pool:
        tries = [pool.submit(review, database, 2, "false-alarm", name) for name in "abcdef"]
    [stored] = history(database, 2)
    refusals = [str(each.exception()) for each in tries if each.exception()]
    assert [text.startswith(f"{stored.reviewer} has reviewed") for text in refusals] == [True] * 5
    assert database.query(get_results, [2]) == before


def test_undo_takes_back_only_ones_own_review_and_restores_the_one_before(each_service):
    database = filled(each_service)
    first = review(database, 2, "confirmed", "ana", type="chip")
    for who, decision, seen in [("ben", "withdrawn", first.id), ("ana", "false-alarm", 0)]:
        with pytest.raises(ConflictError, match="ana has reviewed inspection 2 as confirmed"):
            review(database, 2, decision, who, replaces=seen)
    assert review(database, 2, "false-alarm", "ben", replaces=first.id).replaces == first.id
    review(database, 2, "withdrawn", "ben")
    restored = history(database, 2)[0]
    assert replace(restored, id=first.id) == first
    assert database.query(reviews.standing_reviews, [2]) == {2: restored}
    review(database, 2, "withdrawn", "ana")
    assert database.query(reviews.standing_reviews, [2]) == {}


def test_types_and_boxes_keep_each_other_while_the_part_is_defective(service):
    database, box = filled(service), Box(50, 50, 9, 9, "hole")
    review(database, 6, "confirmed", region_types=["chip", "Crack"])
    assert review(database, 6, "missed", boxes=[box]).region_types == ("chip", "Crack")
    review(database, 6, "confirmed", type="CRACK")
    [both] = database.query(reviews.recipe_reviews, 1)
    assert both.typed_boxes == [box, Box(1, 1, 5, 5, "Crack"), Box(20, 20, 5, 5, "Crack")]
    assert review(database, 6, "confirmed", boxes=[]).decision == "confirmed"
    cleared = review(database, 6, "false-alarm")
    assert (cleared.region_types, cleared.boxes) == ((), ())


def test_a_type_keeps_its_key_through_undo_renaming_and_merging(each_service):
    database = filled(each_service)
    for id, name in [(2, "scratch"), (3, "Chip"), (5, " chip "), (6, "burr")]:
        review(database, id, "confirmed", type=name)
    review(database, 2, "withdrawn")
    assert keys(database) == {"scratch": 1, "Chip": 2, "burr": 3}
    with pytest.raises(ConflictError, match="merge the two"):
        database.commit(change_type_name, 1, "chip", "Burr")
    database.commit(change_type_name, 1, "chip", "notch")
    assert keys(database) == {"scratch": 1, "notch": 2, "burr": 3}
    database.commit(change_type_name, 1, "notch", "burr", merge=True)
    review(database, 2, "confirmed", type="dent")
    assert keys(database) == {"scratch": 1, "burr": 3, "dent": 4}
    assert [history(database, id)[0].type for id in (3, 5, 6)] == ["burr"] * 3


def test_reviewers_who_ask_at_one_moment_get_different_parts(each_service, monkeypatch):
    database = filled(each_service)

    def claim(name):
        return database.commit(review_claims.claim_first, [1, 2, 3], holder=name, reviewer=name)

    with ThreadPoolExecutor(4) as pool:
        for _ in range(3):
            given = [id for id in pool.map(claim, "abcd") if id]
            assert sorted(given) == sorted(set(given))
    for name in "abcd":
        claim(name)
    assert sorted(database.query(review_claims.claimed_by_others, "e")) == [1, 2, 3]
    assert claim("e") is None
    monkeypatch.setattr(review_claims, "utc_now", lambda: utc_now() + review_claims.CLAIM_TIME)
    assert claim("e") == 1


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
        (2, "confirmed", {"region_types": ["a", "b"]}, "2 types for 1 regions"),
        (2, "confirmed", {"region_types": ["false alarm"]}, "every region"),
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
