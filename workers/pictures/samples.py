"""Pictures of stored samples, drawn when someone asks for them."""

from collections.abc import Sequence

import numpy as np

from ...models.defects.evaluation import PairEvaluation
from ...models.defects.records import Example, Sample, Typing
from ...models.store.files.storage import StoredFile
from ...models.store.learning.samples import Pair, StoredSample
from ..examination import load_classifier, load_image
from ..service import Service


def nearest_real(service: Service, sample: StoredSample) -> list[Example]:
    """The real training crop most like a sample, of each of its pair's types."""
    return load_classifier(service, sample.types_key).nearest_of_each(sample.features, sample.pair)


def strip_picture(service: Service, frames: Sequence[StoredSample]) -> np.ndarray:
    from ...models.defects.sheets import draw_strip

    return draw_strip([_loaded(service, frame) for frame in frames])


def sheet_picture(service: Service, samples: Sequence[StoredSample]) -> np.ndarray:
    """One pair's samples, at least one, each beside its nearest real crops."""
    from ...models.defects.sheets import draw_samples

    classifier = load_classifier(service, samples[0].types_key)
    loaded = [_loaded(service, sample) for sample in samples]
    return draw_samples(classifier, loaded, [sample.id for sample in samples])


def distance_picture(pairs: Sequence[Pair]) -> np.ndarray:
    """The paper's plot, for those of `pairs` that were evaluated."""
    from ...models.defects.sheets import draw_distances

    return draw_distances([PairEvaluation(**pair.evaluation) for pair in pairs if pair.evaluation])


def _loaded(service: Service, sample: StoredSample) -> Sample:
    image = load_image(service, StoredFile(f"sample {sample.id}", sample.key))
    typing = Typing(sample.type, sample.confidence, sample.probabilities, tuple(sample.features))
    return Sample(image, sample.pair, typing, sample.on_boundary)
