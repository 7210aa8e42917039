import json
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from sparsight.models.errors import ImageError, UsageError
from sparsight.models.imaging.datasets.folders import read_dataset, require_only_good, truth_mask
from sparsight.models.imaging.decoding import read_image
from sparsight.models.imaging.simulator import DEFECT_TYPES, SimulatedPart, write_dataset


def marking(pixels, shape=(16, 24)):
    mask = np.zeros(shape, np.uint8)
    mask[0, :pixels] = 255
    return mask


def build(folder, files):
    """A number stands for a picture with that many bright pixels, and None for a photograph."""
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if content is None:
            Image.fromarray(np.random.default_rng(0).integers(0, 99, (16, 24), np.uint8)).save(path)
        elif isinstance(content, int):
            Image.fromarray(marking(content)).save(path)
        else:
            path.write_text(content if isinstance(content, str) else json.dumps(content))
    return folder


def outline(folder):
    dataset = read_dataset(folder)
    samples = {
        sample.image.relative_to(folder).as_posix(): (
            sample.defect_type,
            sample.label and truth_mask(sample.label, (16, 24)).sum(),
        )
        for sample in dataset.samples
    }
    return samples, "\n".join(dataset.notes)


def labelme(name, pixels):
    shape = {"label": name, "shape_type": "rectangle", "points": [[0, 0], [pixels, 1]]}
    return {"shapes": [shape] if pixels else [], "imagePath": "..\\old\\renamed.png"}


def coco(pixels):
    return {
        "images": [{"id": name, "file_name": name} for name in pixels],
        "categories": [{"id": 1, "name": "dent"}],
        "annotations": [
            {"image_id": name, "category_id": 1, "bbox": [0, 0, count, 1]}
            for name, count in pixels.items()
            if count
        ],
    }


def test_the_simulated_set_reads_back_from_its_root_or_its_test_folder(tmp_path, monkeypatch):
    write_dataset(tmp_path, shape=(64, 80), train=2, good=1, per_type=1)
    dataset = read_dataset(tmp_path)
    assert [sample.defect_type for sample in dataset.samples] == [None, *DEFECT_TYPES]
    assert dataset.notes == ()
    shot = SimulatedPart((64, 80)).render(3, "melt")
    assert np.array_equal(read_image(dataset.samples[1].image), shot.image)
    assert np.array_equal(truth_mask(dataset.samples[1].label, (64, 80)), shot.mask)
    assert read_dataset(tmp_path / "test") == dataset
    monkeypatch.chdir(tmp_path / "test")
    assert read_dataset(Path()) == dataset


def test_masks_pair_by_name_and_leftovers_are_listed(tmp_path):
    files = {f"test/{name}": 0 for name in ("good/2.png", "cut/1.png", "cut/2.JPG", "cut/10.png")}
    files |= {"test/dent/2.png": 0, "test/dent/3.png": 0, "train/good/1.png": 0}
    masks = {"cut/2_mask": 2, "cut/10": 10, "cut/3_mask": 3, "dent/2_MASK": 5, "dent/3_mask": 0}
    files |= {f"ground_truth/{name}.png": pixels for name, pixels in masks.items()}
    samples, notes = outline(build(tmp_path, files))
    assert samples == {
        "test/good/2.png": (None, None),
        "test/cut/1.png": ("cut", None),
        "test/cut/2.JPG": ("cut", 2),
        "test/cut/10.png": ("cut", 10),
        "test/dent/2.png": ("dent", 5),
        "test/dent/3.png": ("dent", None),
    }
    assert len(notes.splitlines()) == 3
    assert "cut/3_mask.png: no image" in notes
    assert "cut/1.png: has no mask" in notes
    assert "dent/3_mask.png: is empty" in notes


def test_type_folders_need_no_masks(tmp_path):
    files = {"OK/monday/a.png": 0, "NG/dent/a.png": 0, "NG/b.png": 0, "label/torn_label.png": None}
    samples, notes = outline(build(tmp_path, files))
    assert [samples[name] for name in files] == [
        (kind, None) for kind in (None, "dent", "NG", "label")
    ]
    assert notes == ""


@pytest.mark.parametrize("outer", ["bottle/test/", "export 1/lot 7/"])
def test_a_folder_above_good_is_no_type(tmp_path, outer):
    files = {f"{outer}{name}": 0 for name in ("good/a.png", "cut/a.png", "NG/dent/a.png")}
    samples, _ = outline(build(tmp_path, {**files, "cut/monday/a.png": 0}))
    assert [samples[name][0] for name in files] == [None, "cut", "dent"]
    assert samples["cut/monday/a.png"][0] == "cut"


@pytest.mark.parametrize("mask", ["mask/cut/a.png", "Label/a.png", "Ground Truth/cut/a.png"])
def test_masks_in_a_folder_of_another_usual_name_are_not_parts(tmp_path, mask):
    samples, notes = outline(build(tmp_path, {"good/a.png": None, "cut/a.png": None, mask: 4}))
    assert (samples, notes) == ({"good/a.png": (None, None), "cut/a.png": ("cut", 4)}, "")


def test_a_shape_called_good_is_no_defect(tmp_path):
    both = {"shapes": labelme("OK", 20)["shapes"] + labelme("dent", 3)["shapes"]}
    files = {"a.png": 0, "a.json": labelme("Good", 20), "b.png": 0, "b.json": both}
    assert outline(build(tmp_path, files)) == ({"a.png": (None, None), "b.png": ("dent", 3)}, "")


