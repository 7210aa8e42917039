"""Write a specification in the browser, try it, and see what it allows."""

from playwright.sync_api import expect
from sparsight.models.store.recipes import get_version


def test_zones_and_rules_are_drawn_replayed_and_explained(dashboard, visit, photo):
    stamped = dashboard.inspect(photo(1, stamped=True))
    assert (stamped.verdict, dashboard.inspect(photo(2)).verdict) == ("reject", "pass")
    with visit(dashboard, expected="status of 4", viewport={"width": 1400, "height": 900}) as page:
        page.goto("/recipes/specification?recipe=part")
        page.wait_for_selector(".port.ready")
        stage = page.locator(".stage").bounding_box()

        def at(x, y):
            return stage["x"] + x * stage["width"] / 128, stage["y"] + y * stage["height"] / 96

        page.mouse.move(*at(35, 10))
        page.mouse.down()
        page.mouse.move(*at(75, 40))
        page.mouse.up()
        page.get_by_label("The zone's name").fill("<b>label")
        page.get_by_role("button", name="Polygon").click()
        for corner in ((20, 60), (60, 60), (40, 85), (20, 60)):
            page.mouse.click(*at(*corner))
        page.get_by_label("Whether it is inspected").nth(1).select_option("true")
        page.get_by_role("button", name="Known distance").click()
        page.mouse.click(*at(20, 50))
        page.mouse.click(*at(120, 50))
        page.get_by_label("The marked distance in mm").fill("10")
        page.get_by_role("button", name="Add a rule").click()
        page.get_by_label("Zone", exact=True).select_option(label="in <b>label")
        page.get_by_label("Grade").fill("B")
        for length_mm, passing in (("0.5", 0), ("2", 1)):
            page.get_by_label("Greatest length in mm").fill(length_mm)
            page.get_by_role("button", name="Replay recent parts").click()
            expect(page.locator("#replay")).to_contain_text(f"and {passing} would newly pass")
        expect(page.locator("#replay a")).to_have_attribute("href", f"/inspections/{stamped.id}")
        page.get_by_role("button", name="Save as a new version").click()
        page.wait_for_url("**/recipes/versions*")

        saved = dashboard.service.database.query(get_version, "part").contents.specification
        assert abs(saved["pixel_size_mm"] - 0.1) < 0.001
        assert saved["allow"] == [{"zone": "<b>label", "max_length_mm": 2, "grade": "B"}]
        allowed = dashboard.inspect(photo(3, stamped=True))
        page.goto(f"/inspections/{allowed.id}")
        expect(page.locator(".zone-name")).to_have_text(["<b>label", "zone 2 (ignored)"])
        expect(page.locator("#allowed")).to_contain_text(f"{allowed.allowed[0].length_text} long")
        expect(page.locator(".box.allowed")).to_have_count(1)
        page.goto("/quality?recipe=part")
        expect(page.locator("#allowed .tag")).to_have_text("no type 1")
        page.goto("/recipes/limit?recipe=part")
        page.locator("[name=limit_scale]").fill("0.9")
        page.get_by_role("button", name="Replay recent parts").click()
        expect(page.locator("#replay")).to_contain_text("Of 3 parts, 0 would newly be rejected")
    page = dashboard.client("operator").get("/recipes/specification?recipe=part").text
    assert "up to 2 mm long, as grade B" in page
