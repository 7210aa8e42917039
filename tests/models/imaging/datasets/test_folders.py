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
        (["scratch/a.png", "NG/melt/a.png"], "every image counts as defective"),
        (["cut/a.png", "b.png"], "b.png: has no mask or label; it counts as good"),
        (["test/good/a.png", "valid/good/b.png"], "valid: left out"),
    ],
)
def test_a_guess_about_the_layout_is_noted(tmp_path, names, note):
    assert note in outline(build(tmp_path, dict.fromkeys(names, 0)))[1]


@pytest.mark.parametrize(
    ("good", "bad"),
    [("i.O", "n.i.O"), ("Gutteile", "Ausschuss"), ("良品", "不良品"), ("0_OK", "1_not_OK"),
     ("normal_test", "abnormal"), ("no defect", "defect"), ("Good parts", "KO")],
)  # fmt: skip
def test_plants_have_their_own_names_for_good_and_bad(tmp_path, good, bad):
    for place, pattern in (("folders", "{}/a.png"), ("files", "day1/cam1_0042_{}.png")):
        files = {pattern.format(name): 0 for name in (good, bad)}
        samples, _ = outline(build(tmp_path / place, files))
        assert [samples[name][0] is None for name in files] == [True, False]


def flags(**ticks):
    return {"shapes": [], "flags": ticks}


def cvat(*images):
    entries = (f'<image {name} width="24" height="16">{body}</image>' for name, body in images)
    return f"<annotations><version>1.1</version><meta/>{''.join(entries)}</annotations>"


def task(image, *results, **more):
    sized = [{"original_width": 24, "original_height": 16, "value": each} for each in results]
    return {"data": {"image": image}, "annotations": [{"result": sized, **more}]}


BOX = '<box label="dent" xtl="0" ytl="0" xbr="6" ybr="1"/>'
YOLO = "0 0.125 0.03125 0.25 0.0625\n"
PERCENT = {"x": 0, "y": 0, "width": 25, "height": 6.25, "rectanglelabels": ["dent"]}
# Each holds a good image a and an image b with a dent of six pixels. None is a photograph.
EXPORTS = {
    "labelme2voc": {
        "JPEGImages/a.jpg": None, "JPEGImages/b.jpg": None, "class_names.txt": "_background_",
        "SegmentationClass/a.png": 0, "SegmentationClass/b.png": 6,
        "SegmentationClassVisualization/b.jpg": None,
    },
    "labelme_export_json": {
        "hole plate/a.png": None, "hole plate/b.png": None, "hole plate/b.json": labelme("dent", 6),
        "hole plate/b/img.png": None, "hole plate/b/label.png": 6,
        "hole plate/b/label_viz.png": None,
    },
    "cvat task": {
        "images/a.png": None, "images/b.png": None,
        "annotations.xml": cvat(('name="a.png"', '<tag label="OK"/>'), ('name="b.png"', BOX)),
    },
    "cvat project": {
        "images/Test/a.png": None, "images/Test/b.png": None, "images/Train/a.png": None,
        "annotations.xml": cvat(
            ('name="a.png" subset="Train"', BOX), ('name="a.png" subset="Test"', ""),
            ('name="b.png" subset="Test"', BOX),
        ),
    },
    "cvat coco": {
        "images/val/a.png": None, "images/val/b.png": None, "images/train/a.png": None,
        "annotations/instances_train.json": coco({"a.png": 3}),
        "annotations/instances_val.json": coco({"a.png": 0, "b.png": 6}),
    },
    "cvat yolo": {
        "obj_train_data/a.png": None, "obj_train_data/a.txt": "", "obj.names": "dent\n",
        "obj_train_data/b.png": None, "obj_train_data/b.txt": YOLO, "train.txt": "data/a.png",
    },
    "ultralytics": {
        "images/val/a.png": None, "images/val/b.png": None, "labels/val/b.txt": "1" + YOLO[1:],
        "labels/val/a.txt": "0 .5 .5 1 1", "data.yaml": "names:\n  0: ok\n  1: dent\n",
    },
    "label studio json": {
        "a.png": None, "b 1.png": None,
        "project-1.json": [
            task("/data/local-files/?d=a.png", {"choices": ["Good"]}),
            task("/data/upload/3/0a1b2c3d-b_1.png", PERCENT),
        ],
    },
    "label studio json-min": {
        "a.png": None, "b.png": None,
        "project-1.json": [
            {"image": "/data/upload/3/0a1b2c3d-a.png", "annotation_id": 1, "choice": "OK"},
            {"image": "/data/upload/3/1a1b2c3d-b.png", "annotation_id": 2,
             "label": [{**PERCENT, "original_width": 24, "original_height": 16}]},
        ],
    },
    "label studio coco": {
        "good/a.png": None, "dent/b.png": None, "result.json": coco({"images/3/0a1b2c3d-b.png": 6}),
    },
    "label studio yolo": {
        "images/a.png": None, "images/b.png": None, "labels/0a1b2c3d-b.txt": YOLO,
        "labels/1a1b2c3d-a.txt": "", "classes.txt": "dent\n", "notes.json": {"categories": []},
    },
    "roboflow masks": {
        "valid/a_png.rf.0a.jpg": None, "valid/a_png.rf.0a_mask.png": 0, "train/c.jpg": None,
        "valid/b_png.rf.0b.jpg": None, "valid/b_png.rf.0b_mask.png": 6, "README.roboflow.txt": "",
    },
    "roboflow coco": {
        "valid/a_png.rf.0a.jpg": None, "valid/b_png.rf.0b.jpg": None,
        "valid/_annotations.coco.json": coco({"a_png.rf.0a.jpg": 0, "b_png.rf.0b.jpg": 6}),
    },
    "roboflow yolo": {
        "test/images/a.jpg": None, "test/labels/a.txt": "", "test/images/b.jpg": None,
        "test/labels/b.txt": "0 0 0 .25 0 .25 .0625 0 .0625", "data.yaml": "names: ['dent']",
    },
    "a folder of masks": {"good/a.jpg": None, "dent/b.jpg": None, "mask_dir/b.png": 6},
    "a camera's notes": {
        "good/a.jpg": None, "good/a.txt": "gain 2.0", "dent/b.jpg": None, "dent/b_mask.png": 6,
    },
}  # fmt: skip


