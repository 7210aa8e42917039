"""What the Quality and Results pages count and find, in Chromium."""

import csv
from datetime import timedelta
from zoneinfo import ZoneInfo

import pytest
from playwright.sync_api import expect
from sparsight.models.store.inspections.trials import TRIAL_LINE

MINUTE, HOUR, DAY = timedelta(minutes=1), timedelta(hours=1), timedelta(days=1)


def press(page, name):
    with page.expect_navigation():
        page.get_by_role("button", name=name).click()


def stat(page, label):
    return page.locator(".stat", has=page.get_by_role("heading", name=label)).locator("p")


def test_a_lot_means_the_whole_lot(dashboard, page, add_recipe):
    first, second = (add_recipe(dashboard.service, name) for name in ("lid", "base"))
    dashboard.store(first, 5, ago=40 * DAY, lot="old")
    dashboard.store(first, 77, ago=2 * DAY, lot="L7")
    dashboard.store(first, 3, ago=2 * DAY, lot="L7", defect="pit")
    dashboard.store(second, 29, ago=2 * MINUTE, lot="L7")
    dashboard.store(second, 1, ago=MINUTE, lot="L7", defect="pit")
    page.goto("/quality?recipe=base")
    expect(page.locator("#by-lot tbody tr")).to_contain_text("110")
    page.get_by_label("Lot").fill("L7")
    press(page, "Apply")
    expect(page.locator(".notice:visible")).to_contain_text("show 30 of the 110 parts")
    page.get_by_role("link", name="Show the whole lot").click()
    expect(stat(page, "Parts")).to_have_text("110")
    expect(stat(page, "Rejected")).to_have_text("4")
    expect(page.locator(".map")).to_have_count(2)
    page.goto("/quality")
    page.get_by_label("Lot").fill("old")
    press(page, "Apply")
    expect(stat(page, "Parts")).to_have_text("5")


def test_each_type_has_its_own_mark_and_leads_to_what_it_counts(dashboard, page, add_recipe):
    version = add_recipe(dashboard.service, "typed")
    for count, defect, line in ((3, "pit", "A"), (2, "dent", "A"), (4, "pit", TRIAL_LINE)):
        dashboard.store(version, count, ago=MINUTE, defect=defect, line=line)
    page.goto("/quality?recipe=typed")
    marks = page.locator(".map path")
    looks = marks.evaluate_all("a => a.map(m => [getComputedStyle(m).fill, m.getAttribute('d')])")
    assert (len(looks), *(len(set(each)) for each in zip(*looks, strict=True))) == (5, 2, 2)
    page.get_by_label("Type on the map").get_by_role("link", name="dent").click()
    expect(marks).to_have_count(2)
    page.get_by_role("link", name="pit 3").click()
    expect(page.locator("#matches")).to_have_text("3 results match")
    page.get_by_label("Try-it images").select_option("")
    press(page, "Apply")
    expect(page.locator("#matches")).to_have_text("7 results match")


def test_drift_and_yield_are_told_for_each_line_and_camera(dashboard, page, add_recipe):
    version = add_recipe(dashboard.service, "lit")
    dashboard.store(version, 25, ago=2 * MINUTE, line="B", camera="side", light=0.88)
    for line, camera in (("A", "top"), ("B", "top"), ("C", "top")):
        dashboard.store(version, 25, ago=MINUTE, line=line, camera=camera)
    page.goto("/quality?recipe=lit")
    expect(page.locator(".alarm b")).to_contain_text(["to 88% for camera side on line B"])
    expect(page.locator("#drift tr", has_text="Drifting")).to_contain_text("Camera side on line B")
    expect(page.locator("#by-camera tbody td:nth-child(2)")).to_have_text(["25", "75"])
    page.get_by_label("Camera", exact=False).first.select_option("top")
    press(page, "Apply")
    expect(page.locator(".alarm:visible")).to_have_count(0)
    page.locator("#by-line").get_by_role("link", name="B").click()
    expect(page.locator("#matches")).to_have_text("25 results match")
    page.goto("/?recipe=lit&quiet_s=9000")
    expect(page.locator(".alarm.mild")).to_contain_text("brightness for camera side on line B")


