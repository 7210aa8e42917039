"""Wall screens, phones, old browsers, and what forms and jobs say, in Chromium."""

import re
from datetime import timedelta

from playwright.sync_api import expect
from sparsight.workers.jobs.improvement.replay import submit_comparison

SECOND, HOUR = timedelta(seconds=1), timedelta(hours=1)
NEWER_THAN_2021 = """
delete URL.parse; delete URL.canParse; delete AbortSignal.timeout; delete window.structuredClone;
delete HTMLFormElement.prototype.requestSubmit; delete HTMLElement.prototype.inert;
delete Array.prototype.at; delete String.prototype.at; delete Object.hasOwn;
for (const name of Object.keys(Element.prototype))
    if (/^(aria|role)/.test(name)) delete Element.prototype[name];
"""


def test_a_stopped_camera_is_named_and_a_line_of_trays_is_not(dashboard, page, add_recipe):
    version = add_recipe(dashboard.service, "views")
    dashboard.store(version, 3, ago=HOUR, line="two", camera="side")
    for tray in (3, 2, 1, 0):
        dashboard.store(version, 40, ago=(21 + 300 * tray) * SECOND, line="trays")
    dashboard.store(version, 1, ago=0 * SECOND, line="two", camera="top")
    for query in ("recipe=views", "line=two"):
        page.goto(f"/?{query}")
        expect(page.locator(".alarm:visible b")).to_have_text(
            ["No image for 60 min from camera side on line two"]
        )
        expect(page.locator("#alarms")).not_to_contain_text("trays")


def test_idle_lines_leave_the_verdict_in_view_and_can_be_dismissed(
    dashboard, page, add_recipe, photo
):
    version, serial = add_recipe(dashboard.service, "hall"), "PLANT-07/" * 12 + "0042"
    for number in range(7):
        dashboard.store(version, 1, ago=(9 - number) * HOUR, line=f"idle {number}")
    dashboard.inspect(photo(0), "hall", line="busy", part_id=serial)
    page.goto("/?recipe=hall&quiet_s=3000")
    alarm = page.locator("#alarms .alarm")
    expect(alarm).to_contain_text(re.compile("idle 6.*idle 0", re.DOTALL))
    expect(page.locator(".call")).to_be_in_viewport(ratio=1)
    whole, shown = (page.locator(f".call .what {tag}").bounding_box() for tag in ("bdi", "b"))
    assert whole["x"] < shown["x"], "the serial is too long"
    assert abs(whole["x"] + whole["width"] - shown["x"] - shown["width"]) < 2, "but its end shows"

    page.get_by_role("button", name="Dismiss").click()
    expect(page.locator("#alarms")).to_contain_text("7 alarms")
    expect(alarm).to_have_count(0)
    dashboard.store(version, 1, ago=2 * HOUR, line="idle 3")  # it ran, and stopped again
    expect(alarm.locator("b")).to_have_text("No image for 2 h on line idle 3")
    expect(alarm).not_to_contain_text("idle 0")


def test_a_wall_outlives_a_proxys_404_and_lists_a_new_line(dashboard, page, photo):
    dashboard.inspect(photo(0))
    page.goto("/?recipe=part")
    lost = page.get_by_text("No contact with the server")
    page.route("**/?recipe=part", lambda route: route.fulfill(status=404, body="no route"))
    expect(lost).to_be_visible()
    page.unroute("**/?recipe=part")
    expect(lost).to_be_hidden()
    dashboard.inspect(photo(1), line="brand new")
    expect(page.locator("select[name=line]")).to_contain_text("brand new")


