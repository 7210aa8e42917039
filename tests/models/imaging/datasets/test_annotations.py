import base64
import json

import numpy as np
import pytest
from sparsight.models.errors import UsageError
from sparsight.models.imaging.datasets.annotations import read_annotations
from sparsight.models.imaging.datasets.labels import truth_mask, truth_masks_by_type
from sparsight.models.imaging.decoding import encode_image

TRUTH = np.zeros((10, 12), bool)
TRUTH[2:5, 4:7] = True
VOC = """<annotation><filename>a.png</filename><size><width>12</width><height>10</height></size>
<object><name> Riß </name><bndbox><xmin>5</xmin><ymin>3.0</ymin><xmax>7</xmax><ymax>5</ymax>
</bndbox></object></annotation>"""


def labelme(shape_type, points, **more):
    shape = {"label": "Riß", "shape_type": shape_type, "points": points, **more}
    document = {"shapes": [shape], "imagePath": "a.png", "imageHeight": 10, "imageWidth": 12}
    return json.dumps(document, ensure_ascii=False)


def coco(**annotation):
    return json.dumps(
        {
            "images": [{"id": 7, "file_name": "a.png", "height": 10, "width": 12}],
            "categories": [{"id": 1, "name": "Riß"}],
            "annotations": [{"image_id": "7", "category_id": 1, **annotation}],
        }
    )


def cvat(shape):
    shape = shape.replace(" ", ' label="Riß" ', 1)
    return f'<annotations><image name="a.png" width="12" height="10">{shape}</image></annotations>'


def studio(*values):
    size = {"id": "r1", "original_width": 12, "original_height": 10}
    results = [{**size, "value": value} for value in values]
    return json.dumps([{"data": {"img": "a.png"}, "annotations": [{"result": results}]}])


def brush(mask):
    """Label Studio's packing: each pixel as a run of four equal samples."""
    head = f"{4 * mask.size:032b}{7:05b}{2:04b}{3:04b}{7:04b}{15:04b}"
    bits = head + "".join(f"100{3:03b}{255 * pixel:08b}" for pixel in mask.ravel().tolist())
    return np.packbits(list(map(int, bits))).tolist()


SQUARE = {"x": 100 / 3, "y": 20, "width": 25, "height": 30}


def read(tmp_path, text, encoding="utf-8"):
    path = tmp_path / ("a.xml" if text.startswith("<") else "a.json")
    path.write_text(text, encoding)
    return read_annotations(path)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text",
    [
        VOC,
        VOC.replace("<annotation>", '<annotation xmlns="urn:voc">'),
        labelme("rectangle", [[7, 5], [4, 2]]),
        labelme("rectangle", [[4, 2], [7, 2], [7, 5], [4, 5]]),
        labelme(None, [[4, 2], [7, 2], [7, 5], [4, 5]]),
        labelme("circle", [[5.5, 3.5], [7, 3.5]]),
        labelme(
            "mask", [[3, 2], [7, 4]], mask=base64.b64encode(encode_image(TRUTH[2:5, 3:8])).decode()
        ),
        coco(bbox=[4, 2, 3, 3], segmentation=[]),
        coco(bbox=[0, 0, 9, 9], segmentation=[[4, 2, 7, 2, 7, 5, 4, 5]]),
        coco(segmentation={"size": [10, 12], "counts": [42, 3, 7, 3, 7, 3, 55]}),
        coco(segmentation={"size": [10, 12], "counts": "Z137000`1"}),
        cvat('<box xtl="4" ytl="2" xbr="7" ybr="5"/>'),
        cvat('<polygon points="4,2;7,2;7,5;4,5"/>'),
        cvat('<ellipse cx="5.5" cy="3.5" rx="1.6" ry="1.6"/>'),
        cvat('<mask rle="1, 3, 1, 3, 1, 3" left="3" top="2" width="4" height="3"/>'),
        studio({**SQUARE, "rectanglelabels": ["Riß"]}),
        studio(SQUARE, {**SQUARE, "labels": ["Riß"]}, {**SQUARE, "choices": ["deep"]}),
        studio({"points": [[33, 20], [58, 20], [58, 50], [33, 50]], "polygonlabels": ["Riß"]}),
        studio({"format": "rle", "rle": brush(TRUTH), "brushlabels": ["Riß"]}),
    ],
    ids=range(19),
)
def test_every_format_marks_the_same_pixels(tmp_path, text, encoding):
    (annotation,) = read(tmp_path, text, encoding)
    masks = truth_masks_by_type(annotation.label, TRUTH.shape, defect_type="unused")
    assert (annotation.image, list(masks)) == ("a.png", ["Riß"])
    assert np.array_equal(masks["Riß"], TRUTH)


