from playwright.sync_api import expect


def test_a_shift_starts_with_the_masters_and_ends_in_the_trail(dashboard, page, photo):
    page.goto("/recipes/masters?recipe=part")
    page.fill("#why", "Änderung <b>17</b>")
    file = {"name": "B1.png", "mimeType": "image/png", "buffer": photo(1, "melt")}
    page.set_input_files("input[multiple]", file)
    page.get_by_role("button", name="Add", exact=True).click()
    page.fill("[name=line]", "A")
    page.get_by_role("button", name="Start the check there").click()
    expect(page.get_by_text("Run the master B1 through the camera on line A")).to_be_visible()
    dashboard.inspect(photo(2), line="A")
    expect(page.locator(".badge", has_text="Failed")).to_be_visible()

    page.goto("/")
    expect(page.locator("#alarms")).to_contain_text("the bad master B1 passed")
    page.goto("/audit?action=master-added")
    for text in ("the admin", "dashboard", "Änderung <b>17</b>"):
        expect(page.locator("tbody")).to_contain_text(text)


def test_a_report_is_made_and_opened(page, dataset):
    page.goto("/recipes/acceptance?recipe=part")
    page.set_input_files("input[webkitdirectory]", dataset / "test")
    page.get_by_role("button", name="Make the report").click()
    page.get_by_role("link", name="Open the report").click()
    expect(page.locator("h1")).to_have_text("Acceptance report: part")
    assert page.pdf().startswith(b"%PDF")