def test_a_browser_of_2021_signs_in_and_an_older_one_is_told_why_not(dashboard, browser, photo):
    dashboard.inspect(photo(0), line="panel", part_id="before")
    with browser.new_context(base_url=dashboard.url) as context:
        context.add_init_script(NEWER_THAN_2021)
        page = context.new_page()
        page.goto(f"/sign-in?next=/%3Fline%3Dpanel#{dashboard.secrets['operator']}")
        expect(page.locator(".call")).to_contain_text("before")
        dashboard.inspect(photo(1), line="panel", part_id="after")
        expect(page.locator(".call")).to_contain_text("after")
        page.goto("/quality?line=panel")
        expect(page.locator(".chart:not(.drawn)")).to_have_count(0)
        expect(page.locator("#old-browser")).to_be_hidden()

        unreadable = {"body": "a ?! b", "content_type": "text/javascript"}
        page.route("**/forms.js", lambda route: route.fulfill(**unreadable))
        page.goto("/sign-in")
        expect(page.get_by_role("alert")).to_contain_text("Firefox 90")


def test_a_forms_refusal_is_in_its_own_words_and_units(page, dataset):
    page.goto("/recipes/tune?recipe=part")
    page.get_by_label("Choose files").set_input_files(dataset / "train/good/000.png")
    held_back, tune = page.get_by_label("Images held back"), page.get_by_role("button", name="Tune")
    held_back.fill("2")
    assert "5" in held_back.evaluate("field => field.validationMessage")
    held_back.evaluate("field => field.removeAttribute('min')")
    tune.click()
    expect(page.locator(".problem")).to_have_text(
        "“Images held back to judge it” must be a number from 5% to 90%, not 2%"
    )
    held_back.fill("30")
    page.get_by_label("Defects that may escape").fill("5")
    page.get_by_label("An escape costs").fill("20")
    tune.click()
    expect(page.locator(".problem")).to_contain_text("Give “Defects that may escape” or “An escape")


def test_a_damaged_training_image_is_to_be_replaced_and_not_retried(page, photo):
    images = [photo(index) for index in range(6)] + [photo(6)[:900]]
    page.goto("/recipes")
    page.get_by_label("Choose files").set_input_files(
        [{"name": f"{n}.png", "mimeType": "image/png", "buffer": b} for n, b in enumerate(images)]
    )
    page.get_by_label("Name").fill("torn")
    page.get_by_text("Options").click()
    page.get_by_label("Method").select_option("sparse")
    page.get_by_role("button", name="Train").click()
    expect(page.locator(".alarm.mild")).to_contain_text(re.compile("6.png.*Replace or", re.DOTALL))
    expect(page.get_by_role("button", name="Retry")).to_have_count(0)


def test_a_replay_of_no_image_claims_nothing(dashboard, page, add_recipe, photo):
    first, second = (add_recipe(dashboard.service, "blind") for _ in range(2))
    lost = dashboard.inspect(photo(40), "blind")
    dashboard.inspect(photo(41))  # for the line page to show
    dashboard.service.storage.local_path(lost.image_key).unlink()
    page.goto(f"/jobs/{submit_comparison(dashboard.service, second, first)}")
    expect(page.get_by_role("alert")).to_contain_text("No image could be replayed")
    expect(page.locator("main")).not_to_contain_text(re.compile("No verdict|0 verdicts"))


def test_an_unknown_address_is_a_page_but_not_in_the_api(page):
    assert page.goto("/qualty").status == 404
    expect(page.get_by_role("link", name="Go to the line")).to_be_visible()
    assert page.goto("/api/v1/nothing").json()["code"] == "not_found"


def test_a_phone_shows_every_page_of_the_menu_and_nothing_overlaps(dashboard, visit, add_recipe):
    for _ in range(2):
        add_recipe(dashboard.service, "phone")
    with visit(dashboard, viewport={"width": 360, "height": 740}) as page:
        page.goto("/recipes/compare?recipe=phone&other=1")
        for link in page.locator(".rail nav a, .tabs a").all():
            expect(link).to_be_in_viewport(ratio=0.99)
        boxes = [each.bounding_box() for each in page.locator("main :is(select, button)").all()]
        for at, a in enumerate(boxes):
            for b in boxes[:at]:
                assert a["x"] >= b["x"] + b["width"] or a["y"] >= b["y"] + b["height"]
        assert page.evaluate("document.documentElement.scrollWidth") == 360
