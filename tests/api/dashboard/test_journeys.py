"""The main journeys, in Chromium."""

import re

import pytest
from playwright.sync_api import expect
from sparsight.models.imaging.datasets.labels import decode_mask
from sparsight.models.store import recipes
from sparsight.models.store.inspections import reviews
from sparsight.models.store.inspections.reviews import Decision
from sparsight.models.store.learning import samples
from sparsight.workers.jobs.tuning.run import move_limit
from sparsight.workers.queue.waiting import wait_for_job


def button(page, name):
    return page.get_by_role("button", name=name)


def read(dashboard, query, *arguments):
    with dashboard.service.database.read() as connection:
        return query(connection, *arguments)


def drag(page, start, end):
    """From one pixel of the image to another."""
    stage = page.locator(".ready .stage")
    stage.wait_for()
    box = stage.bounding_box()
    for (x, y), act in ((start, page.mouse.down), (end, page.mouse.up)):
        page.mouse.move(box["x"] + x * box["width"] / 128, box["y"] + y * box["height"] / 96)
        act()


def test_from_a_folder_to_a_first_verdict(new_dashboard, visit, dataset, photo):
    with visit(new_dashboard, expected="422") as page:
        page.get_by_role("link", name="Create a recipe").click()
        page.get_by_label("Name").fill("cap 1/2")
        cut = {"name": "cut.png", "mimeType": "image/png", "buffer": photo(0)[:300]}
        page.get_by_label("Choose files").set_input_files(cut)
        button(page, "Train").click()
        expect(page.get_by_role("alert")).to_contain_text("cut.png")

        page.goto("/recipes")
        page.get_by_label("Choose a folder").set_input_files(dataset / "train/good")
        expect(page.locator(".drop output")).to_contain_text("12 files in good")
        page.get_by_label("Name").fill("cap 1/2")
        page.get_by_text("Options").click()
        page.get_by_label("Method").select_option("sparse")  # the default may download weights
        button(page, "Train").click()
        expect(page.get_by_text("Version 1 is active")).to_be_visible()

        page.wait_for_load_state()
        dropped = page.evaluate_handle(
            """(bytes) => { const data = new DataTransfer();
            data.items.add(new File([new Uint8Array(bytes)], "new.png")); return data; }""",
            list(photo(0, "melt")),
        )
        page.locator(".drop").dispatch_event("drop", {"dataTransfer": dropped})
        expect(page.locator("aside .badge")).to_have_text("Reject")

        zoom = page.locator("[data-zoom=actual]")
        page.locator(".port.ready").wait_for()
        fitted = int(zoom.inner_text()[:-1])
        page.keyboard.press("+")
        assert int(zoom.inner_text()[:-1]) == pytest.approx(1.5 * fitted, abs=2)
        for key, view in (("h", "heat"), ("r", "reconstruction")):
            with page.expect_response(re.compile(f"/{view}$")) as picture:
                page.keyboard.press(key)
            assert picture.value.ok

        page.goto("/recipes")
        page.get_by_label("Name").fill("cap 1/2")
        assert "already" in page.get_by_label("Name").evaluate("name => name.validationMessage")