@pytest.mark.parametrize(
    ("names", "note"),
    [
        (["gut/a.png", "cut/a.png"], "every image counts as defective"),
        (["cut/a.png", "b.png"], "b.png: has no mask or label; it counts as good"),
        (["good/a.png", "cut/b.png", "labels/b.txt"], "b.txt: YOLO labels are not read"),
    ],
)
def test_a_guess_about_the_layout_is_noted(tmp_path, names, note):
    files = {name: "0 .5 .5 .1 .1" if name.endswith(".txt") else 0 for name in names}
    assert note in outline(build(tmp_path, files))[1]


@pytest.mark.parametrize(
    ("folders", "refused"),
    [
        ([".", "monday", "lot 7/night"], None),
        ([".", "lot 1/OK", "lot 2/good/night"], None),
        (["good", "scratch"], "scratch"),
        ([".", "Rejects"], "Rejects"),
        (["train/good", "test/good", "test/cut"], "test/cut"),
    ],
)
def test_a_labelled_set_is_not_taken_for_good_parts(tmp_path, folders, refused):
    top = build(tmp_path / "bad/photos", {f"{name}/a.png": 0 for name in folders})
    with pytest.raises(UsageError, match=f"photos/{refused}:") if refused else nullcontext():
        require_only_good(top)


def test_masks_may_lie_beside_their_images(tmp_path):
    files = {"a.jpg": 0, "a_label.png": 4, "b.jpg": 0, "b_mask.png": 0}
    assert outline(build(tmp_path, files))[0] == {"a.jpg": ("defect", 4), "b.jpg": (None, None)}


def test_a_mask_that_fits_two_images_is_given_to_neither(tmp_path):
    samples, notes = outline(build(tmp_path, {"cut/a.png": 0, "dent/a.png": 0, "masks/a.png": 3}))
    assert set(samples.values()) == {("cut", None), ("dent", None)}
    assert "fits both" in notes


def test_labelme_files_tell_good_from_defective(tmp_path):
    files = {f"day1/{name}.png": 0 for name in "abc"}
    files |= {"day1/a.json": labelme("dent", 3), "day1/b.json": labelme("", 0)}
    samples, notes = outline(build(tmp_path, files))
    assert list(samples.values()) == [("dent", 3), (None, None), (None, None)]
    assert notes.endswith("c.png: has no mask or label; it counts as good")


def test_coco_labels_of_the_training_split_stay_out(tmp_path):
    files = {f"images/{name}": 0 for name in ("a.png", "b.png", "x/a.png")}
    marks = {"train/b.png": 9, "D:\\data\\x\\a.png": 5, "a.png": 3, "b.png": 0}
    samples, _ = outline(build(tmp_path, {**files, "annotations/all.json": coco(marks)}))
    assert list(samples.values()) == [("dent", 3), (None, None), ("dent", 5)]


def test_a_coco_file_labels_the_images_of_its_own_folder(tmp_path):
    files = {"x/a.png": 0, "y/a.png": 0, "x/all.json": coco({"a.png": 3, "gone.png": 1})}
    files |= {"x/b.png": 0, "y/gone.png": 0}
    samples, notes = outline(build(tmp_path, files))
    assert (samples["x/a.png"], samples["y/a.png"]) == (("dent", 3), (None, None))
    assert samples["y/gone.png"] == (None, None)
    assert "(gone.png): no image" in notes


def test_pascal_voc_layout(tmp_path):
    box = "<bndbox><xmin>1</xmin><ymin>1</ymin><xmax>6</xmax><ymax>1</ymax></bndbox>"
    text = f"<annotation><object><name>cut</name>{box}</object></annotation>"
    files = {"JPEGImages/a.jpg": 0, "Annotations/a.xml": text}
    assert outline(build(tmp_path, files)) == ({"JPEGImages/a.jpg": ("cut", 6)}, "")


@pytest.mark.parametrize("drawn_upright", [True, False])
def test_masks_follow_the_images_exif_rotation(tmp_path, drawn_upright):
    exif, stored = Image.Exif(), marking(5)
    exif[274] = 6
    Image.fromarray(stored).save(tmp_path / "a.jpg", exif=exif)
    Image.fromarray(np.rot90(stored, -1) if drawn_upright else stored).save(tmp_path / "a_mask.png")
    (sample,) = read_dataset(tmp_path).samples
    image = read_image(sample.image)
    assert np.array_equal(truth_mask(sample.label, image.shape), image > 127)


def test_a_mask_of_the_wrong_size_is_an_error(tmp_path):
    Image.fromarray(marking(3, (8, 12))).save(build(tmp_path, {"a.png": 0}) / "a_mask.png")
    with pytest.raises(ImageError, match=r"a_mask\.png: .*12×8.*24×16"):
        read_dataset(tmp_path)


def test_an_unreadable_image_stays_in_the_set(tmp_path):
    samples, _ = outline(build(tmp_path, {"cut/a.png": "text", "cut/a_mask.png": 2}))
    assert samples == {"cut/a.png": ("cut", 2)}


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({}, "no such folder"),
        ({"train/good/a.png": 0}, "no test images"),
        ({"a.png": 0}, "nothing says"),
        ({"images/a.png": 0, "labels/a.txt": ""}, "YOLO labels are not read"),
        ({"a.png": 0, "cvat.xml": "<annotations/>"}, r"cvat\.xml: not a LabelMe"),
    ],
)
def test_a_folder_that_is_no_dataset(tmp_path, files, message):
    with pytest.raises(UsageError, match=message):
        read_dataset(build(tmp_path / "set", files))


def test_a_file_is_no_dataset(tmp_path):
    with pytest.raises(UsageError, match="is a file"):
        read_dataset(build(tmp_path, {"set.zip": ""}) / "set.zip")
