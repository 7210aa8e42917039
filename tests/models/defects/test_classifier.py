from dataclasses import replace

import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier
from sparsight.models.defects.classifier import TypeClassifier
from sparsight.models.defects.features import FEATURE_NAMES
from sparsight.models.defects.forest import grow_forest
from sparsight.models.defects.novelty import Novelty
from sparsight.models.defects.records import FALSE_ALARM, UNKNOWN, Example
from sparsight.models.detection.records import Inspection, Region, Verdict
from sparsight.models.errors import UsageError

CHEQUERS = (np.indices((40, 40)).sum(axis=0) % 2 * 255).astype(np.uint8)


def test_the_stored_forest_votes_as_scikit_learn_does():
    random = np.random.default_rng(0)
    features, classes = random.normal(size=(80, 5)).astype("f4"), random.integers(3, size=80)
    forest, _ = grow_forest(features[:60], classes[:60], trees=30, seed=1)
    theirs = RandomForestClassifier(30, random_state=1).fit(features[:60], classes[:60])
    ours = [forest.probabilities(row) for row in features]
    assert np.allclose(ours, theirs.predict_proba(features))


def test_unseen_crops_are_typed(classifier, examples):
    scores = classifier.evaluate(examples[90:])
    assert scores.accuracy >= 0.95
    assert np.sum(scores.confusion, axis=1).tolist() == [10, 10, 10]
    assert classifier.scores.out_of_bag
    assert classifier.scores.accuracy >= 0.95


def test_a_crop_unlike_any_type_is_unknown(classifier):
    typing = classifier.classify(CHEQUERS)
    assert (typing.type, typing.confidence) == (UNKNOWN, 0)
    assert sum(typing.probabilities.values()) == pytest.approx(1)


def test_a_few_odd_crops_do_not_let_every_stranger_in():
    features = np.random.default_rng(0).normal(size=(101, 40)).astype("f4")
    features[:3] *= 4
    novelty, novel = Novelty.fit(features[:100], np.zeros(100, int))
    assert not novel[3:].any()
    assert not novelty.is_novel(features[100], 0)
    assert novelty.is_novel(features[100] + 3, 0)


def test_a_saved_classifier_answers_the_same(classifier, examples, tmp_path):
    classifier.save(tmp_path / "types")
    loaded = TypeClassifier.load(tmp_path / "types")
    assert loaded.scores == classifier.scores
    assert loaded.classify(examples[100].image) == classifier.classify(examples[100].image)
    nearest = loaded.nearest(loaded.classify(examples[4].image).features)[0]
    assert nearest == examples[4]
    assert np.array_equal(nearest.image, examples[4].image)


@pytest.mark.parametrize("white", [1023, 4095, 65535])
def test_a_deep_camera_teaches_what_an_8_bit_one_does(classifier, examples, white, tmp_path):
    deep = [replace(e, image=np.rint(e.image * (white / 255)).astype("u2")) for e in examples]
    TypeClassifier.learn(deep[:90]).save(tmp_path / "types")
    learned = TypeClassifier.load(tmp_path / "types")
    # Samples are drawn from these pixels, and must not come out black.
    assert np.array_equal(learned.gallery.pixels, classifier.gallery.pixels)
    for crops in (deep, examples):
        assert learned.evaluate(crops[90:]) == classifier.evaluate(examples[90:])


def test_synthetic_crops_teach_but_join_no_score(examples):
    taught = [Example(CHEQUERS // k, "melt", synthetic=True) for k in (1, 2, 3)]
    classifier = TypeClassifier.learn([*examples[:30], *taught])
    assert classifier.classify(CHEQUERS).type == "melt"
    assert classifier.scores.crops == len(classifier.gallery) == 30
    assert classifier.evaluate([*examples[90:93], *taught]).crops == 3


def test_typing_names_false_alarms_and_leaves_the_verdict(examples):
    classifier = TypeClassifier.learn(
        [replace(e, type="False_Alarms") if e.type == "melt" else e for e in examples[:45]]
    )
    image, regions = np.zeros((100, 300), np.uint8), []
    for x, crop in zip(
        (0, 100, 200), (examples[0].image, examples[1].image, CHEQUERS), strict=True
    ):
        height, width = crop.shape
        image[:height, x : x + width] = crop
        regions.append(Region(x + 4, 4, width - 8, height - 8, 1, 2.0))
    typed = classifier.type_regions(image, Inspection(Verdict.REJECT, 2.0, tuple(regions)))
    assert [each.type for each in typed.inspection.regions] == [FALSE_ALARM, "plus_metal", UNKNOWN]
    assert typed.inspection.verdict is Verdict.REJECT


def test_tiny_and_constant_crops_are_learned_with_a_warning():
    dots = [Example(np.full((1, 1), level, np.uint8), "dot") for level in (10, 20)]
    flats = [Example(np.full((30, 30), level, np.uint8), "flat") for level in (200, 210)]
    classifier = TypeClassifier.learn(dots + flats)
    assert [classifier.classify(each.image).type for each in (dots[0], flats[0])] == ["dot", "flat"]
    assert "'dot' has only 2 real crops" in classifier.scores.warnings[0]


def test_bad_input_is_named(classifier, examples):
    with pytest.raises(UsageError, match="at least two types, but found only 'melt'"):
        TypeClassifier.learn(examples[:9:3])
    with pytest.raises(UsageError, match="other than 'unknown'"):
        TypeClassifier.learn([examples[0], replace(examples[1], type="Unknown")])
    with pytest.raises(UsageError, match="no type 'dent'; the types are 'melt'"):
        classifier.index("dent")
    with pytest.raises(UsageError, match=f"has {len(FEATURE_NAMES)} values"):
        classifier.nearest([1.0, 2.0])
    with pytest.raises(UsageError, match="log_width is not a finite number"):
        classifier.nearest([np.nan] * len(FEATURE_NAMES))