@pytest.mark.parametrize("export", EXPORTS)
def test_exports_are_read_as_their_tools_lay_them_out(tmp_path, export):
    samples, _ = outline(build(tmp_path, EXPORTS[export]))
    found = {Path(name).name[0]: sample for name, sample in samples.items()}
    assert len(samples) == 2
    assert found["a"] == (None, None)
    assert found["b"] == ("defect" if export in ("labelme2voc", "roboflow masks") else "dent", 6)


@pytest.mark.parametrize("export", EXPORTS)
def test_a_mistyped_label_file_is_read_or_refused_with_its_name(tmp_path, export):
    rng = np.random.default_rng(0)
    build(tmp_path, EXPORTS[export])
    for name in (
        name for name, text in EXPORTS[export].items() if isinstance(text, str | dict | list)
    ):
        sound = (tmp_path / name).read_bytes()
        for at in rng.integers(0, len(sound) + 1, 12):
            typo = bytes([rng.choice(list(b'019-.,;"[e \xff'))])
            (tmp_path / name).write_bytes(sound[:at] + typo + sound[at + 1 :])
            try:
                outcome = str(read_dataset(tmp_path).samples[0].image)
            except (UsageError, ImageError) as error:
                outcome = str(error)
            assert outcome.startswith(str(tmp_path))
        (tmp_path / name).write_bytes(sound)


