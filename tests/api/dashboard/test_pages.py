"""What the pages say, read without a browser."""

import re
from datetime import timedelta
from urllib.parse import quote

import numpy as np
import pytest
from sparsight.api.dashboard import formats, line
from sparsight.models import Options
from sparsight.models.detection.network import Network
from sparsight.models.imaging.decoding import encode_image
from sparsight.models.store import outbox
from sparsight.models.store.inspections.trials import TRIAL_LINE
from sparsight.models.store.tables.base import utc_now
from sparsight.models.store.tables.inspections import inspections
from sparsight.models.store.tables.operation import outputs
from sparsight.workers.ingest.files import store_files
from sparsight.workers.jobs.training import submit_training
from sparsight.workers.queue.waiting import result_of, wait_for_job

PAGES = ["/", "/results", "/quality", "/review", "/recipes", "/boundary", "/jobs"]
TABS = ["overview", "limit", "region", "tune", "types", "improve", "versions", "compare"]


def test_on_the_first_day_each_page_says_what_to_do(new_dashboard):
    admin = new_dashboard.client("admin")
    for path in PAGES:
        page = admin.get(path)
        assert page.status_code == 200, path
        assert re.search(
            r"Create a recipe|first recipe|Go to the recipes|Start one|come here", page.text
        )


@pytest.mark.parametrize(
    ("path", "status", "cause"),
    [
        ("/inspections/999999", 404, "no inspection 999999"),
        ("/jobs/999999", 404, "no job 999999"),
        ("/quality?recipe=nothing", 404, "no recipe"),
        ("/recipes/limit?recipe=part&version=9", 404, "no version 9"),
        ("/results?since=yesterday", 422, "must be a time"),
        ("/results?cursor=x", 422, "not a cursor"),
        ("/results?version=1", 422, "needs its recipe"),
        ("/quality?since=0001-01-01T00:00Z", 200, "Quality"),
        ("/quality?until=0001-01-01T00:00Z", 200, "No parts in this period"),
        ("/quality?until=9999-12-31T00:00Z", 200, "No parts in this period"),
        ("/quality?since=2030-01-01T00:00Z&until=2020-01-01T00:00Z", 200, "No parts in this"),
    ],
)
def test_an_odd_address_gets_a_page_that_names_the_cause(dashboard, path, status, cause):
    page = dashboard.client("operator").get(path)
    assert (page.status_code, page.headers["content-type"][:9]) == (status, "text/html")
    assert cause in page.text


def test_an_image_that_could_not_be_inspected_shows_on_every_page(dashboard):
    admin = dashboard.client("admin")
    result = [dashboard.inspect(b"no image", name="torn.png", line="torn") for _ in range(3)][-1]
    assert "Images cannot be inspected" in admin.get("/?line=torn").text
    assert "Torn.png" not in admin.get("/results?verdict=error").text
    assert "Not inspected" in admin.get("/results?verdict=error").text
    assert "could not be inspected" in admin.get("/jobs").text
    assert "Inspect it again" in admin.get(f"/inspections/{result.id}").text
    assert "Confirm" not in admin.get(f"/review?id={result.id}").text


def test_a_frozen_camera_raises_an_alarm_beside_one_that_works(dashboard, photo):
    wall, alarm = dashboard.client("line"), "Camera top on line ice is frozen"
    for number in range(2):
        dashboard.inspect(photo(0), line="ice", camera="top", part_id=str(number))
        dashboard.inspect(photo(number + 1), line="ice", camera="side", part_id=str(number))
    assert alarm in wall.get("/?line=ice").text
    dashboard.inspect(photo(1), line="ice", camera="top", part_id="2")
    assert alarm not in wall.get("/?line=ice&quiet_s=3000").text


def test_a_silent_line_raises_an_alarm(dashboard, photo, monkeypatch):
    dashboard.inspect(photo(0), line="silent")
    wall = dashboard.client("line")
    assert "No image for" not in wall.get("/?line=silent&quiet_s=3000").text
    monkeypatch.setattr(line, "utc_now", lambda: utc_now() + timedelta(minutes=50))
    assert "No image for 50 min" in wall.get("/?line=silent").text


def test_a_running_line_hides_no_stopped_one(dashboard, add_recipe, photo):
    add_recipe(dashboard.service, "pair")
    stopped = dashboard.inspect(photo(0), "pair", line="stopped")
    with dashboard.service.database.write() as connection:
        aged = inspections.update().where(inspections.c.id == stopped.id)
        connection.execute(aged.values(created_at=utc_now() - timedelta(minutes=50)))
    dashboard.inspect(photo(0), "pair", line="running")
    page = dashboard.client("line").get("/?recipe=pair").text
    assert re.findall(r"<b>(No image.*?)</b>", page) == ["No image for 50 min on line stopped"]
    assert "part stale" not in page


def test_a_tried_image_is_kept_but_is_no_part_of_production(dashboard, add_recipe, photo):
    add_recipe(dashboard.service, "tried")
    dashboard.inspect(photo(0), "tried")
    dashboard.inspect(photo(0, "melt"), "tried", line=TRIAL_LINE)
    operator = dashboard.client("operator")
    page = operator.get("/?recipe=tried").text
    assert ("1 of 1 passed" in page, "REJECT" in page) == (True, False)
    assert "0 of 1 passed" in operator.get(f"/?recipe=tried&line={TRIAL_LINE}").text
    assert operator.get("/results?recipe=tried").text.count("/thumbnail") == 2


