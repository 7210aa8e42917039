"""No page changes the active version by accident. In Chromium."""

from dataclasses import replace

import numpy as np
from playwright.sync_api import expect
from sparsight.models import Options
from sparsight.models.imaging.datasets.labels import decode_mask
from sparsight.models.imaging.decoding import encode_image
from sparsight.models.store import recipes
from sparsight.workers.ingest.files import store_files
from sparsight.workers.jobs.training import submit_training
from sparsight.workers.jobs.tuning.run import move_limit
from sparsight.workers.queue.control import cancel_job


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def active(dashboard, name):
    return dashboard.service.database.query(recipes.get_version, name)


def add_changed(service, parent, **changes):
    contents, how = replace(parent.contents, **changes), {"parent": parent, "activate": True}
    return service.database.commit(recipes.add_version, parent.recipe, contents, note="", **how)


def test_a_region_after_the_whole_frame_counts_and_is_inherited(
    dashboard, page, add_recipe, dataset
):
    service = dashboard.service
    first = add_recipe(service, "drawn")
    white = service.storage.put(encode_image(np.ones((96, 128), bool)))
    options = first.contents.options | {"false_reject_rate": 0.005}
    add_changed(service, first, roi_key=white, limit_scale=0.9, options=options)
    page.goto("/recipes/region?recipe=drawn")
    page.locator(".port.ready").wait_for()
    with_region = button(page, "Train with this region")
    while with_region.is_disabled():
        button(page, "Whole frame").click()
    with_region.click()
    expect(page.get_by_role("alert")).to_contain_text("inspects already")
    page.keyboard.press("u")
    page.locator("[data-box-middle]").click()
    with_region.click()
    expect(page.get_by_text("Version 3 is active")).to_be_visible()
    drawn = active(dashboard, "drawn").contents
    assert 0 < decode_mask(service.storage.get(drawn.roi_key), name="").mean() < 0.9

    page.goto("/recipes/overview?recipe=drawn")
    page.get_by_text("Train a new version from other images").click()
    form = page.locator("details form")
    form.get_by_label("Choose files").set_input_files(sorted(dataset.glob("train/good/*"))[:3])
    form.get_by_label("Activate it when it is ready").check()
    button(page, "Train").click()
    expect(page.get_by_text("Kept from version 3: false-reject rate (0.5%)")).to_be_visible()
    expect(page.locator("main h2").first).to_contain_text("This recipe is weak")
    page.wait_for_function("() => document.querySelector('.fitness img').naturalWidth")
    now = active(dashboard, "drawn")
    assert (now.number, now.contents.roi_key, now.contents.limit_scale) == (4, drawn.roi_key, 0.9)

    whole = "/api/dashboard/recipes/drawn/versions/4/region?wait=120"
    result = dashboard.client("admin").post(whole, content=service.storage.get(white)).json()
    assert result["result"]["has_roi"] is False


def test_a_first_training_holds_its_name_and_a_late_retry_replaces_nothing(
    fleet, fleet_dashboard, visit, add_recipe, dataset
):
    service, paths = fleet_dashboard.service, sorted(dataset.glob("train/good/*"))[:2]
    job_id = submit_training(service, "cap", store_files(service, paths), Options.of("sparse"))
    with visit(fleet_dashboard, expected="409") as page:
        page.goto("/recipes")
        expect(page.get_by_role("link", name="In training")).to_contain_text("cap")
        name = page.get_by_label("Name")
        name.evaluate("field => delete field.dataset.taken")  # as on a page from before
        name.fill("cap")
        page.get_by_label("Choose files").set_input_files(paths)
        button(page, "Train").click()
        expect(page.get_by_role("alert")).to_contain_text("is in training")

        cancel_job(service, job_id)
        add_recipe(service, "cap")
        fleet.worker()
        page.goto(f"/jobs/{job_id}")
        button(page, "Retry").click()
        expect(page.get_by_text("Version 1 was put to use after this training")).to_be_visible()
    assert active(fleet_dashboard, "cap").number == 1


def test_a_page_that_was_left_open_undoes_nothing(dashboard, page, add_recipe):
    service = dashboard.service
    add_recipe(service, "open")
    page.goto("/recipes/limit?recipe=open")
    expect(button(page, "Save as a new version")).to_be_disabled()
    move_limit(service, "open", 0.9)
    page.locator("[name=limit_scale]").fill("1.5")
    button(page, "Save as a new version").click()
    expect(page.get_by_role("alert")).to_contain_text("version 2 of 'open' is active now")

    for name in ("Roll back", "Activate"):
        page.goto("/recipes/versions?recipe=open")
        moved = move_limit(service, "open", active(dashboard, "open").contents.limit_scale - 0.1)
        button(page, name).first.click()
        expect(page.get_by_role("alert")).to_contain_text("othing was changed")
        assert active(dashboard, "open").number == moved.number

    for _ in range(3):
        service.database.commit(recipes.roll_back, "open")
    page.reload()
    expect(page.get_by_text("What was active when")).to_be_visible()
    expect(button(page, "Roll back")).to_have_count(0)


def test_an_old_version_is_marked_and_trained_again_by_a_button(dashboard, page, add_recipe):
    first = add_recipe(dashboard.service, "old")
    add_changed(dashboard.service, first, report=first.contents.report | {"fitness": None})
    move_limit(dashboard.service, "old", 0.5)
    page.goto("/recipes")
    expect(page.get_by_role("link", name="May be too loose")).to_contain_text("old")
    page.goto("/recipes/overview?recipe=old&version=2")
    expect(page.locator(".fitness h2")).to_contain_text("may be too loose")
    button(page, "Train again on its 12 stored images").click()
    expect(page.get_by_text("Version 4 is ready, and not active")).to_be_visible()
    page.goto("/recipes/versions?recipe=old")
    expect(page.get_by_role("row", name="Version 4")).to_contain_text("From version 2.")
