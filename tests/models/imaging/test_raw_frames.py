import numpy as np
import pytest
from sparsight.models.imaging.decoding import decode_image
from sparsight.models.imaging.raw_frames import RawFormat, frame_file


@pytest.mark.parametrize("name", ["Mono8", "Mono12", "Mono16", "Mono10p", "Mono12p"])
def test_grey_samples_keep_their_values_also_in_the_stored_file(name):
    bits = int(name[4:].rstrip("p"))
    image = np.random.default_rng(0).integers(0, 2**bits, (3, 7))
    step = bits if name.endswith("p") else -(-bits // 8) * 8
    stream = sum(int(value) << step * n for n, value in enumerate(image.flat))
    decoded = RawFormat(name, 7, 3).decode(stream.to_bytes(-(-21 * step // 8), "little"))
    assert np.array_equal(decoded, image)
    assert np.array_equal(decode_image(frame_file(decoded), name=""), image)


def test_gige_packing_and_padded_rows():
    assert RawFormat("Mono12Packed", 2, 1).decode(b"\xab\xfc\xde").tolist() == [[0xABC, 0xDEF]]
    assert RawFormat("Mono8", 2, 2, 1).decode(bytes([1, 2, 0, 3, 4, 0])).tolist() == [
        [1, 2],
        [3, 4],
    ]


@pytest.mark.parametrize(
    ("name", "samples"),
    [
        ("BayerRG8", np.tile([[200, 100], [100, 10]], (2, 2))),
        ("BayerGR8", np.tile([[100, 200], [10, 100]], (2, 2))),
        ("BayerGB8", np.tile([[100, 10], [200, 100]], (2, 2))),
        ("BayerBG8", np.tile([[10, 100], [100, 200]], (2, 2))),
        ("RGB8", np.tile([200, 100, 10], 16)),
        ("BGRA8Packed", np.tile([10, 100, 200, 255], 16)),
    ],
)
def test_colour_comes_out_as_rgb(name, samples):
    decoded = RawFormat(name, 4, 4).decode(samples.astype(np.uint8).tobytes())
    assert (decode_image(frame_file(decoded), name="") == [200, 100, 10]).all()
