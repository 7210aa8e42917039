"""A team at the review page, in Chromium."""

import itertools

import pytest
from playwright.sync_api import expect
from sparsight.models.detection.records import Inspection, Region, Verdict
from sparsight.models.store.inspections import recording, reviews
from sparsight.models.store.inspections.reviews import Box, Decision

REGIONS = tuple(Region(x, 30, 8, 8, 50, 3.0) for x in (20, 60, 100))
_IDS = itertools.count(2 * 10**6)


@pytest.fixture
def rejects(dashboard, add_recipe, photo, request):
    """Three made-up rejects of three regions each, in a recipe that is named after the test."""
    version, ids = add_recipe(dashboard.service, request.node.name), []
    frame = recording.NewInspection(name="a.png", key=dashboard.service.storage.put(photo(0)))
    with dashboard.service.database.write() as connection:
        for id in itertools.islice(_IDS, 3):
            recording.add_inspections(connection, version, {id: frame})
            found = Inspection(Verdict.REJECT, 3.0, REGIONS)
            recording.record_result(connection, id, found, shape=(96, 128))
            ids.append(id)
    return version.recipe, ids


def history(dashboard, id):
    return dashboard.service.database.query(reviews.review_history, id)


def shown(page):
    page.locator(".port.ready").wait_for()
    return int(page.locator("aside a[href^='/inspections/']").get_attribute("href").split("/")[2])


def press(page, key):
    """A key that loads another page."""
    page.locator(".port.ready").wait_for()
    with page.expect_navigation():
        page.keyboard.press(key)


def test_two_reviewers_get_different_parts_and_replace_nothing_unseen(dashboard, visit, rejects):
    recipe, ids = rejects
    with visit(dashboard, "operator") as ana, visit(dashboard, expected="409") as ben:
        for page in (ana, ben):
            page.goto(f"/review?recipe={recipe}")
        first, second = shown(ana), shown(ben)
        assert first != second
        ben.goto(f"/review?recipe={recipe}&id={first}")
        expect(ben.get_by_text("the operator has this part open too")).to_be_visible()
        press(ana, "c")
        shown(ben)
        ben.keyboard.press("f")
        expect(ben.get_by_role("alert")).to_contain_text("meanwhile, so yours was not recorded")
        assert [each.decision for each in history(dashboard, first)] == ["confirmed"]

        ben.reload()
        expect(ben.get_by_text("A review of yours replaces that")).to_be_visible()
        press(ben, "f")
        assert {shown(ana), shown(ben)} == set(ids) - {first}
        ana.reload()
        expect(ana.get_by_text("has been changed since, by the admin")).to_be_visible()
        expect(ana.locator(".undo")).to_have_count(0)
        press(ben, "u")
    standing = history(dashboard, first)[0]
    assert (standing.reviewer, standing.decision) == ("the operator", "confirmed")


def test_keys_in_a_burst_record_nothing(dashboard, visit, rejects):
    _, (id, *_) = rejects
    with visit(dashboard, "operator") as page:
        # With a clock that stands still, the keys are as close as the test says, on any machine.
        page.clock.install(time=0)
        page.goto(f"/inspections/{id}")
        page.locator(".port.ready").wait_for()
        page.clock.pause_at(10**6)
        page.get_by_role("button", name="False alarm").focus()
        for keys, gap_ms in [("cf", 150), ("F-77045\n", 10), ("LOT-7C", 30)]:
            for key in keys:
                page.keyboard.type(key)
                page.clock.run_for(gap_ms)
            page.clock.run_for(1000)
            page.get_by_text("Several keys came at once").click()
        assert history(dashboard, id) == []
        page.clock.resume()
        with page.expect_navigation():
            page.evaluate(
                "['c', 'f'].forEach(key => document.querySelector(`[data-key=${key}]`).click())"
            )
    assert [each.decision for each in history(dashboard, id)] == ["confirmed"]


def test_every_region_is_typed_and_types_and_boxes_keep_each_other(dashboard, visit, rejects):
    _, (id, *_) = rejects
    earlier = Box(5, 70, 10, 10, "hole")
    dashboard.service.database.commit(
        reviews.add_review, id, Decision.MISSED, reviewer="night shift", boxes=[earlier]
    )

    def standing():
        review = history(dashboard, id)[0]
        return review.region_types, review.boxes

    with visit(dashboard, "operator") as page:
        page.goto(f"/inspections/{id}")
        page.locator(".port.ready").wait_for()
        page.keyboard.press("t")
        expect(page.get_by_label("New type")).to_be_focused()
        page.keyboard.type("Chip")
        press(page, "Enter")
        assert standing() == (("Chip",) * 3, (earlier,))

        page.get_by_text("Give each region its own type").click()
        page.get_by_label("Region 2").fill("chip")
        page.get_by_label("Region 3").fill("false alarm")
        press(page, "Enter")
        assert standing() == (("Chip", "Chip", "false alarm"), (earlier,))
        press(page, "1")
        types = ("hole", "hole", "false alarm")
        assert standing() == (types, (earlier,))

        page.get_by_role("button", name="Box a missed defect").click()
        page.locator("[data-box-middle]").click()
        with page.expect_navigation():
            page.get_by_role("button", name="Save").click()
        kept, (first, added) = standing()
        assert (kept, first, added.type) == (types, earlier, None)

        page.get_by_role("button", name="Box a missed defect").click()
        for _ in range(2):
            page.get_by_role("button", name="Remove the last box").click()
        with page.expect_navigation():
            page.get_by_role("button", name="Save").click()
        assert standing() == (types, ())


def test_types_are_renamed_and_merged_and_keep_their_keys(dashboard, visit, rejects):
    recipe, ids = rejects
    for id, name in zip(ids, ("scratch", "chp", "burr"), strict=True):
        dashboard.service.database.commit(
            reviews.add_review, id, Decision.CONFIRMED, reviewer="night shift", type=name
        )
    with visit(dashboard) as page:
        page.goto(f"/recipes/types?recipe={recipe}")
        page.get_by_label("Type to rename").select_option("chp")
        page.get_by_label("New name").fill("chip")
        with page.expect_navigation():
            page.get_by_role("button", name="Rename").click()
        page.get_by_label("Type to merge").select_option("scratch")
        page.get_by_label("Into the type").select_option("burr")
        page.get_by_role("button", name="Merge").click()
        expect(page.locator("#type-names li")).to_have_text(["2 chip", "3 burr"])
        page.goto(f"/inspections/{ids[0]}")
        expect(page.locator(".history")).to_contain_text("Confirmed burr")
