"""anomalib's own models, coreset and export, without its Lightning engine around them."""

# These packages are in anomalib's environment only.
# pyright: reportMissingImports=false

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from anomalib.data.utils.tiler import Tiler
from anomalib.models import Padim, Patchcore
from safetensors.torch import load_file, save_file

from .contenders import Contender
from .shrinking import network_input

_FILE = "weights.safetensors"


class TorchPeer:
    """A `Learner`, or with a `folder` a `Judge`."""

    def __init__(self, contender: Contender, folder: Path | None = None, threads: int = 1) -> None:
        torch.manual_seed(0)
        torch.set_num_threads(threads)
        self._shape = contender.shape
        kind, settings = (
            (Padim, {"n_features": contender.features})
            if contender.family == "padim"
            else (Patchcore, {"coreset_sampling_ratio": contender.coreset})
        )
        # The post-processor only rescales, with a threshold that it learns from labelled defects.
        self._module = kind(
            backbone=contender.backbone,
            pre_trained=folder is None,
            pre_processor=kind.configure_pre_processor(contender.shape),
            post_processor=False,
            evaluator=False,
            visualizer=False,
            **settings,
        )
        model = self._module.model
        if contender.tile_px:
            model.tiler = Tiler(contender.tile_px, contender.tile_px)
        if folder is not None:
            model.load_state_dict(load_file(folder / _FILE))
        model.feature_extractor.to(memory_format=torch.channels_last)
        self._module.eval()

    def train(self, images: Sequence[np.ndarray]) -> None:
        self._module.model.train()
        for image in images:
            self._run(image)
        with torch.inference_mode():
            self._module.fit()
        self._module.eval()

    def save(self, folder: Path) -> None:
        state = self._module.model.state_dict()
        save_file({key: value.contiguous() for key, value in state.items()}, folder / _FILE)

    def export(self, folder: Path) -> None:
        self._module.model.feature_extractor.to(memory_format=torch.contiguous_format)
        self._module.to_openvino(folder, input_size=self._shape)

    def score(self, image: np.ndarray) -> float:
        return self.explain(image)[0]

    def explain(self, image: np.ndarray) -> tuple[float, np.ndarray]:
        result = self._run(image)
        return float(result.pred_score), result.anomaly_map.squeeze().numpy()

    def _run(self, image: np.ndarray) -> Any:
        with torch.inference_mode():
            return self._module(torch.from_numpy(network_input(image, self._shape)))