def test_flags_tell_good_from_defective(tmp_path):
    files = {"a.json": flags(ok=True, crack=False, night=True), "b.json": flags(crack=True)}
    samples, notes = outline(build(tmp_path, {**files, "a.png": 0, "b.png": 0}))
    assert (samples, notes) == ({"a.png": (None, None), "b.png": ("crack", None)}, "")


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"hyvä/a.png": 0, "naarmu/a.png": 0}, "whether 'hyvä' means good"),
        ({"good/a.png": 0, "ok_line2/a.png": 0}, "whether 'ok_line2' means good"),
        ({"x/a.png": 0, "x/a_mask.png": 0, "x/b.png": 0, "x/b_mask.png": 2}, "whether 'x' means"),
        ({"good/a.png": 0, "cut/a.png": 0, "b.png": 0}, r"b\.png: it has no label"),
        ({"good/a.png": 0, "good/a_mask.png": 3}, "also filed as good"),
        ({"good/1_OK.png": 0, "good/2_NG.png": 0}, "2_NG.png: .*marks it as a bad part"),
        ({"1_OK.png": 0, "2_scratch.png": 0}, "2_scratch.png: .*as neither"),
        ({"a.png": 0, "a.json": flags(ok=True, crack=True)}, "also tagged as good"),
        ({"a.png": 0, "a.json": flags(ok=False, crack=False)}, "as neither"),
        ({"NG/a.png": 0, "NG/a.json": flags(ok=True)}, "filed under NG"),
        ({"a.png": 0, "p.json": [task("a.png", was_cancelled=True)]}, "as neither"),
        ({"cut/a.png": 0, "dent/a.png": 0, "masks/a.png": 3}, "fits both"),
        ({"good/a.png": 0, "cut/b.png": 0, "masks/c.png": 3}, r"c\.png: no image has this name"),
        ({"a.png": 0, "b.png": 0, "all.json": coco({"a.png": 1, "c.png": 1})}, "no image has"),
        ({"good/a.png": None, "cut/b.png": None, "Vorlagen/b.png": 3}, "look like the masks"),
        ({"a.png": 0, "task-1-annotation-1-by-1-tag-dent-0.png": 3}, "export the project as JSON"),
        ({"a.png": 0, "a.txt": "1" + YOLO[1:]}, "line 1: class 1 has no name"),
        ({"a.png": 0, "a.txt": "0 12 8 4 4"}, "not pixels"),
        ({"a.png": 0, "a.txt": "0 1.4 1.4 .1 .1"}, "lie outside"),
        ({"a.png": 0, "a.txt": YOLO, "data.yaml": "names: ["}, "class names cannot be read"),
    ],
)
def test_a_set_whose_meaning_is_in_doubt_stops_with_its_cause(tmp_path, files, cause):
    with pytest.raises(UsageError, match=cause):
        read_dataset(build(tmp_path, files))


def test_inverted_masks_stop(tmp_path):
    Image.fromarray(255 - marking(3)).save(build(tmp_path, {"a.png": 0}) / "a_mask.png")
    with pytest.raises(UsageError, match="seem inverted"):
        read_dataset(tmp_path)


def test_a_set_of_defects_needs_no_good_folder(tmp_path):
    dataset = read_dataset(build(tmp_path, {"melt/a.png": 0, "x/a.png": 0}), may_lack_good=True)
    assert [sample.defect_type for sample in dataset.samples] == ["melt", "x"]


def test_files_named_as_bad_are_not_taken_for_good_parts(tmp_path):
    build(tmp_path, {"1_OK.png": 0, "2_NG.png": 0})
    for paths in ([tmp_path], tmp_path.iterdir()):
        with pytest.raises(UsageError, match=r"2_NG\.png: its name marks it as a bad part"):
            require_only_good(*paths)


@pytest.mark.parametrize(
    ("folders", "refused"),
    [
        ([".", "monday", "lot 7/night"], None),
        ([".", "lot 1/OK", "lot 2/good/night"], None),
        (["good", "scratch"], "scratch"),
        ([".", "Rejects"], "Rejects"),
        (["monday", "bad welds"], "bad welds"),
        (["reject gate 1", "reject gate 2"], None),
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
    files = {"x/a.png": 0, "y/a.png": 0, "x/all.json": coco({"a.png": 3, "gone.png": 0})}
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
        ({"train/good/a.png": 0}, "no test images found; those under train/"),
        ({"a.png": 0}, "nothing says"),
        ({"a.png": 0, "a.txt": ""}, "nothing says"),
        ({"a.png": 0, "camera.xml": "<settings/>"}, r"camera\.xml: not a label file"),
    ],
)
def test_a_folder_that_is_no_dataset(tmp_path, files, message):
    with pytest.raises(UsageError, match=message):
        read_dataset(build(tmp_path / "set", files))


def test_a_file_is_no_dataset(tmp_path):
    with pytest.raises(UsageError, match="is a file"):
        read_dataset(build(tmp_path, {"set.zip": ""}) / "set.zip")
