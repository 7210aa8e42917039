import io
import struct
import zlib

import cv2
import numpy as np
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageOps
from sparsight.models.errors import ImageError
from sparsight.models.imaging.decoding import (
    LazyImages,
    decode_image,
    encode_image,
    read_image,
    to_16_bits,
)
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
    if np.ndim(array) == 3 and array.shape[2] == 3:
        options.setdefault("photometric", "rgb")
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


@pytest.mark.parametrize("compression", [None, "zlib"])
@pytest.mark.parametrize("image", [GREY, RGB], ids=["grey", "rgb"])
def test_other_sample_types_keep_their_values_as_floats(image, compression):
    heights = np.where(image < 9, np.nan, image / 8 - 3)
    for samples in (heights, heights.astype("f4"), image.astype("i2") - 9, image.astype("u4")):
        decoded = decode(tiff(samples, compression=compression))
        assert decoded.dtype == np.float32
        assert np.array_equal(decoded, samples, equal_nan=True)


def test_floats_become_16_bits_only_where_the_scale_is_plain():
    assert np.array_equal(to_16_bits(GREY / np.float32(255)), GREY.astype(np.uint16) * 257)
    assert np.array_equal(to_16_bits(GREY.astype(np.float32)), GREY)
    for samples in (GREY - 9.0, GREY / 7, GREY * np.nan):
        with pytest.raises(ImageError, match="8 or 16 bits"):
            to_16_bits(samples)


