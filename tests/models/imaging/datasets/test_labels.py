import io
import json
import struct
import zlib

import numpy as np
import pytest
from PIL import Image, ImageOps
from skimage.draw import polygon2mask
from sparsight.models.errors import ImageError
from sparsight.models.imaging.datasets.labels import (
    Label,
    Shape,
    decode_mask,
    truth_mask,
    truth_masks_by_type,
)
from sparsight.models.imaging.decoding import decode_image, encode_image

TRUTH = np.zeros((48, 64), bool)
TRUTH[5:19, 11:30] = TRUTH[36:41, 50:61] = True


def saved(image, format="PNG", **options):
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


def painted(background, defect, dtype=np.uint8):
    return Image.fromarray(np.array([background, defect], dtype)[TRUTH.astype(int)])


def with_palette(*colours, indices=(0, 1)):
    image = painted(*indices)
    image.putpalette(colours)
    return image


MASKS = {
    "0/1": saved(painted(0, 1)),
    "0/255": saved(painted(0, 255)),
    "0/38": saved(painted(0, 38), "BMP"),
    "1/2": saved(painted(1, 2)),
    "one bit": saved(Image.fromarray(TRUTH)),
    "16 bits": saved(painted(0, 1, np.uint16)),
    "float": saved(painted(0, 1, np.float32), "TIFF"),
    "one channel": saved(painted((0, 0, 0), (0, 0, 1))),
    "colour map": saved(painted((68, 1, 84, 255), (253, 231, 36, 255))),
    "palette": saved(with_palette(0, 0, 0, 128, 0, 0)),
    "palette, black last": saved(with_palette(255, 255, 255, 0, 0, 0, indices=(1, 0))),
    "palette, transparent": saved(with_palette(255, 255, 255, 0, 0, 0), transparency=0),
    "alpha, black ink": saved(painted((0, 0, 0, 0), (0, 0, 0, 255))),
    "alpha, white layer": saved(painted((255, 255, 255, 0), (255, 0, 0, 128))),
    "grey and alpha": saved(painted((0, 255), (255, 255))),
    "jpeg": saved(painted(0, 255), "JPEG", quality=60),
    "jpeg, dim": saved(painted(0, 60), "JPEG", quality=90),
    "jpeg, red": saved(painted((0, 0, 0), (255, 0, 0)), "JPEG", quality=90),
    "jpeg saved as png": saved(Image.open(io.BytesIO(saved(painted(0, 255), "JPEG")))),
}


@pytest.mark.parametrize("kind", MASKS)
def test_every_kind_of_mask_means_the_same(kind):
    assert np.array_equal(decode_mask(MASKS[kind], name=kind), TRUTH)


def test_a_dim_class_counts_beside_a_bright_one():
    levels = TRUTH * np.where(np.arange(64) < 40, 255, 1)
    assert np.array_equal(
        decode_mask(saved(Image.fromarray(levels.astype(np.uint8))), name=""), TRUTH
    )


@pytest.mark.parametrize(
    ("colour", "marked"),
    [(0, False), (255, True), ((255, 255, 255, 0), False), ((0, 0, 0, 255), False)],
)
def test_uniform_masks(colour, marked):
    assert (decode_mask(saved(painted(colour, colour)), name="") == marked).all()


@pytest.mark.parametrize("format", ["PNG", "JPEG", "TIFF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_mask_follows_its_own_exif_rotation(format, orientation):
    exif = Image.Exif()
    exif[274] = orientation
    data = saved(painted(0, 255), format, exif=exif)
    expected = np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(data)))) > 127
    assert np.array_equal(decode_mask(data, name=""), expected)


def test_a_stored_mask_is_fetched_by_its_key_and_checked_for_size():
    label, read = Label("crack/0_mask.png", mask="key"), {"key": MASKS["0/1"]}.get
    assert np.array_equal(truth_mask(label, (48, 64, 3), read), TRUTH)
    with pytest.raises(ImageError, match=r"crack/0_mask\.png: .*64×48.*48×64"):
        truth_mask(label, (64, 48), read)


def test_shapes_keep_their_types_through_json():
    shapes = (
        Shape("dent", "box", (11, 5, 30, 19)),
        Shape("Riß", "polygon", (50, 36, 61, 36, 61, 41, 50, 41)),
    )
    label = Label("a.json", shapes=shapes, drawn_on=(48, 64))
    assert Label.from_json(json.loads(json.dumps(label.to_json()))) == label
    masks = truth_masks_by_type(label, TRUTH.shape, defect_type="unused")
    assert {name: mask.sum() for name, mask in masks.items()} == {"dent": 14 * 19, "Riß": 55}
    assert np.array_equal(truth_mask(label, TRUTH.shape), TRUTH)


@pytest.mark.parametrize(
    ("kind", "values", "least", "most"),
    [
        ("box", (-5, -5, 3, 2), 6, 6),
        ("box", (-9, -9, -2, -2), 0, 0),
        ("box", (7, 7, 7, 7), 1, 1),
        ("polygon", (-1e6, -1e6, 1e6, -1e6, 0, 1e6), 48 * 64, 48 * 64),
        ("polygon", (3, 3, 20, 3.1, 12, 3.2), 15, 20),
        ("circle", (30, 20, 10), 305, 323),
        ("line", (30, 20), 70, 100),
        ("runs", (62, -1, 3, 0, 12), 4, 4),
    ],
)
def test_shapes_are_clipped_to_the_image_and_never_too_thin_to_show(kind, values, least, most):
    label = Label("a.json", shapes=(Shape("dent", kind, values),))
    assert least <= truth_mask(label, TRUTH.shape).sum() <= most


@pytest.mark.parametrize("whole", [False, True])
def test_a_polygon_holds_the_pixels_that_scikit_image_finds(whole):
    for points in np.random.default_rng(0).uniform(-10, 70, (40, 7, 2)):
        points = points.round() if whole else points
        label = Label("a.json", shapes=(Shape("dent", "polygon", tuple(points.ravel())),))
        expected = polygon2mask((48, 64), points[:, ::-1] - 0.5)
        # Only a centre on which two edges cross may differ.
        assert np.count_nonzero(truth_mask(label, (48, 64)) != expected) <= whole


def test_rotation_that_follows_the_pixels_of_a_png_file_turns_a_mask_like_an_image():
    body = b"eXIfII*\0" + struct.pack("<IHHHIII", 8, 1, 274, 3, 1, 6, 0)
    chunk = struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))
    plain = encode_image(TRUTH)
    data = plain[:-12] + chunk + plain[-12:]
    image = decode_image(data, name="a.png")
    assert image.shape == TRUTH.shape[::-1]
    assert np.array_equal(decode_mask(data, name="a.png"), image > 0)
