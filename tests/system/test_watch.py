from harness.feeding import made_unique
from harness.inspecting import all_results
from harness.neighbours import Receiver


def test_a_killed_watcher_loses_and_repeats_nothing(site, add_recipe, dataset, tmp_path):
    shots = [path.read_bytes() for path in sorted(dataset.glob("test/*/*.png"))]
    names = [f"{number:03}.png" for number in range(90)]
    folder = tmp_path / "in"
    folder.mkdir()

    def shoot(some):
        for name in some:
            (folder / name).write_bytes(b"".join(made_unique(shots[int(name[:3]) % len(shots)])))

    service = site.service()
    add_recipe(service)
    with Receiver() as receiver:
        site.values |= {"webhook_url": receiver.url, "webhook_secret": "s" * 16, "lease_s": 2}
        command = ("watch", "part", folder, "--delete", "--part-id-pattern", r"^\d+")
        first = site.start(*command)
        first.until(lambda: "Watching" in first.output, "the start")
        shoot(names[:60])
        first.until(lambda: all_results(service), "the first images")
        first.kill()
        shoot(names[60:])
        second = site.start(*command)
        second.until(lambda: len({post.json["id"] for post in receiver.posts}) >= 90, "messages")
        second.until(lambda: not any(folder.iterdir()), "an empty folder")
        second.stop()
    results = all_results(service)
    assert sorted(f"{result.origin.part_id}.png" for result in results) == names
    assert {result.verdict for result in results} == {"pass", "reject"}
    assert "Traceback" not in second.output
