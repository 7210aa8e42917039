import pytest
from sparsight.models.defects.classifier import TypeClassifier
from sparsight.models.defects.crops import crops_of_labels
from sparsight.models.defects.pair import PairModel
from sparsight.models.imaging.simulator import DEFECT_TYPES, SimulatedPart


@pytest.fixture(scope="package")
def examples():
    """Simulated crops, with the three types in turn: 90 to learn from, then 30 to test on."""
    part = SimulatedPart((384, 384))
    shots = (part.render(n, DEFECT_TYPES[n % 3], strength=0.5 + n % 5 / 10) for n in range(120))
    return [
        crops_of_labels(shot.image, {shot.defect: shot.mask}, name=f"part {number}")[0]
        for number, shot in enumerate(shots)
    ]


@pytest.fixture(scope="package")
def classifier(examples):
    return TypeClassifier.learn(examples[:90])


@pytest.fixture(scope="package")
def model(classifier):
    return PairModel.fit(classifier, "melt", "scuff")