def test_a_failed_lamp_is_no_defect_type_and_is_not_steady(dashboard, page, add_recipe, photo):
    add_recipe(dashboard.service, "dark")
    for index in range(26):
        dashboard.inspect(photo(index, exposure=1 if index < 20 else 0.15), "dark", line="D")
    page.goto("/quality?recipe=dark")
    expect(page.locator(".alarm b")).to_contain_text(["Brightness has drifted"])
    page.get_by_role("link", name="whole frame 6").click()
    expect(page.locator(".tile .finding")).to_contain_text(["far too dark"] * 6)


def test_a_slow_line_is_not_called_in_control_without_cause(dashboard, page, add_recipe):
    version = add_recipe(dashboard.service, "slow")
    for hours in range(22, 0, -1):
        rejects = 5 if hours <= 4 else int(hours % 3 == 0)
        dashboard.store(version, 10 - rejects, ago=hours * HOUR, line="slow")
        dashboard.store(version, rejects, ago=hours * HOUR, line="slow", defect="pit")
    dashboard.store(version, 20, ago=MINUTE, apart=MINUTE, line="none", defect="pit")
    dashboard.store(version, 20, ago=MINUTE, apart=MINUTE, line="few")
    for line, said in (
        ("slow", "4 periods out of control"),
        ("none", "no part passed"),
        ("few", "too few parts to tell"),
    ):
        page.goto(f"/quality?recipe=slow&line={line}")
        expect(page.locator("#control h2")).to_contain_text(said)


@pytest.mark.parametrize(
    ("origin", "typed"),
    [
        ({"name": "cam/SN7009.jpg"}, "SN7009.jpg"),
        ({"part_id": "  PAD-12   "}, "PAD-12"),
        ({"part_id": "ÖL-Straße"}, "öl-strasse"),
        ({"part_id": "100%_sure"}, "100%"),
    ],
)
def test_a_part_is_found_as_people_type_it(dashboard, page, photo, origin, typed):
    result = dashboard.inspect(photo(0), **origin)
    page.goto("/results")
    page.get_by_role("searchbox").fill(typed)
    page.keyboard.press("Enter")
    expect(page.locator("#matches")).to_have_text("1 result matches")
    expect(page.locator(".tile")).to_have_attribute("href", f"/inspections/{result.id}")
    page.get_by_role("searchbox").fill("")
    press(page, "Apply")
    assert "search" not in page.url


def test_the_export_holds_what_the_filters_say_in_the_spreadsheets_own_form(dashboard, page, photo):
    results = [dashboard.inspect(photo(0), lot=lot) for lot in ("csv; 1,5", "other")]
    page.goto("/results")
    page.get_by_label("Lot").fill("csv; 1,5")
    page.get_by_label("Numbers in the CSV").select_option("comma")
    with page.expect_download() as download:
        page.get_by_role("link", name="Export CSV").click()
    lines = download.value.path().read_text("utf-8-sig").splitlines()
    [row] = csv.DictReader(lines, delimiter=";")
    local = results[0].created_at.astimezone(ZoneInfo("Europe/Berlin"))
    assert (row["lot"], row["created_at"]) == ("csv; 1,5", f"{local:%Y-%m-%d %H:%M:%S}")
    assert row["score"] == str(results[0].score).replace(".", ",")
    assert row["time_zone"] == f"UTC{local:%z}"


@pytest.mark.parametrize(
    ("sent", "saved"), [("C:\\cam\\Größe 7.png", "Größe 7.png"), ("run.exe", "run.exe.png")]
)
def test_the_original_file_keeps_its_name(dashboard, page, photo, sent, saved):
    page.goto(f"/inspections/{dashboard.inspect(photo(0), name=sent).id}")
    with page.expect_download() as download:
        page.get_by_role("link", name="Original file").click()
    assert download.value.suggested_filename == saved
