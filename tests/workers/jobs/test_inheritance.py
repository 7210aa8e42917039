"""What a training takes over from the version that it starts from."""

from dataclasses import asdict, replace

import numpy as np
import pytest
from sparsight.models import Detector, Options, read_image
from sparsight.models.detection.network import Network
from sparsight.models.imaging.decoding import encode_image
from sparsight.models.store import recipes
from sparsight.models.store.files.storage import StoredFile
from sparsight.models.store.recipes import Contents
from sparsight.workers.jobs import training
from sparsight.workers.jobs.inheritance import (
    asked_method,
    inherited_limit,
    inherited_network,
    inherited_options,
)
from sparsight.workers.jobs.region_of_interest import doubt_about_region, region_of


def contents(method, *, choice=None, fitness="good", limit_scale=1.0, **options):
    report = {"choice": choice, "fitness": fitness}
    return Contents(
        options=asdict(Options.of(method, **options)), report=report, limit_scale=limit_scale
    )


def test_only_what_is_given_changes():
    before = contents("sparse", sparsity=3, min_defect_mm=1, pixel_size_mm=0.1)
    assert asdict(inherited_options(before, {"grid": None})) == before.options
    in_pixels = Options.of("sparse", sparsity=3, min_defect_px=4, pixel_size_mm=0.1)
    assert inherited_options(before, {"min_defect_px": 4}) == in_pixels
    assert inherited_options(before, {"method": "deep"}).sparsity == 3
    another_kind = Options.of("paper", min_defect_mm=1, pixel_size_mm=0.1)
    assert inherited_options(before, {"method": "paper"}) == another_kind


def test_auto_chooses_again(dataset, monkeypatch):
    monkeypatch.setattr("sparsight.models.detection.network.is_installed", lambda: False)
    images = [read_image(path) for path in sorted(dataset.glob("train/good/*"))[:3]]
    assert asked_method(contents("sparse", choice=Detector.train(images).report.choice)) == "auto"
    assert asked_method(contents("deep", choice="sparse sees 2% of the planted defects")) == "auto"
    assert asked_method(contents("deep", choice="A stronger network may find more.")) == "deep"


def test_a_moved_limit_is_kept_unless_it_corrected_another_calibration():
    moved = contents("sparse", limit_scale=0.7)
    assert inherited_limit(moved, Options.of("auto")) == 0.7
    assert inherited_limit(moved, Options.of("paper")) == 1
    assert inherited_limit(contents("sparse", limit_scale=0.7, fitness=None), Options.of()) == 1


@pytest.fixture
def with_region(service, add_recipe):
    """A version with a region of interest, and its images."""
    version, mask = add_recipe(service), np.zeros((96, 128), bool)
    mask[:, :64] = True
    drawn = replace(version.contents, roi_key=service.storage.put(encode_image(mask)))
    images = service.database.query(recipes.training_images, version.id)
    return replace(version, contents=drawn), images


def test_a_region_is_trained_again_in_the_pose_that_it_was_drawn_in(
    service, with_region, detector, monkeypatch
):
    monkeypatch.setattr(Detector, "train", lambda *_, usual_pose, **__: usual_pose)
    parent, images = with_region
    other = StoredFile("other.png", service.storage.put(encode_image(np.eye(96, 128, dtype=bool))))

    def pose(images, roi, **how):
        how |= {"roi": roi, "parent": parent, "progress": print}
        return training.train_detector(service, images, parent.contents.options, **how)

    assert np.array_equal(pose(images[:5], region_of(parent.contents)), detector.usual_image())
    assert np.array_equal(pose(images, other), detector.usual_image())
    assert np.array_equal(pose(images, other, usual_pose=other), 255 * np.eye(96, 128))
    assert pose(images[:5], other) is None, "a new mask with new photos was drawn on those"


def test_a_damaged_model_lends_neither_its_weights_nor_its_pose(service, with_region, monkeypatch):
    parent, images = with_region
    deep = replace(parent, contents=replace(parent.contents, options={"method": "deep"}))
    path = service.storage.local_file(parent.contents.detector_key).path
    assert doubt_about_region(service, parent, parent.contents, images) is None
    path.unlink()
    path.write_bytes(b"damaged")
    monkeypatch.delattr(Network, "fetch")
    assert inherited_network(service, deep) is None
    assert "may lie elsewhere" in doubt_about_region(service, parent, parent.contents, images)
