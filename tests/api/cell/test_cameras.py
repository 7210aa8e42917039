"""Only simulated cameras: pylon's emulation, and the producer that ships with `genicam`."""

import shutil
import time
from contextlib import contextmanager
from pathlib import Path

import genicam
import numpy as np
import pytest
from sparsight.api.cell.cameras.pylon import PylonCamera
from sparsight.api.cell.cameras.station import Station
from sparsight.api.cell.cell_file import CameraTable
from sparsight.api.cell.faults import CellError, Fault
from sparsight.models.imaging.decoding import read_image
from sparsight.models.settings import Settings

from harness.processes import wait_until

PRODUCER = Path(genicam.__file__).with_name("viky.cti")
EMULATED = "pylon:0815-0000"


@pytest.fixture(autouse=True)
def _only_emulation(monkeypatch):
    monkeypatch.setenv("PYLON_CAMEMU", "2")


@pytest.fixture
def played(tmp_path, pictures):
    """The features that make the emulation play five pictures, and those pictures."""
    (folder := tmp_path / "played").mkdir()
    for number, path in enumerate(pictures["pass"][:5]):
        shutil.copy(path, folder / f"{number}.png")
    features = {"TestImageSelector": "Off", "ImageFileMode": "On", "ImageFilename": str(folder)}
    images = [read_image(path) for path in sorted(folder.iterdir())]
    return features | {"Width": 128, "Height": 96, "PixelFormat": "Mono8"}, images


@contextmanager
def station_of(source, within_s=30.0, **keys):
    station = Station(CameraTable(name="top", source=source, **keys), Settings(), within_s)
    station.start()
    try:
        yield station
    finally:
        station.stop()


def shoot(station):
    wait_until(lambda: station.hold() is None, "the camera", timeout_s=30)
    return station.shoot(time.monotonic())


def picture(shot):
    return shot.result().image(10**8)


def fault(shot):
    with pytest.raises(CellError) as raised:
        shot.result()
    return raised.value.fault


def test_an_incomplete_frame_shifts_no_later_one(played, monkeypatch):
    features, images = played
    trigger, opened = PylonCamera.trigger, []
    monkeypatch.setattr(PylonCamera, "trigger", lambda own: (opened.append(own), trigger(own)))
    with station_of(EMULATED, features=features, exposure_us=1234, gain_db=0) as station:
        assert np.array_equal(picture(shoot(station)), images[0])
        camera = opened[0]._camera
        assert camera.ExposureTime.Value == 1234
        camera.ForceFailedBufferCount.Value = 1
        camera.ForceFailedBuffer.Execute()
        assert fault(shoot(station)) is Fault.BAD_FRAME
        assert np.array_equal(picture(shoot(station)), images[2])


@pytest.mark.parametrize(
    ("name", "shape", "dtype"),
    [
        ("Mono12", (96, 128), "u2"),
        ("BayerRG8", (96, 128, 3), "u1"),
        ("BGR8Packed", (96, 128, 3), "u1"),
    ],
)
def test_pylon_gives_each_kind_of_pixel(played, name, shape, dtype):
    with station_of(EMULATED, features=played[0] | {"PixelFormat": name}) as station:
        image = picture(shoot(station))
    assert (image.shape, image.dtype) == (shape, dtype)


def test_a_wire_that_does_not_fire_and_a_wrong_feature_are_faults():
    with station_of(EMULATED, 0.1, trigger="Line1") as station:
        assert fault(shoot(station)) is Fault.NO_FRAME
    for features, said in (({"Nope": 1}, "no feature Nope"), ({"Width": -4}, "Width cannot be")):
        with station_of(EMULATED, features=features) as station:
            wait_until(lambda: said in station.problem, said)  # noqa: B023
            assert station.hold().fault is Fault.CAMERA


def test_gentl_cameras_run_beside_one_that_is_missing():
    with (
        station_of(f"gentl:{PRODUCER}#0", features={"PixelFormat": "Mono8"}) as grey,
        station_of(f"gentl:{PRODUCER}#1") as colour,
        station_of(f"gentl:{PRODUCER}#9") as missing,
    ):
        wait_until(lambda: "no camera has the serial 9" in missing.problem)
        for _ in range(3):
            assert picture(shoot(grey)).shape == (400, 400)
            assert picture(shoot(colour)).shape == (400, 400, 3)


def test_a_watched_folder_pairs_each_file_with_its_own_trigger(tmp_path, pictures):
    files = [path.read_bytes() for path in pictures["pass"]]
    (tmp_path / "old.png").write_bytes(files[0])
    with station_of(f"watch:{tmp_path}", early_ms=0) as station:
        for data in files[1:3]:
            shot = shoot(station)
            with (tmp_path / "same-name.png").open("wb", buffering=0) as file:
                file.write(data[:500]), file.write(data[500:])
            assert shot.result().data == data
        shot = shoot(station)
        (tmp_path / "frozen.png").write_bytes(files[2])
        assert fault(shot) is Fault.BAD_FRAME
        # The next part came too soon, so this file may be either's.
        shot = shoot(station)
        assert station.hold().fault is Fault.OVERRUN
        station.let_pass(time.monotonic())
        (tmp_path / "whose.png").write_bytes(files[3])
        assert fault(shot) is Fault.OVERRUN
        assert station.hold().fault is Fault.CAMERA


def test_a_frame_may_come_just_before_its_trigger_but_only_one(tmp_path, pictures):
    files = [path.read_bytes() for path in pictures["pass"]]
    with station_of(f"watch:{tmp_path}", early_ms=60_000) as station:
        wait_until(lambda: station.hold() is None)
        (tmp_path / "early.png").write_bytes(files[0])
        assert shoot(station).result().data == files[0]
        for number in (1, 2):
            (tmp_path / f"{number}.png").write_bytes(files[number])
        assert fault(shoot(station)) is Fault.BAD_FRAME


def test_cameras_are_listed_and_capture_uses_the_files_settings(cli, tmp_path, played):
    assert [each["source"] for each in cli("cameras", "--json").records] == [
        EMULATED,
        "pylon:0815-0001",
    ]
    assert f"gentl:{PRODUCER}#2" in cli("cameras", "--gentl", PRODUCER).out
    features, images = played
    (path := tmp_path / "cell.toml").write_text(
        f'name = "c"\ndeadline_ms = 500\n[[camera]]\nname = "top"\nsource = "{EMULATED}"\n'
        + "".join(f"features.{name} = {value!r}\n" for name, value in features.items())
    )
    outcome = cli("capture", path, tmp_path / "good", "--count", 3, "--every", 0)
    assert outcome.code == 0, outcome.err
    saved = [read_image(each) for each in sorted((tmp_path / "good/top").iterdir())]
    assert np.array_equal(saved, images[:3])