def test_a_tried_image_reaches_no_output(new_dashboard, add_recipe, photo):
    add_recipe(service := new_dashboard.service)
    results = [new_dashboard.inspect(photo(0), line=name) for name in (TRIAL_LINE, "A")]
    with service.database.write() as connection:
        connection.execute(outputs.insert().values(name="mqtt"))
        for result in results:
            outbox.enqueue(connection, result.id)
        assert [state.waiting for state in outbox.output_states(connection)] == [1]


def test_a_dimming_lamp_is_noticed_while_parts_still_pass(dashboard, photo):
    for index in range(24):
        dashboard.inspect(photo(index), line="steady")
        dashboard.inspect(photo(index, exposure=0.8), line="dimming")
    operator = dashboard.client("operator")
    assert "Brightness has drifted" in operator.get("/quality?line=dimming").text
    assert "Drift: brightness" in operator.get("/?line=dimming").text
    assert "has drifted" not in operator.get("/quality?line=steady").text


def test_times_are_in_the_zone_of_the_visitor(dashboard, photo):
    result, operator = dashboard.inspect(photo(0)), dashboard.client("operator")
    for zone, minutes in (("Asia%2FKathmandu", 345), ("Nowhere", 0)):
        operator.cookies.set("sparsight_zone", zone)
        shown = f"{result.created_at + timedelta(minutes=minutes):%H:%M:%S}"
        assert shown in operator.get(f"/inspections/{result.id}").text


def test_galleries_load_only_small_pictures_and_pages_keep_their_filters(dashboard, photo):
    for _ in range(31):
        dashboard.inspect(photo(0, "melt"), lot="a&b")
    operator = dashboard.client("operator")
    first = operator.get("/results", params={"lot": "a&b"}).text
    assert re.findall(r'src="/api/dashboard/inspections/\d+/(\w+)"', first) == ["thumbnail"] * 30
    older = re.search(r'rel="next" href="(.*?)"', first)[1].replace("&amp;", "&")
    assert operator.get(older).text.count("/thumbnail") == 1
    export = re.search(r'href="([^"]*\.csv[^"]*)"', first)[1].replace("&amp;", "&")
    assert len(operator.get(export).text.splitlines()) == 32


def test_a_recipe_of_any_name_has_all_its_pages(dashboard, add_recipe):
    name, admin = "<i>cap</i> 1/2 & 'lid'", dashboard.client("admin")
    add_recipe(dashboard.service, name)
    for tab in TABS:
        page = admin.get(f"/recipes/{tab}", params={"recipe": name})
        assert (page.status_code, "<i>cap" in page.text) == (200, False), tab
    still = admin.get(f"/api/dashboard/recipes/{quote(name, safe='')}/versions/1/still")
    assert still.headers["content-type"] == "image/jpeg"


def test_an_evaluation_has_a_page(dashboard, dataset):
    admin, paths = dashboard.client("admin"), sorted(dataset.glob("[tg][er][so]*/*/*.png"))
    files = [("files", (str(path.relative_to(dataset)), path.read_bytes())) for path in paths]
    job_id = admin.post("/api/dashboard/recipes/part/evaluations", files=files).json()["id"]
    wait_for_job(dashboard.service, job_id)
    page = admin.get(f"/jobs/{job_id}").text
    for text in ("of 6 defective images", "of 6 outlined", "Add good parts", "1.00 (evaluated)"):
        assert text in page


def test_rounding_never_hides_a_reject_or_moves_a_score_past_the_limit():
    shares = [formats.percent(share) for share in (0, 1e-5, 0.99999, 1)]
    assert shares == ["0.0%", "0.1%", "99.9%", "100.0%"]
    assert (formats.score(0.999), formats.score(1.0)) == ("0.99", "1.00")


def test_a_small_false_reject_rate_is_not_rounded_up(new_dashboard, dataset):
    images = store_files(new_dashboard.service, sorted((dataset / "train/good").iterdir()))
    options = Options.of("sparse", false_reject_rate=0.0002)
    job_id = submit_training(new_dashboard.service, "strict", images, options)
    wait_for_job(new_dashboard.service, job_id)
    assert "Aims at 0.02% " in new_dashboard.client("admin").get(f"/jobs/{job_id}").text


def test_a_region_is_trained_with_the_weights_of_its_own_version(
    dashboard, dataset, add_recipe, monkeypatch
):
    service, admin = dashboard.service, dashboard.client("admin")
    files = [("files", (p.name, p.read_bytes())) for p in sorted(dataset.glob("train/good/*"))]
    recipe = "/api/dashboard/recipes/deep"
    wait_for_job(service, admin.post(f"{recipe}/trainings?method=deep", files=files).json()["id"])
    add_recipe(service, "deep")  # the active version has none
    monkeypatch.delattr(Network, "fetch")
    job_id = admin.post(f"{recipe}/versions/1/region", files=files[:1]).json()["id"]
    assert result_of(wait_for_job(service, job_id))["method"] == "deep"


def test_a_region_that_is_sent_twice_is_trained_once(new_dashboard, add_recipe):
    version = add_recipe(new_dashboard.service, "twice")
    mask = encode_image(np.full((version.contents.height, version.contents.width), 255, np.uint8))
    admin, path = new_dashboard.client("admin"), "/api/dashboard/recipes/twice/versions/1/region"
    first, again = (
        admin.post(path, content=mask, headers={"Idempotency-Key": "k"}) for _ in range(2)
    )
    assert first.json()["id"] == again.json()["id"]
