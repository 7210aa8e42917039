import cv2
import numpy as np
import pytest
from sparsight.models.errors import UsageError
from sparsight.models.specification.toml_file import read_specification, to_toml
from sparsight.models.specification.zones import zone_map

TEXT = """pixel_size_mm = 0.05

[[zone]]
name = "seal \\"é\\""
polygon = [
  [5, 5], [25.5, 5],
  [25, 35],
]
limit = 0.8

[[zone]]
name = "stamp"
mask = "stamp.png"
ignore = true

[[allow]]
max_count = 1

[[allow]]
zone = "rest"
max_length_mm = 1.5
max_count = 2
"""


@pytest.fixture
def read(tmp_path):
    cv2.imwrite(str(tmp_path / "stamp.png"), np.pad(np.full((10, 20), 255, np.uint8), 15))
    cv2.imwrite(str(tmp_path / "small.png"), np.eye(8, dtype=np.uint8))

    def read(text):
        (tmp_path / "spec.toml").write_text(text, "utf-8")
        return read_specification(tmp_path / "spec.toml", lambda s: zone_map(s.zone, (40, 50)))

    return read


def test_what_is_shown_reads_back_alike_without_the_masks_file(read, tmp_path):
    specification = read(TEXT)
    (tmp_path / "stamp.png").unlink()
    assert read(to_toml(specification)) == specification
    zones = zone_map(specification.zone, (40, 50))
    limits = zones.limits[zones.numbers_on(np.eye(3), (40, 50))]
    assert [limits[8, 20], limits[20, 20], limits[38, 2]] == pytest.approx([0.8, np.inf, 1])


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("max_count = 2", "max_cuont = 2", "line 22: allow 2, max_cuont: there is no such key"),
        ("max_count = 2", "max_count = 1.5", "line 22: allow 2, max_count: .* integer"),
        ("mm = 1.5", "mm = nan", "line 21: allow 2, max_length_mm"),
        ("mm = 1.5", 'mm = "1.5"', "line 21: allow 2, max_length_mm"),
        ("mm = 1.5", "mm = 1,5", "not valid TOML: .*line 21"),
        ('"rest"', '"sael"', "line 20: allow 2, zone: there is no zone 'sael'"),
        ("0.05", "-1", "line 1: pixel_size_mm: .* greater than 0"),
        ("[25, 35],", "[25],", "line 5: zone 1, polygon: write the corners"),
        ("[25, 35],", "", "line 5: zone 1, polygon: .* three corners"),
        ('name = "stamp"', "", "line 11: zone 2, name: this key is missing"),
        ("stamp.png", "lost.png", "line 13: zone 2, mask: lost.png: No such file"),
        ("stamp.png", "small.png", "line 13: zone 2, mask: it has 8×8 pixels, but .* 50×40"),
        ("[[allow]]\nzone", "[[alow]]\nzone", "line 19: alow: there is no such key"),
    ],
)
def test_a_mistake_names_its_line_and_key(read, right, wrong, message):
    with pytest.raises(UsageError, match=message):
        read(TEXT.replace(right, wrong))
