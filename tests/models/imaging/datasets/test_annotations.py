import base64
import json

import numpy as np
import pytest
from sparsight.models.errors import UsageError
from sparsight.models.imaging.datasets.annotations import read_annotations
from sparsight.models.imaging.datasets.labels import truth_masks_by_type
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
    ],
    ids=range(11),
)
def test_every_format_marks_the_same_pixels(tmp_path, text, encoding):
    (annotation,) = read(tmp_path, text, encoding)
    masks = truth_masks_by_type(annotation.label, TRUTH.shape, defect_type="unused")
    assert (annotation.image, list(masks)) == ("a.png", ["Riß"])
    assert np.array_equal(masks["Riß"], TRUTH)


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
    ],
    ids=range(10),
)
def test_a_broken_file_is_named_with_its_fault(tmp_path, text, cause):
    with pytest.raises(UsageError, match=rf"a\.(xml|json): .*{cause}"):
        read(tmp_path, text)


@pytest.mark.parametrize("text", ['{"camera": 3}', "[1]", "<settings/>"])
def test_other_files_are_not_labels(tmp_path, text):
    assert read(tmp_path, text) is None
