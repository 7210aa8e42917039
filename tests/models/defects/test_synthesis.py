import itertools
from dataclasses import replace

import numpy as np
import pytest
from sparsight.models.defects import sheets
from sparsight.models.defects.classifier import TypeClassifier
from sparsight.models.defects.evaluation import (
    PairEvaluation,
    evaluate_pair,
    redraw_held_out,
    summarise_pairs,
)
from sparsight.models.defects.features import FEATURE_NAMES
from sparsight.models.defects.layers import Layers
from sparsight.models.defects.marking import encode_synthetic, is_synthetic
from sparsight.models.defects.morph import Morph, Schedule
from sparsight.models.defects.options import METHODS, SynthesisOptions
from sparsight.models.defects.pair import PairModel
from sparsight.models.defects.records import Example, TooFewSamplesError
from sparsight.models.defects.synthesis import strip_frames, synthesize
from sparsight.models.errors import UsageError
from sparsight.models.imaging.decoding import decode_image, encode_image


@pytest.fixture(scope="module")
def samples(classifier, model):
    return list(synthesize(classifier, model, count=10))


def test_saved_samples_lie_on_the_boundary(classifier, samples):
    assert sum(sample.on_boundary for sample in samples) >= 9
    for sample in samples:
        typing = classifier.classify(decode_image(encode_synthetic(sample.image), name="saved"))
        assert typing == sample.typing
        low, high = sorted(typing.probabilities[name] for name in ("melt", "scuff"))
        meets = high - low <= 0.05 * high and low > typing.probabilities["plus_metal"]
        assert sample.on_boundary == meets


def test_samples_differ_from_each_other_and_from_real_crops(classifier, model, samples):
    earlier = [sample.typing.features for sample in samples]
    again = next(synthesize(classifier, model, count=1))
    assert np.array_equal(again.image, samples[0].image)
    vectors = np.array(
        [*earlier, next(synthesize(classifier, model, count=1, earlier=earlier)).typing.features]
    )
    for one, other in itertools.combinations(vectors, 2):
        assert np.linalg.norm((one - other) / classifier.scale) > 1
    assert min(classifier.gallery.distances(v, classifier.scale).min() for v in vectors) > 1


def test_only_a_synthetic_file_is_marked(samples):
    assert is_synthetic(encode_synthetic(samples[0].image))
    assert not is_synthetic(encode_image(samples[0].image))


def test_a_strip_runs_from_one_type_through_the_boundary_to_the_other(classifier, model):
    frames = strip_frames(classifier, model)
    assert frames[0].typing.probabilities["melt"] > 0.9
    assert frames[4].on_boundary
    assert frames[8].typing.probabilities["scuff"] > 0.9


def test_a_morph_ends_in_its_two_crops(examples):
    start, end = examples[0].image, examples[2].image
    morph = Morph(Layers.of(start, 1), Layers.of(end, 1))
    assert np.abs(morph.at(0).astype(int) - start).max() <= 1
    assert np.abs(morph.at(1).astype(int) - end).max() <= 1


def test_a_dark_defect_stays_visible_while_it_turns_bright():
    disc = np.hypot(*np.mgrid[-20:21, -20:21]) < 10
    dark, bright = (Layers.of(np.where(disc, n, 120).astype(np.uint8), 1) for n in (70, 170))
    for position in np.linspace(0, 1, 11):
        assert (
            np.abs(Morph(dark, bright, Schedule(structure=2)).at(position)[disc] - 120.0).mean()
            > 20
        )


@pytest.mark.parametrize("angle_deg", [0, 30, 120])
def test_the_pose_holds_a_planted_orientation(angle_deg):
    y, x = np.mgrid[-30:31, -30:31]
    cos, sin = np.cos(np.radians(angle_deg)), np.sin(np.radians(angle_deg))
    bar = (np.abs(x * cos + y * sin) < 22) & (np.abs(y * cos - x * sin) < 3)
    pose = Layers.of(np.where(bar, 200, 100).astype(np.uint8), 1).pose
    assert abs((np.degrees(pose.angle) - angle_deg + 90) % 180 - 90) < 2


def test_held_out_samples_are_redrawn_within_e_dom(classifier):
    model = PairModel.fit(classifier, "melt", "scuff", SynthesisOptions(regression="least-squares"))
    redrawn = redraw_held_out(model)
    evaluation = evaluate_pair(classifier, model, redrawn)
    assert summarise_pairs([evaluation]).within_own_e_dom >= 0.85
    # A model that had seen the sample would give it back.
    assert min(evaluation.distances) > 1
    assert sheets.draw_held_out(model, redrawn[:2]).std() > 10


def test_both_readings_of_e_dom():
    pairs = [PairEvaluation(("a", "b"), (1, 3, 3.5), 2), PairEvaluation(("a", "c"), (5,), 6)]
    scores = summarise_pairs(pairs)
    assert (scores.samples, scores.within_own_e_dom, scores.within_mean_e_dom) == (4, 0.5, 0.75)


@pytest.mark.parametrize("method", METHODS)
def test_a_stored_model_draws_any_vector_at_a_sane_size(classifier, method, tmp_path):
    model = PairModel.fit(classifier, "melt", "scuff", SynthesisOptions(method=method))
    model.save(tmp_path / "pair")
    loaded = PairModel.load(tmp_path / "pair")
    sides = model.samples.layout[:, 1:3]
    largest = sides.prod(axis=1).argmax()
    vector = model.samples.features[largest]
    assert np.array_equal(loaded.draw(vector), model.draw(vector))
    assert np.allclose(loaded.draw(vector).shape, sides[largest], rtol=0.2)
    for value in (0, 1e30, -1e30):
        assert max(loaded.draw([value] * len(FEATURE_NAMES)).shape) <= 1.5 * sides.max() + 1
    with pytest.raises(UsageError, match="a feature vector has"):
        loaded.draw(vector[:-1])


def test_too_few_crops_are_reported(examples, model):
    classifier = TypeClassifier.learn([*examples[:15:3], *examples[1:6:3]])
    with pytest.raises(TooFewSamplesError, match="'plus_metal' has 2"):
        PairModel.fit(classifier, "melt", "plus_metal")
    assert "topped up" in model.note


def test_tiny_constant_and_coloured_crops_can_be_synthesised(examples):
    dots = [Example(np.full((1, 1), level, np.uint8), "dot") for level in (10, 20, 30)]
    flats = [Example(np.full((9, 9, 3), (200, 0, blue), np.uint8), "flat") for blue in (0, 9, 20)]
    deep = [replace(each, image=each.image.astype(np.uint16) * 257) for each in examples[:9:3]]
    classifier = TypeClassifier.learn(dots + flats + deep)
    for pair in classifier.pairs:
        sample = next(synthesize(classifier, PairModel.fit(classifier, *pair), count=1))
        assert sample.typing == classifier.classify(sample.image)


def test_the_sheet_shows_the_ids_that_samples_are_labelled_by(classifier):
    frames = strip_frames(classifier, PairModel.fit(classifier, "melt", "scuff"))[3:5]
    first, other = (sheets.draw_samples(classifier, frames, [7, last]) for last in (8, 9))
    changed = np.flatnonzero((first != other).any(axis=(0, 2)))
    assert first.shape[1] / 2 < changed.min() < changed.max() < first.shape[1] * 2 / 3
