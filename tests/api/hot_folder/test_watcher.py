import os
import re
import shutil
import threading
from pathlib import Path

import pytest
from sparsight.api.hot_folder import old_files, settling
from sparsight.api.hot_folder.settling import Timing
from sparsight.api.hot_folder.taking import WatchedFolder
from sparsight.api.hot_folder.watcher import Watcher
from sparsight.models.imaging.decoding import encode_image, read_image
from sparsight.models.store.errors import OutageError
from sparsight.models.store.watched import Stamp
from sparsight.workers.ingest import gate
from sparsight.workers.ingest.accepting import wait_for_results

from harness.inspecting import all_results
from harness.processes import wait_until


class Bench:
    """A watcher without events, as on a network share, on a clock that the test turns."""

    def __init__(self, service, folder, **options):
        self.service, self.folder, self.now_s = service, folder, 0.0
        folder.mkdir(exist_ok=True)
        self.restart(**options)

    def restart(self, delete=False, skip_existing=False, **source):
        source = WatchedFolder(recipe="part", folder=self.folder, **source)
        self.watcher = Watcher(
            self.service,
            source,
            Timing(),
            delete=delete,
            skip_existing=skip_existing,
            clock=lambda: self.now_s,
        )

    def run(self, seconds=3):
        """The names of all inspections so far."""
        for _ in range(2 * seconds):
            self.watcher.scan()
            while self.watcher.step():
                pass
            self.now_s += 0.5
        return [os.path.relpath(each.image, self.folder) for each in all_results(self.service)]

    def write(self, name, data):
        path = self.folder / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(data)
        return path

    def results(self):
        return wait_for_results(self.service, [each.id for each in all_results(self.service)])

    def contents(self):
        return [self.service.storage.get(each.image_key) for each in all_results(self.service)]


@pytest.fixture
def bench(service, add_recipe, tmp_path):
    add_recipe(service)
    return Bench(service, tmp_path / "in")


@pytest.fixture(scope="module")
def shots(dataset):
    return [path.read_bytes() for path in sorted(dataset.glob("test/*/*.png"))]


@pytest.fixture(scope="module")
def good(dataset):
    return read_image(next(dataset.glob("train/good/*.png")))