def test_review_by_keyboard_then_improve_activate_and_roll_back(
    dashboard, visit, add_recipe, photo
):
    add_recipe(dashboard.service, "stamp")
    alarms = [dashboard.inspect(photo(index, stamped=True), "stamp") for index in range(4)]
    defect = dashboard.inspect(photo(5, "melt"), "stamp")
    with visit(dashboard, "operator") as page:
        page.goto("/review?recipe=stamp")
        for waiting in range(5, 0, -1):
            expect(page.locator("h1")).to_contain_text(f"{waiting} waiting")
            page.locator(".port.ready").wait_for()
            shown = page.locator("aside a[href^='/inspections/']").get_attribute("href")
            page.keyboard.press("c" if shown.endswith(f"/{defect.id}") else "f")
        expect(page.get_by_text("Nothing waits for review")).to_be_visible()
    found = read(dashboard, reviews.standing_reviews, [each.id for each in (*alarms, defect)])
    assert {id for id, review in found.items() if review.defective} == {defect.id}
    assert [review.reviewer for review in found.values()] == ["the operator"] * 5

    with visit(dashboard, expected="409") as page:
        page.goto("/recipes/improve?recipe=stamp")
        expect(page.locator("input[name=learn]:checked")).to_have_count(4)
        button(page, "Build a candidate").click()
        expect(page.get_by_text("4 verdicts would change. It rejects every")).to_be_visible()
        assert read(dashboard, recipes.get_version, "stamp").number == 1
        button(page, "Activate version 2").click()
        expect(page.get_by_text("Version 2 is active")).to_be_visible()
        assert dashboard.inspect(photo(9, stamped=True), "stamp").verdict == "pass"

        page.goto("/recipes/versions?recipe=stamp")
        button(page, "Roll back").click()
        expect(page.get_by_text("rolled back by the admin")).to_be_visible()
        page.get_by_role("link", name="Compare").click()
        button(page, "Replay stored images").click()
        expect(page.get_by_text("5 verdicts would differ")).to_be_visible()

        # Once such a stamp is confirmed as a defect, the same lesson is refused.
        twin = dashboard.inspect(photo(8, stamped=True), "stamp")
        with dashboard.service.database.write() as connection:
            reviews.add_review(connection, twin.id, Decision.CONFIRMED, reviewer="auditor")
        page.goto("/recipes/improve?recipe=stamp")
        button(page, "Build a candidate").click()
        expect(page.get_by_role("alert")).to_contain_text("it would pass confirmed defects")
        expect(button(page, "Activate")).to_have_count(0)
        button(page, "build it anyway").click()
        expect(page.get_by_text("It passes 1 confirmed defect")).to_be_visible()
        with page.expect_event("dialog") as question:
            button(page, "Activate version 3").click()
        assert f"(inspection {twin.id})" in question.value.message
        expect(page.get_by_text("Version 3 is active")).to_be_visible()


def test_box_a_missed_defect_and_undo_it(dashboard, visit, photo):
    passed = dashboard.inspect(photo(1))
    with visit(dashboard, "operator", viewport={"width": 820, "height": 1100}) as page:
        page.goto(f"/review?id={passed.id}")
        page.keyboard.press("m")
        drag(page, (70, 60), (40, 20))
        page.get_by_label("Type (optional)").fill("chip")
        page.keyboard.press("Enter")
        expect(page.locator(".undo")).to_contain_text("missed defect")
        page.wait_for_load_state()
        page.keyboard.press("u")
        expect(page.locator(".history")).to_contain_text("Withdrawn")
    withdrawal, missed = read(dashboard, reviews.review_history, passed.id)
    assert (withdrawal.defective, missed.boxes) == (None, (reviews.Box(40, 20, 30, 40, "chip"),))


def test_draw_a_region_and_move_the_limit(dashboard, visit, add_recipe, photo):
    add_recipe(dashboard.service, "zone")
    with visit(dashboard) as page:
        page.goto("/recipes/region?recipe=zone")
        drag(page, (10, 10), (120, 90))
        button(page, "Ignore").click()
        drag(page, (42, 10), (68, 34))
        button(page, "Train with this region").click()
        expect(page.get_by_text("Version 2 is active")).to_be_visible()
        key = read(dashboard, recipes.get_version, "zone").contents.roi_key
        mask = decode_mask(dashboard.service.storage.get(key), name="region")
        assert (mask.sum(), mask[50, 50], mask[22, 55]) == (110 * 80 - 26 * 24, True, False)
        assert dashboard.inspect(photo(0, stamped=True), "zone").verdict == "pass"

        page.goto("/recipes/region?recipe=zone")
        veil = "c => [22, 50].map(y => c.getContext('2d').getImageData(55, y, 1, 1).data[3])"
        page.locator(".port.drawing").wait_for()
        assert page.locator("canvas").evaluate(veil) == [255, 0]

        page.get_by_role("link", name="Limit").click()
        page.locator(".chart.drawn").wait_for()
        page.get_by_role("slider").fill("0.1")
        expect(page.locator("[data-shows=newly_rejected]")).to_have_text("1")
        button(page, "Save as a new version").click()
        page.wait_for_url(re.compile("/recipes/versions"))
    assert read(dashboard, recipes.get_version, "zone").contents.limit_scale == 0.1


