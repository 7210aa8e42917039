"""What clients see of a storage that is silent or damaged."""

import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness.processes import wait_until


def test_uploads_that_wait_for_the_storage_hold_up_no_probe(api, good, monkeypatch):
    put, waiting, answers = api.service.storage.put, [], threading.Event()

    def silent(*arguments, **options):
        waiting.append(1)
        answers.wait()
        return put(*arguments, **options)

    monkeypatch.setattr(api.service.storage, "put", silent)
    with ThreadPoolExecutor(13) as pool:
        try:
            posts = [
                pool.submit(api.line.post, "/recipes/part/inspections", content=good)
                for _ in range(13)
            ]
            wait_until(lambda: len(waiting) >= 12)
            assert api.stranger.get(f"{api.url}/readyz").status_code == 200
            assert api.operator.get("/recipes").status_code == 200
        finally:
            answers.set()
    assert {post.result().status_code for post in posts} == {202}


def test_a_damaged_image_is_not_served_until_it_is_sent_again(api, bad):
    original = f"/inspections/{api.inspect(bad)['id']}/original"
    Path(api.service.storage.address(api.service.storage.put(bad))).write_bytes(bad[:-1])
    refused = api.operator.get(original)
    assert (refused.status_code, refused.json()["code"]) == (500, "damaged_file")
    assert api.inspect(bad)["verdict"] == "reject"
    assert api.operator.get(original).content == bad
