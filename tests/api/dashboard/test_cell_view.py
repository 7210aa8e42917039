from contextlib import closing

from playwright.sync_api import expect
from sparsight.api.cell.cell_file import read_cell_file
from sparsight.api.cell.plc.simulated import SimulatedPlc
from sparsight.api.cell.running import running_cell
from sparsight.api.cell.simulated_cell import write_cell
from sparsight.models.imaging.simulator import SimulatedPart


def test_the_line_page_shows_a_cell(new_dashboard, add_recipe, visit, photo, tmp_path):
    add_recipe(new_dashboard.service)
    path = write_cell(SimulatedPart((96, 128)), "part", tmp_path / "cell")
    (path.parent / "bottom/03.png").write_bytes(photo(1, "melt", stamped=True))
    file = read_cell_file(path).model_copy(update={"deadline_ms": 60_000})
    with visit(new_dashboard) as page:
        with (
            running_cell(new_dashboard.service, file) as addresses,
            closing(SimulatedPlc(addresses["Modbus"])) as plc,
        ):
            plc.select(1)
            for number in range(4):
                plc.trigger(f"<b>SN{number}")
                plc.result()
            expect(page.locator(".cell .call")).to_contain_text("<b>SN3")
            expect(page.locator(".cell .call")).to_contain_text("Rejected by bottom")
            expect(page.locator(".cell .views img")).to_have_count(2)
            expect(page.locator(".cell .figure")).to_contain_text("of 4 parts passed")
            expect(page.locator(".cell .cycles a")).to_have_count(4)
            (path.parent / "top").rename(path.parent / "away")
            expect(page.locator(".signals .bad", has_text="Camera top").last).to_be_visible()
        expect(page.locator(".signals")).to_contain_text("Not running")
        page.locator(".cell .shot").first.click()
        expect(page.locator("h2", has_text="The whole part")).to_contain_text("Reject")