def test_tune_learn_types_synthesise_label_and_retrain(
    dashboard, visit, add_recipe, dataset, photo, tmp_path
):
    add_recipe(dashboard.service, "kinds")
    for name in ("melt", "plus_metal"):
        (folder := tmp_path / "examples" / name).mkdir(parents=True)
        for index in range(6):
            (folder / f"{index}.png").write_bytes(photo(index, name))
    (tmp_path / "examples/good").mkdir()
    (tmp_path / "examples/good/0.png").write_bytes(photo(0))
    with visit(dashboard) as page:
        page.goto("/recipes/tune?recipe=kinds")
        page.get_by_label("Choose a folder").set_input_files(dataset)
        page.get_by_label("An escape costs").fill("20")
        page.get_by_label("the line's defective parts").fill("2")
        with page.expect_request(lambda request: "defect_rate=0.02" in request.url):
            button(page, "Tune").click()
        expect(page.get_by_text("Weighted pixel accuracy")).to_be_visible()
        expect(page.locator(".chart.drawn")).to_have_count(3)
        assert page.locator(".chart").first.evaluate("chart => chart.layout.xaxis.type") == "log"

        page.goto("/recipes/types?recipe=kinds")
        page.get_by_label("Choose a folder").set_input_files(tmp_path / "examples")
        button(page, "Learn and activate").click()
        page.get_by_role("link", name="See the boundaries").click()
        button(page, "Synthesise this pair").click()
        page.get_by_role("link", name="See the samples").click()
        page.locator("[data-pick][aria-current=true]").wait_for()
        page.get_by_role("slider").press("ArrowRight")
        shown = page.locator(".sample:visible")
        expect(shown.locator(".neighbours small")).to_have_text(["melt", "plus_metal"])
        sample_id = int(shown.get_attribute("data-sample"))
        page.keyboard.press("2")
        expect(shown).to_contain_text("labelled by the admin")
        [labelled] = read(dashboard, samples.labelled_samples, "kinds")
        assert (labelled.id, labelled.frame, labelled.label) == (sample_id, 5, labelled.pair[1])
        move_limit(dashboard.service, "kinds", 0.9)  # a new version that has learned no label
        page.reload()
        expect(page.get_by_text("1 label not learned yet")).to_be_visible(timeout=5000)
        button(page, "Retrain the types").click()
        page.wait_for_url(re.compile(r"/jobs/\d+"))
        job = wait_for_job(dashboard.service, int(page.url.rpartition("/")[2]))
        assert job.result["labelled_samples"] == 1
        page.goto("/boundary?recipe=kinds")
        expect(page.get_by_text("not learned yet")).to_have_count(0)

        # The label is still in sight, and another's replaces it only knowingly.
        operator, path = dashboard.client("operator"), f"/api/dashboard/samples/{sample_id}/label"
        for body in ({"label": "melt"}, {"label": None, "replaces": "plus_metal"}):
            assert "the admin has labelled" in operator.put(path, json=body).json()["detail"]
        operator.put(path, json={"label": "Melt", "replaces": "plus_metal"}).raise_for_status()
        restored = operator.put(path, json={"label": None}).json()
        assert (restored["label"], restored["labelled_by"]) == ("plus_metal", "the admin")
        expect(page.locator(".labels b")).to_have_text(["plus_metal"])
        button(page, "Take back").click()
        expect(page.locator(".labels")).to_have_count(0)
        expect(page.get_by_text("1 label not learned yet")).to_be_visible()
    assert read(dashboard, samples.labelled_samples, "kinds") == []