@pytest.mark.parametrize(
    "text",
    [
        coco(bbox=[2, 4, 8, 2], segmentation=[], attributes={"rotation": 90.0}),
        cvat('<box xtl="2" ytl="4" xbr="10" ybr="6" rotation="90"/>'),
        studio({"x": 700 / 12, "y": 10, "width": 800 / 12, "height": 20, "rotation": 90}),
        "<annotation><object><bndbox><xmin>3</xmin><ymin>5</ymin><xmax>10</xmax><ymax>6</ymax>"
        "</bndbox><attributes><attribute><name>rotation</name><value>90</value></attribute>"
        "</attributes></object></annotation>",
    ],
    ids=range(4),
)
def test_a_box_is_turned_as_it_was_drawn(tmp_path, text):
    (annotation,) = read(tmp_path, text)
    expected = np.zeros(TRUTH.shape, bool)
    expected[1:9, 5:7] = True
    assert np.array_equal(truth_mask(annotation.label, TRUTH.shape), expected)


def test_a_box_turns_clockwise(tmp_path):
    (annotation,) = read(tmp_path, cvat('<box xtl="1" ytl="4" xbr="11" ybr="6" rotation="45"/>'))
    assert truth_mask(annotation.label, TRUTH.shape)[[7, 2], [8, 8]].tolist() == [True, False]


def test_names_that_look_the_same_are_one_type(tmp_path):
    for name in ("Tür", "Tu\u0308r ", "Tür\0", "\x1b[32mTür\x1b[0m"):
        (annotation,) = read(tmp_path, labelme("point", [[1, 1]], label=name))
        assert annotation.label.shapes[0].type == "Tür"


def test_packed_runs_can_shrink(tmp_path):
    (annotation,) = read(tmp_path, coco(segmentation={"size": [10, 12], "counts": "Z137Nl1"}))
    assert annotation.label.shapes[0].values[3:] == (42, 3, 7, 1, 67)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (VOC[:-9], "malformed"),
        (VOC.replace("<xmin>5</xmin>", ""), "xmin"),
        (VOC.replace("3.0", "3,5"), "3,5"),
        (labelme("polygon", [[float("nan"), 1]]), "nan is not a position"),
        (labelme("cuboid", [[1, 1]]), "cuboid"),
        (coco(), "bbox"),
        (coco(image_id=8), "image_id 8"),
        (coco(segmentation=[[1, 2, 3]]), "odd number"),
        (coco(segmentation={"size": [10, 12], "counts": [5, 10**12]}), "run lengths"),
        ("[" * 100_000, "malformed"),
        ('<!DOCTYPE a [<!ENTITY b "c">]><annotations>&b;</annotations>', "entities"),
        ("<annotations><track/></annotations>", "CVAT for images"),
        (cvat('<mask rle="0, 1" left="0" top="0" width="99999" height="99999"/>'), "run lengths"),
        (cvat('<cuboid xtl1="4"/>'), "cuboid"),
        (studio({"rle": [255] * 9}), "brush stroke"),
    ],
    ids=range(15),
)
def test_a_broken_file_is_named_with_its_fault(tmp_path, text, cause):
    with pytest.raises(UsageError, match=rf"a\.(xml|json): .*{cause}"):
        read(tmp_path, text)


@pytest.mark.parametrize("text", ['{"camera": 3}', "[1]", "<settings/>"])
def test_other_files_are_not_labels(tmp_path, text):
    assert read(tmp_path, text) is None
