"""Teaching from the dashboard, with simulated defects."""

import json

from playwright.sync_api import expect
from sparsight.models.store.inspections.reviews import Decision, add_review


def test_teach_a_folder_of_defects_then_improve_and_see_the_reviews_at_the_limit(
    dashboard, page, add_recipe, dataset, photo
):
    add_recipe(dashboard.service, "taught")
    page.goto("/recipes/improve?recipe=taught")
    page.get_by_text("Teach it with a folder").click()
    page.get_by_label("Choose a folder").set_input_files(dataset / "test/melt")
    page.get_by_role("button", name="Teach", exact=True).click()
    expect(page.get_by_text("Of 2 labelled defects")).to_be_visible()
    expect(page.get_by_text("Version 2 is ready, and not active")).to_be_visible()

    for index in range(2):
        alarm = dashboard.inspect(photo(index, stamped=True), "taught")
        dashboard.service.database.commit(add_review, alarm.id, Decision.FALSE_ALARM, reviewer="a")
    defect = dashboard.inspect(photo(5, "melt"), "taught")
    dashboard.service.database.commit(add_review, defect.id, Decision.CONFIRMED, reviewer="a")
    page.goto("/recipes/improve?recipe=taught&version=2")
    page.get_by_role("button", name="Build a candidate").click()
    expect(page.get_by_text("Of 3 labelled defects")).to_be_visible()

    page.goto("/recipes/limit?recipe=taught&version=3")
    effects = json.loads(page.locator("#limit").get_attribute("data-effects"))
    assert [score >= 1 for score in effects["defects"] + effects["good"]] == [True, False, False]
