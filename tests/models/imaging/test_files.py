import os
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sparsight.models.errors import UsageError
from sparsight.models.imaging.files import find_images, overlay_paths


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    return [folder / name for name in names]


def test_finds_pictures_even_of_unsupported_formats_and_ignores_junk(tmp_path):
    wanted = touch(tmp_path, "A.JPG", "Prüfung/部品 01.png", "b.tiff", "phone.HEIC", "web.webp")
    touch(tmp_path, "Thumbs.db", ".DS_Store", "._a.png", "__MACOSX/a.png", ".git/a.png", "a.txt")
    assert find_images([tmp_path]) == wanted


def test_named_files_are_kept_once_whatever_they_are(tmp_path):
    text, image = touch(tmp_path, "a.txt", "b.png")
    missing = tmp_path / "missing.png"
    assert find_images([text, missing, image, tmp_path]) == [text, missing, image]


def test_links_are_followed_but_never_in_circles_or_upwards(tmp_path):
    own, *_ = touch(tmp_path, "in/z/a.png", "elsewhere/b.png", "beside.png")
    folder = tmp_path / "in"
    links = {
        "z/loop": folder,
        "up": tmp_path,
        "again": "z",
        "out": "../elsewhere",
        "me.png": "me.png",
    }
    for name, target in links.items():
        (folder / name).symlink_to(target)
    assert find_images([folder]) == [folder / "me.png", folder / "out/b.png", own]


def test_an_unreadable_folder_is_an_error(tmp_path, monkeypatch):
    touch(tmp_path, "locked/a.png")
    scandir = os.scandir

    # Permissions would not stop root, as which CI runs.
    def refusing(path):
        if path.name == "locked":
            raise PermissionError(13, "Permission denied")
        return scandir(path)

    with monkeypatch.context() as patch:
        patch.setattr(os, "scandir", refusing)
        with pytest.raises(UsageError, match=r"locked: .*Permission denied"):
            find_images([tmp_path])


def test_overlays_mirror_subfolders():
    paths = overlay_paths([Path("test/good/0.png"), Path("test/crack/0.png")], Path("out"))
    assert paths == [Path("out/good/0.overlay.png"), Path("out/crack/0.overlay.png")]


@settings(derandomize=True, deadline=None)
@given(
    st.lists(
        st.builds(
            Path,
            st.sampled_from(["", "a", "A", "..", "/x", "out"]),
            st.sampled_from(
                ["p.png", "p.jpg", "P.png", "p-2.png", "p.overlay.png", "部" * 83 + ".png"]
            ),
        )
    )
)
def test_overlays_stay_in_their_folder_and_overwrite_nothing(images):
    paths = overlay_paths(images, Path("out"))
    assert len({str(path).lower() for path in paths}) == len(images)
    assert not set(paths) & set(images)
    for path in paths:
        assert path.resolve().is_relative_to(Path("out").resolve())
        assert len(path.name.encode()) <= 255