def test_the_line_follows_new_parts_and_owns_up_to_a_lost_server(dashboard, visit, photo):
    dashboard.inspect(photo(0), line="wall", part_id="first")
    with visit(dashboard, "line", expected="ERR_INTERNET_DISCONNECTED") as page:
        page.goto("/?line=wall")
        expect(page.locator(".call")).to_contain_text(re.compile(r"PASS\s*first"))
        dashboard.inspect(photo(0, "melt"), line="wall", part_id="second")
        expect(page.locator(".call")).to_contain_text(re.compile(r"REJECT\s*second"))
        assert page.locator(".part img").evaluate("picture => picture.naturalWidth") == 128
        for offline in (True, False):
            page.context.set_offline(offline)
            expect(page.get_by_text("No contact with the server")).to_be_visible(visible=offline)


def test_filters_live_in_the_address_and_names_stay_text(dashboard, visit, photo):
    odd = '<b id="bold">=1+1</b> & "7"'
    result = dashboard.inspect(photo(2, "melt"), name=odd, lot=odd, line=odd, part_id=odd)
    with dashboard.service.database.write() as connection:
        reviews.add_review(connection, result.id, Decision.CONFIRMED, reviewer=odd, type=odd)
    with visit(dashboard, "operator", timezone_id="Asia/Kathmandu") as page:
        page.goto("/results?view=table")
        page.get_by_label("Lot").fill(odd)
        page.get_by_label("From").fill("2020-01-01T05:45")
        button(page, "Apply").click()
        page.wait_for_url(re.compile("since=2020-01-01T00%3A00%3A00"))
        expect(page.get_by_label("From")).to_have_value("2020-01-01T05:45")
        expect(page.locator("tbody th")).to_have_text([odd])
        page.get_by_label("Part id").fill(odd)
        page.keyboard.press("Enter")
        page.wait_for_url(re.compile("search="))
        page.get_by_role("link", name="Gallery").click()
        expect(page.locator(".tile b.cut")).to_have_text([odd])
        for path in (f"/inspections/{result.id}", "/?recipe=part", "/quality?recipe=part"):
            page.goto(path)
            expect(page.locator("main")).to_contain_text(odd)
            expect(page.locator("#bold, .chart:not(.drawn)")).to_have_count(0)
        button(page, "Sign out").click()
        page.wait_for_url(re.compile("/sign-in"))


def test_a_recipe_is_renamed_and_deleted_and_its_results_stay(
    new_dashboard, visit, add_recipe, photo
):
    add_recipe(new_dashboard.service)
    result = new_dashboard.inspect(photo(1, "melt"))
    operator = new_dashboard.client("operator")
    assert operator.delete("/api/dashboard/recipes/part").status_code == 403
    assert operator.patch("/api/dashboard/recipes/part", json={"name": "cap"}).status_code == 403
    with visit(new_dashboard) as page:
        page.goto("/recipes/versions?recipe=part")
        page.get_by_label("New name").fill("cap 1/2")
        button(page, "Rename").click()
        expect(page.locator("main")).to_contain_text("cap 1/2")
        page.goto("/recipes/versions?recipe=cap 1/2")
        button(page, "Delete recipe").click()
        page.wait_for_url("**/recipes")
        assert read(new_dashboard, recipes.list_recipes) == []
        page.goto(f"/inspections/{result.id}")
        expect(page.locator("main")).to_contain_text("cap 1/2 (deleted)")
        page.locator(".ready .stage").wait_for()
    for path in ("/results", "/quality", "/review", "/recipes/overview", "/recipes/versions"):
        assert operator.get(path, params={"recipe": "cap 1/2 (deleted)"}).status_code == 200, path
    assert "cap 1/2 (deleted)" in operator.get("/results").text
    for path in ("/", "/boundary", "/quality", "/review", "/jobs"):
        assert operator.get(path).status_code == 200, path
