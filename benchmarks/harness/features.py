"""The same piece of work in Python, as a command and over HTTP, for all but inspection."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial
from pathlib import Path
from tempfile import mkdtemp

import numpy as np
from sparsight.models import Detector, read_image
from sparsight.models.defects.classifier import TypeClassifier
from sparsight.models.defects.pair import PairModel
from sparsight.models.defects.records import Example
from sparsight.models.defects.synthesis import synthesize
from sparsight.models.evaluation.measures import Measurement, measure, summarise
from sparsight.models.imaging.datasets.folders import Sample, read_dataset
from sparsight.models.imaging.datasets.labels import truth_mask
from sparsight.models.imaging.decoding import encode_image
from sparsight.models.imaging.files import find_images
from sparsight.models.imaging.simulator import DEFECT_TYPES, SimulatedPart, write_dataset
from sparsight.models.tuning.learning import learn
from sparsight.models.tuning.options import TuningOptions

from .feeding import made_unique
from .stations import Station

Work = Callable[[], object]
_CROPS_PER_TYPE = 30
_CROP_PX = 48
_PAIR = DEFECT_TYPES[0], DEFECT_TYPES[1]


class Features:
    def __init__(self, station: Station, shape: tuple[int, int], images: int) -> None:
        self._station, self._folder = station, station.site.folder / "dataset"
        write_dataset(self._folder, shape=shape, train=images, good=10, per_type=4, strength=1.0)
        self._good, self._crops = self._folder / "train", station.site.folder / "crops"
        _write_crops(self._crops)
        self._detector = self._train()
        self._post("trainings?method=sparse", self._good)
        self._post("types", self._crops)

    def ways(self, name: str) -> list[Callable[[], Work]]:
        """For Python, the command and HTTP: a call that gets ready, and returns the work."""
        out, pair = self._station.site.folder / "samples", {"pair": _PAIR}
        python, files, options, route = {
            "train": (self._train, self._good, ["--method", "sparse"], "trainings?method=sparse"),
            "evaluate": (self._evaluate, self._folder, [], "evaluations"),
            "tune": (self._tune, self._folder, [], "tunings"),
            "learn-types": (self._learn_types, self._crops, [], "types"),
            "classify": (self._classify, self._crops, [], "classifications"),
            "synthesize": (self._synthesize, None, [*_PAIR, "--out", out], "syntheses"),
        }[name]

        def fresh() -> list[Path]:
            """No way may profit from the files or the results of another."""
            if name == "tune":
                self._post("trainings?method=sparse", self._good)
            elif name == "synthesize":
                self._post("types", self._copy(self._crops))
            return [self._copy(files)] if files else []

        def warm() -> Work:
            python()
            return python

        def over_http() -> Work:
            send = self._post if files else partial(self._post, json=pair)
            send(route, *fresh())
            return partial(send, route, *fresh())

        command = partial(self._station.command, name, "part")
        return [warm, lambda: partial(command, *fresh(), *options), over_http]

    def _copy(self, source: Path) -> Path:
        folder = Path(mkdtemp(dir=self._station.site.folder))
        for path in self._files(source):
            (copy := folder / path.relative_to(source)).parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(b"".join(made_unique(path.read_bytes())))
        return folder

    def _files(self, folder: Path) -> list[Path]:
        paths = find_images([folder])
        return [p for p in paths if folder != self._folder or not p.is_relative_to(self._good)]

    def _post(self, route: str, folder: Path | None = None, json: object = None) -> None:
        paths = self._files(folder) if folder else []
        form = [("files", (p.relative_to(folder or "").as_posix(), p.read_bytes())) for p in paths]
        url = f"/api/v1/recipes/part/{route}{'&' if '?' in route else '?'}wait=300"
        job = self._station.client.post(url, files=form or None, json=json).json()
        if job.get("state") != "done":
            raise RuntimeError(f"{route}: {job}")

    def _train(self, **options: object) -> Detector:
        images = [read_image(path) for path in find_images([self._good])]
        return Detector.train(images, **{"method": "sparse", **options})  # pyright: ignore[reportArgumentType]

    def _labelled(self, sample: Sample) -> tuple[np.ndarray, np.ndarray]:
        image = read_image(sample.image)
        return image, truth_mask(sample.label, image.shape)

    def _evaluate(self) -> object:
        def one(sample: Sample) -> Measurement:
            image, truth = self._labelled(sample)
            return measure(self._detector.explain(image), sample.defect_type, truth)  # pyright: ignore[reportArgumentType]

        with ThreadPoolExecutor(self._station.site.settings.concurrency) as pool:
            return summarise(pool.map(one, read_dataset(self._folder).samples))

    def _tune(self) -> object:
        images, truths = zip(*map(self._labelled, read_dataset(self._folder).samples), strict=True)
        best, _ = learn(self._detector, images, truths)
        return self._train(**vars(TuningOptions().applied(self._detector.options, best.candidate)))

    def _learn_types(self) -> TypeClassifier:
        paths = find_images([self._crops])
        return TypeClassifier.learn([Example(read_image(p), p.parent.name, p.name) for p in paths])

    @cached_property
    def _classifier(self) -> TypeClassifier:
        return self._learn_types()

    def _classify(self) -> object:
        return [self._classifier.classify(read_image(path)) for path in find_images([self._crops])]

    def _synthesize(self) -> object:
        return list(synthesize(self._classifier, PairModel.fit(self._classifier, *_PAIR), count=8))


def _write_crops(folder: Path) -> None:
    part = SimulatedPart((256, 256))
    for kind, defect in enumerate(DEFECT_TYPES):
        (folder / defect).mkdir(parents=True)
        for number in range(_CROPS_PER_TYPE):
            shot = part.render(2000 + 100 * kind + number, defect, strength=1.0)
            middle = np.argwhere(shot.mask).mean(axis=0).astype(int)
            y, x = np.clip(middle - _CROP_PX // 2, 0, 256 - _CROP_PX)
            crop = shot.image[y : y + _CROP_PX, x : x + _CROP_PX]
            (folder / defect / f"{number}.png").write_bytes(encode_image(crop))
