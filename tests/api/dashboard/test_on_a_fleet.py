"""The pages that start and follow jobs, on PostgreSQL and Redis with a worker of its own."""

import re

from playwright.sync_api import expect
from sparsight.models.store.jobs.records import State, get_job


def button(page, name):
    return page.get_by_role("button", name=name)


def test_train_cancel_retry_tune_review_and_quality(fleet, fleet_dashboard, visit, dataset, photo):
    with visit(fleet_dashboard) as page:
        page.goto("/recipes")
        page.get_by_label("Choose a folder").set_input_files(dataset / "train/good")
        page.get_by_label("Name").fill("part")
        page.get_by_text("Options").click()
        page.get_by_label("Method").select_option("sparse")
        button(page, "Train").click()
        expect(page.locator("#progress")).to_contain_text("Waiting for a worker")
        button(page, "Cancel").click()
        expect(page.locator("#state")).to_have_text("Cancelled")
        leader = fleet.worker(1, "--queues", "inspect,lead")
        button(page, "Retry").click()
        expect(page.get_by_text("Version 1 is active")).to_be_visible()

        for index, defect in enumerate([None, None, None, "melt"]):
            fleet_dashboard.inspect(photo(index, defect), lot="L1", line="A", camera="top")
        page.goto("/review?recipe=part")
        page.locator(".port.ready").wait_for()
        page.keyboard.press("c")
        expect(page.locator(".undo")).to_contain_text("onfirmed")
        page.goto("/quality?lot=L1")
        expect(page.locator(".stat p")).to_have_text(["75.0%", "4", "1", "0"])
        expect(page.locator("#by-camera tbody th")).to_have_text("top")
        expect(page.locator(".map path")).not_to_have_count(0)
        expect(page.locator(".chart:not(.drawn)")).to_have_count(0)

        # No worker takes the tuning's children yet, so it stays at waiting for them.
        page.goto("/recipes/tune?recipe=part")
        page.get_by_label("Choose a folder").set_input_files(dataset)
        button(page, "Tune").click()
        page.wait_for_url(re.compile(r"/jobs/\d+"))
        job_id, database = int(page.url.rpartition("/")[2]), fleet_dashboard.service.database
        leader.until(lambda: database.query(get_job, job_id).state is State.WAITING, "a fan-out")
        page.goto("/jobs")
        page.get_by_label("State").select_option("running")
        page.wait_for_url(re.compile("state=running"))
        page.get_by_role("link", name="Tune").click()
        fleet.worker(1, "--queues", "batch")
        expect(page.get_by_text("Weighted pixel accuracy")).to_be_visible()
