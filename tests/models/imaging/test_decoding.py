import io
import struct

import numpy as np
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageOps
from sparsight.models.errors import ImageError
from sparsight.models.imaging.decoding import LazyImages, decode_image, encode_image, read_image
from sparsight.models.imaging.headers import read_header

RGB = np.random.default_rng(0).integers(0, 256, (24, 40, 3), dtype=np.uint8)
GREY = RGB[..., 0].copy()
SUFFIXES = [".png", ".jpg", ".bmp", ".tif", ".ppm"]


def saved(image, format, **options):
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


def tiff(array, **options):
    file = io.BytesIO()
    tifffile.imwrite(file, array, **options)
    return file.getvalue()


def decode(data, **options):
    return decode_image(data, name="a.img", **options)


@pytest.mark.parametrize("format", ["PNG", "BMP", "TIFF", "PPM"])
@pytest.mark.parametrize("image", [GREY, RGB], ids=["grey", "rgb"])
def test_reads_another_writers_files_in_rgb_order(format, image):
    assert np.array_equal(decode(saved(Image.fromarray(image), format)), image)


@pytest.mark.parametrize("suffix", [".png", ".tif", ".pnm"])
@pytest.mark.parametrize("image", [GREY, RGB], ids=["grey", "rgb"])
def test_twelve_bit_data_keeps_its_values(suffix, image):
    deep = image.astype(np.uint16) * 15 + 3
    decoded = decode(encode_image(deep, suffix))
    assert decoded.dtype == np.uint16
    assert np.array_equal(decoded, deep)


def test_palette_is_looked_up_and_alpha_dropped():
    palette = Image.fromarray(RGB).quantize(16)
    assert np.array_equal(decode(saved(palette, "PNG")), palette.convert("RGB"))
    assert np.array_equal(decode(saved(Image.fromarray(np.dstack([RGB, GREY])), "PNG")), RGB)


@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_rotation_is_applied(format, orientation):
    exif = Image.Exif()
    exif[274] = orientation
    data = saved(
        Image.fromarray(GREY), format, exif=exif, quality=100 if format == "JPEG" else None
    )
    expected = np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(data))))
    assert np.abs(decode(data).astype(int) - expected).max() <= 2
    assert read_header(data).upright_shape == expected.shape


def test_other_sample_types_convert_only_where_the_scale_is_plain():
    assert np.array_equal(decode(tiff(GREY / np.float32(255))), GREY.astype(np.uint16) * 257)
    for dtype in (np.int16, np.uint32, np.float64):
        assert np.array_equal(decode(tiff(GREY.astype(dtype))), GREY)
    for samples in (GREY.astype(np.int16) - 9, GREY / 7, GREY * np.nan):
        with pytest.raises(ImageError, match="8 or 16 bits"):
            decode(tiff(samples))


@pytest.mark.parametrize(
    ("array", "options"),
    [
        (RGB.transpose(2, 0, 1), {"photometric": "rgb", "planarconfig": "separate"}),
        (RGB, {"photometric": "minisblack", "planarconfig": "contig"}),
        (GREY, {"photometric": "miniswhite"}),
    ],
)
def test_tiff_layouts_that_would_be_misread_are_refused(array, options):
    with pytest.raises(ImageError, match="not supported"):
        decode(tiff(array.astype(np.uint16), **options))


def test_several_pages_are_refused():
    first, second = Image.fromarray(GREY), Image.fromarray(255 - GREY)
    files = [saved(first, kind, save_all=True, append_images=[second]) for kind in ("TIFF", "PNG")]
    files.append(tiff(np.stack([GREY, GREY]), bigtiff=True, byteorder=">"))
    for data in files:
        with pytest.raises(ImageError, match="several pages"):
            decode(data)


def test_a_thumbnail_is_not_a_page():
    file = io.BytesIO()
    with tifffile.TiffWriter(file) as writer:
        writer.write(GREY)
        writer.write(GREY[::4, ::4], subfiletype=1)
    assert np.array_equal(decode(file.getvalue()), GREY)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_half_written_files_are_quiet_errors(suffix, capfd):
    data = encode_image(RGB, suffix)
    for length in (0, 1, 9, 30, len(data) // 2, len(data) * 9 // 10):
        with pytest.raises(ImageError, match=r"^a\.img: "):
            decode(data[:length])
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_the_pixel_limit_is_exact(suffix):
    data = encode_image(RGB, suffix)
    assert decode(data, max_pixels=24 * 40).shape == RGB.shape
    with pytest.raises(ImageError, match="40×24 pixels is past the limit"):
        decode(data, max_pixels=24 * 40 - 1)


def test_a_huge_image_is_refused_on_its_header_alone():
    data = bytearray(encode_image(GREY))
    data[16:24] = struct.pack(">II", 30_000, 30_000)
    with pytest.raises(ImageError, match="limit of 200 megapixels"):
        decode(bytes(data))


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.sampled_from(SUFFIXES), st.integers(-200, 200), st.integers(0, 255))
def test_a_damaged_byte_gives_an_image_or_an_image_error(suffix, position, value):
    data = bytearray(encode_image(RGB, suffix))
    data[position] = value
    try:
        image = decode(bytes(data), max_pixels=100_000)
    except ImageError:
        return
    assert image.dtype in (np.uint8, np.uint16)
    assert image.shape[0] * image.shape[1] <= 100_000


def test_errors_name_the_file(tmp_path):
    (tmp_path / "notes.png").write_text("not a picture")
    with pytest.raises(ImageError, match=r"notes\.png: not a PNG"):
        read_image(tmp_path / "notes.png")
    with pytest.raises(ImageError, match=r"gone\.png: cannot be read"):
        read_image(tmp_path / "gone.png")


def test_sixteen_bits_are_never_cut_on_saving():
    with pytest.raises(ImageError, match="cannot hold uint16"):
        encode_image(GREY.astype(np.uint16), ".jpg")


def test_lazy_images_load_only_what_is_asked_for():
    loaded = []
    images = LazyImages(lambda index: loaded.append(index) or index, 5)
    assert (len(images), images[-1], list(images[1::2])) == (5, 4, [1, 3])
    assert loaded == [4, 1, 3]
    with pytest.raises(IndexError):
        images[5]