@pytest.mark.parametrize("compression", [None, "zlib"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_tiled_tiffs_turn_as_a_whole(orientation, compression):
    options = {"extratags": [(274, "H", 1, orientation)]}
    expected = ImageOps.exif_transpose(Image.open(io.BytesIO(tiff(RGB, **options))))
    data = tiff(RGB, tile=(16, 16), compression=compression, **options)
    assert np.array_equal(decode(data), expected)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    st.sampled_from([GREY, RGB]),
    st.sampled_from(["u1", "u2", "i2"]),
    st.sampled_from([{"tile": (16, 32)}, {"rowsperstrip": 7}, {}]),
    st.sampled_from("<>"),
    st.booleans(),
)
def test_deflate_tiffs_of_any_layout_keep_their_values(image, dtype, layout, order, predictor):
    samples = (image.astype(int) * 101).astype(dtype)
    data = tiff(samples, compression="zlib", byteorder=order, predictor=predictor, **layout)
    assert np.array_equal(decode(data), samples)


@pytest.mark.parametrize("image", [GREY, RGB], ids=["grey", "rgb"])
def test_the_floating_point_predictor_is_undone(image):
    heights = image / np.float32(7)
    options = [cv2.IMWRITE_TIFF_COMPRESSION, 8, cv2.IMWRITE_TIFF_PREDICTOR, 3]
    data = cv2.imencode(".tif", heights if image.ndim == 2 else heights[..., ::-1], options)[1]
    assert tifffile.TiffFile(io.BytesIO(data)).pages.first.predictor == 3
    assert np.array_equal(decode(data.tobytes()), heights)


@pytest.mark.parametrize("compression", ["tiff_adobe_deflate", "tiff_lzw", "packbits"])
@pytest.mark.parametrize("mode", ["L", "RGB", "RGBA", "P", "I;16"])
def test_a_compressed_tiff_with_a_zeroed_tail_is_an_error(compression, mode):
    image = Image.fromarray(GREY if mode == "I;16" else RGB).convert(mode)
    data = bytearray(saved(image, "TIFF", compression=compression))
    assert np.array_equal(
        decode(bytes(data)), image.convert("RGB") if mode in ("P", "RGBA") else image
    )
    page = tifffile.TiffFile(io.BytesIO(data)).pages.first
    end = page.dataoffsets[-1] + page.databytecounts[-1]
    data[end - 300 : end] = bytes(300)
    with pytest.raises(ImageError, match="damaged"):
        decode(bytes(data))


def test_a_strip_cannot_inflate_past_its_picture():
    bomb = zlib.compress(bytes(1 << 22))
    data = tiff(iter([bomb]), shape=(8, 8), dtype="u1", compression="zlib")
    with pytest.raises(ImageError, match="damaged"):
        decode(data)


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_rows": 1}])
@pytest.mark.parametrize("share", [0.4, 0.6, 0.8])
def test_a_jpeg_that_lost_a_packet_is_an_error(options, share):
    data = saved(Image.fromarray(np.tile(RGB, (6, 4, 1))), "JPEG", quality=95, **options)
    cut = int(share * len(data))
    with pytest.raises(ImageError, match="damaged"):
        decode(data[:cut] + data[cut + 1400 :])


@pytest.mark.parametrize("orientation", [2, 3, 6, 7])
def test_tiles_that_opencv_decodes_turn_as_a_whole_too(orientation):
    indices, palette = np.tile(GREY, (3, 2)), np.tile(np.arange(256, dtype="u2") * 257, (3, 1))
    options = {"extratags": [(274, "H", 1, orientation)]}
    expected = ImageOps.exif_transpose(Image.open(io.BytesIO(tiff(indices, **options))))
    image = decode(tiff(indices, tile=(32, 32), colormap=palette, **options))
    assert np.array_equal(image, expected.convert("RGB"))


def test_a_cameras_padding_is_no_damage():
    data = encode_image(RGB, ".jpg")
    body, end = data[:-2], data[-2:]
    for padded in (data + bytes(99), body + bytes(999) + end, body + b"abc" + end):
        assert np.array_equal(decode(padded), decode(data))
    assert decode(saved(Image.fromarray(RGB).convert("CMYK"), "JPEG")).shape == RGB.shape


@pytest.mark.parametrize(
    ("usual", "habit"),
    [(b"\xff\xda", b"\0\0\xff\xda"), (b"\x03\x11\0\x3f\0", b"\x03\x11\0\0\0")],
    ids=["padding", "scan parameters"],
)
def test_a_cameras_odd_header_hides_no_lost_data(usual, habit):
    data = encode_image(np.random.default_rng(0).integers(0, 256, (96, 128, 3), np.uint8), ".jpg")
    odd = data.replace(usual, habit, 1)
    assert odd != data
    assert np.array_equal(decode(odd), decode(data))
    with pytest.raises(ImageError, match="damaged"):
        decode(odd[:3000] + odd[4400:])


def test_a_frame_can_be_refused_by_its_size_before_it_is_decoded():
    def refuse(height, width):
        raise ImageError(f"{width}×{height} is too large")

    data = bytearray(encode_image(GREY))
    data[16:24] = struct.pack(">II", 14_000, 13_000)
    with pytest.raises(ImageError, match=r"^a\.img: 14000×13000 is too large"):
        decode(bytes(data), require_size=refuse)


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


@pytest.mark.filterwarnings("ignore::UserWarning")
@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.sampled_from(SUFFIXES), st.integers(-200, 200), st.integers(0, 255))
def test_a_damaged_byte_gives_an_image_or_an_image_error(suffix, position, value):
    data = bytearray(encode_image(RGB, suffix))
    data[position] = value
    try:
        image = decode(bytes(data), max_pixels=100_000)
    except ImageError:
        return
    assert image.dtype in (np.uint8, np.uint16, np.float32)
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
    with pytest.raises(ImageError, match="cannot hold float32"):
        encode_image(GREY.astype(np.float32), ".png")


def test_lazy_images_load_only_what_is_asked_for():
    loaded = []
    images = LazyImages(lambda index: loaded.append(index) or index, 5)
    assert (len(images), images[-1], list(images[1::2])) == (5, 4, [1, 3])
    assert loaded == [4, 1, 3]
    with pytest.raises(IndexError):
        images[5]