def test_each_image_is_taken_once_across_restarts(bench, shots):
    bench.write("a.png", shots[0])
    for name in ("notes.txt", "b.png.tmp", ".c.png", "@eaDir/a.png"):
        bench.write(name, shots[1])
    assert bench.run() == ["a.png"]
    bench.write("night/b\udcff.PNG", shots[0])
    for _ in range(2):
        bench.restart()
        assert bench.run() == ["a.png", "night/b\\udcff.PNG"]
    assert len(list(bench.folder.rglob("*.*"))) == 6


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".bmp", ".tif", ".pgm"])
def test_a_writer_that_stalls_gives_one_whole_image(bench, good, suffix):
    data = encode_image(good, suffix)
    for length in (0, 20, len(data) // 2, len(data) - 40):
        bench.write(f"slow{suffix}", data[:length])
        assert bench.run(10) == []
    bench.write(f"slow{suffix}", data)
    bench.run()
    assert bench.contents() == [data]


def test_a_file_that_has_its_length_before_its_content_is_waited_for(bench, good):
    data = encode_image(good, ".bmp")
    bench.write("cam.bmp", data[:4000].ljust(len(data), b"\0"))
    assert bench.run(2) == []
    bench.write("cam.bmp", data)
    bench.run(1)
    assert bench.contents() == [data]


def test_a_new_frame_goes_ahead_of_the_backlog(bench, shots):
    for number in range(20):
        bench.write(f"old{number}.png", shots[0])
    bench.restart()
    bench.write("cam.png", shots[1])
    names = bench.run(1)
    assert (names[0], len(names)) == ("cam.png", 21)


def test_deleting_follows_no_link(bench, shots, tmp_path):
    (tmp_path / "archive").mkdir()
    (tmp_path / "archive/a.png").write_bytes(shots[0])
    (bench.folder / "old").symlink_to(tmp_path / "archive")
    bench.restart(delete=True)
    assert bench.run() == ["old/a.png"]
    assert (tmp_path / "archive/a.png").exists()


def test_what_never_becomes_an_image_ends_as_one_error(bench, shots):
    bench.write("cut.png", shots[0][:500])
    (bench.folder / "link.png").symlink_to("nowhere")
    os.mkfifo(bench.folder / "pipe.png")
    bench.run(20)
    bench.restart(delete=True)
    assert sorted(bench.run(20)) == ["cut.png", "link.png", "pipe.png"]
    assert [result.verdict for result in bench.results()] == ["error"] * 3
    assert sorted(path.name for path in bench.folder.iterdir()) == [
        "cut.png",
        "link.png",
        "pipe.png",
    ]


def test_a_file_whose_writer_stalls_past_the_patience_is_not_deleted_under_it(bench, shots):
    bench.restart(delete=True)
    with (bench.folder / "slow.png").open("wb", buffering=0) as file:
        file.write(shots[0][:500])
        bench.run(20)
        file.write(shots[0][500:])
    bench.run()
    assert bench.contents() == [shots[0][:500], shots[0]]
    assert list(bench.folder.iterdir()) == []


def test_a_reused_name_is_a_new_image_even_with_the_same_size_and_time(bench, good):
    frames = [encode_image(good // divisor, ".bmp") for divisor in (1, 2, 3)]
    for frame in frames:
        os.utime(bench.write("cam.bmp", frame), (1e9, 1e9))
        bench.run()
    bench.write("cam.bmp", frames[2])
    bench.run()
    assert bench.contents() == [*frames, frames[2]]


@pytest.mark.parametrize("while_down", [False, True])
def test_a_rename_is_no_new_image_but_a_copy_is(bench, shots, while_down):
    def then():
        if while_down:
            bench.restart()
        return bench.run()

    bench.write("day/a.tmp", shots[0]).rename(bench.folder / "day/a.png")
    assert then() == ["day/a.png"]
    (bench.folder / "day").rename(bench.folder / "done")
    assert then() == ["day/a.png"]
    (bench.folder / "done/a.png").chmod(0o400)
    os.utime(bench.folder / "done/a.png", (1e9, 1e9))
    assert then() == ["day/a.png"]
    (bench.folder / "done/a.png").rename(bench.folder / "done/previous.png")
    bench.write("done/a.png", shots[1])
    assert then() == ["day/a.png", "done/a.png"]
    shutil.copy2(bench.folder / "done/a.png", bench.folder / "copy.png")
    assert then() == then() == ["day/a.png", "done/a.png", "copy.png"]


def test_a_share_that_goes_and_returns_repeats_nothing(bench, shots, tmp_path, caplog):
    bench.write("a.png", shots[0])
    bench.run()
    bench.folder.rename(tmp_path / "away")
    bench.run()
    assert "cannot be read" in caplog.text
    bench.folder.mkdir()  # the bare mount point
    bench.run()
    bench.restart()
    (tmp_path / "away/b.png").write_bytes(shots[1])
    (tmp_path / "away").replace(bench.folder)
    assert bench.run() == ["a.png", "b.png"]


def test_deleting_takes_only_what_is_stored(bench, shots, dataset, monkeypatch):
    bench.restart(delete=True)
    original = sorted(dataset.glob("test/*/*.png"))[0]
    for name in ("1.png", "2.png"):
        shutil.copy2(original, bench.folder / name)
        bench.run()
    rename, late = Path.rename, [shots[2]]

    def camera_comes_first(path, target):
        if late:
            path.write_bytes(late.pop())
        return rename(path, target)

    monkeypatch.setattr(Path, "rename", camera_comes_first)
    bench.write("cam.png", shots[1])
    bench.run()
    assert bench.contents() == [shots[0], shots[0], shots[1], shots[2]]
    assert list(bench.folder.iterdir()) == []


def test_files_wait_while_the_disk_is_full(bench, site, shots):
    bench.write("a.png", shots[0])
    site.values["min_free_mb"] = 10**12
    full = Bench(site.service(), bench.folder, delete=True)
    with pytest.raises(OutageError, match="disk is full"):
        full.run()
    assert bench.run() == ["a.png"]


def test_two_watchers_of_one_folder_take_a_file_once(
    each_site, add_recipe, shots, tmp_path, monkeypatch
):
    add_recipe(each_site.service())
    benches = [Bench(each_site.service(), tmp_path / "in") for _ in range(2)]
    benches[0].write("a.png", shots[0])
    both_have_read = threading.Barrier(2)
    monkeypatch.setattr(gate, "require_room", lambda *_: both_have_read.wait(60))
    threads = [threading.Thread(target=bench.run) for bench in benches]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert benches[0].run() == ["a.png"]


def test_the_part_id_comes_from_the_path(bench, shots):
    bench.restart(part_id=re.compile(r"^lot7/(\w*)_"))
    for name in ("lot7/A17_top.png", "lot7/_top.png", "other.png"):
        bench.write(name, shots[0])
        bench.run()
    assert [result.origin.part_id for result in bench.results()] == ["A17", None, None]


def test_the_command_drains_a_folder(service, add_recipe, dataset, cli):
    add_recipe(service)
    first = cli("watch", "part", dataset / "test", "--once", "--json", "--lot", "L7")
    assert first.code == 1
    assert sorted(r["image"] for r in first.records) == sorted(map(str, dataset.glob("test/*/*")))
    assert {record["lot"] for record in first.records} == {"L7"}
    again = cli("watch", "part", dataset / "test", "--once", "--json")
    assert (again.code, again.out) == (0, "")
    assert cli("watch", "part", dataset / "nowhere").code == 2
    assert cli("watch", "lid", dataset).code == 2
    assert cli("watch", "part", dataset, "--part-id-pattern", "(").code == 2


def test_files_wait_in_the_folder_while_the_backlog_is_full(bench, shots, monkeypatch):
    monkeypatch.setenv("SPARSIGHT_MAX_BACKLOG", "2")
    bench.restart()
    for name in "abc":
        bench.write(f"{name}.png", shots[0])
    with monkeypatch.context() as patch:
        patch.setattr(bench.service.broker, "publish", lambda *_, **__: None)
        with pytest.raises(OutageError, match="the backlog is full"):
            bench.run()
        assert len(all_results(bench.service)) == 2
    bench.results()
    assert sorted(bench.run()) == ["a.png", "b.png", "c.png"]


def test_few_large_old_files_get_ahead_of_a_later_frame(bench, shots, monkeypatch):
    monkeypatch.setattr(old_files, "_AHEAD_PIXELS", 0)
    for number in range(20):
        bench.write(f"old{number}.png", shots[0])
    bench.restart()
    bench.service.start()
    with monkeypatch.context() as patch:  # as if the workers were slow
        patch.setattr(bench.service.broker, "publish", lambda *_, **__: None)
        bench.run()
        bench.write("cam.png", shots[1])
        assert bench.run()[4:] == ["cam.png"]
    wait_until(lambda: len(bench.run(1)) == 21, "the old files")


def test_skipped_files_stay_skipped_and_are_never_deleted(bench, shots):
    for name in ("a.png", "b.png"):
        bench.write(name, shots[0])
    bench.restart(skip_existing=True)
    bench.write("new.png", shots[1])
    assert bench.run() == ["new.png"]
    bench.write("b.png", shots[2])
    bench.restart(delete=True)
    assert bench.run() == ["new.png", "b.png"]
    assert [path.name for path in bench.folder.iterdir()] == ["a.png"]


def test_a_frozen_camera_is_noticed_in_old_and_new_files_alike(bench, shots):
    for number in range(3):
        bench.write(f"SN{number}.png", shots[0])
    bench.restart(part_id=re.compile(r"SN(\d+)"))
    bench.run()
    for number, shot in ((3, 0), (4, 1), (5, 1)):
        bench.write(f"SN{number}.png", shots[shot])
        bench.run()
    frozen = ["camera is frozen" in str(result.error) for result in bench.results()]
    assert frozen == [False, True, True, True, False, True]


@pytest.mark.parametrize("suffix", [".png", ".bmp"])
@pytest.mark.parametrize("between", ["nothing", "emptied", "deleted"])
def test_each_overwritten_frame_ends_as_an_error(bench, dataset, suffix, between):
    frames = [encode_image(read_image(p), suffix) for p in sorted(dataset.glob("train/good/*"))[:4]]
    path = bench.folder / f"cam{suffix}"
    for frame in frames:
        if between != "nothing":
            path.write_bytes(b"") if between == "emptied" else path.unlink(missing_ok=True)
            bench.watcher.touched(str(path))
        path.write_bytes(frame)
        bench.watcher.touched(str(path))
        bench.watcher.step()
    bench.run()
    *lost, last = bench.results()
    assert ["overwrote this one" in each.error for each in lost] == [True] * 3
    assert bench.service.storage.get(last.image_key) == frames[-1]


def test_a_frame_that_is_written_in_place_or_renamed_is_not_taken_for_overwritten(bench, good):
    first, second, third = (encode_image(good // divisor, ".bmp") for divisor in (1, 2, 3))
    path = bench.write("cam.bmp", first)
    bench.run()
    with path.open("r+b", buffering=0) as file:
        for start in range(0, len(second), 4000):
            file.write(second[start : start + 4000])
            bench.watcher.scan()
    os.utime(path, ns=(1, path.stat().st_mtime_ns + 1))
    bench.watcher.scan()
    path.rename(bench.folder / "previous.bmp")
    bench.write("cam.bmp", third)
    bench.run()
    assert sorted(bench.contents()) == sorted([first, second, third])


def test_a_copy_that_keeps_its_stamp_on_windows_is_a_new_image(bench, good, monkeypatch):
    monkeypatch.setattr(settling, "CHANGE_TIME_IS_CREATION", True)
    monkeypatch.setattr(Stamp, "of", lambda status: Stamp(status.st_size, status.st_mtime_ns, 7))
    frames = [encode_image(good // divisor, ".bmp") for divisor in (1, 2)]
    for count, frame in enumerate(frames):
        os.utime(path := bench.write("cam.bmp", frame), (1e9, 1e9))
        bench.watcher.touched(str(path))
        assert len(bench.run(1)) == count  # its time is coarse, whatever its creation time says
        bench.run()
    bench.watcher.touched(str(path))
    bench.run()
    assert bench.contents() == frames
