"""A model that anomalib exported, run by OpenVINO alone: no PyTorch is loaded."""

from pathlib import Path

import numpy as np
import openvino

from .contenders import Contender
from .shrinking import network_input

EXPORTED = Path("weights/openvino/model.xml")


class ExportedPeer:
    def __init__(self, contender: Contender, folder: Path, threads: int) -> None:
        core = openvino.Core()
        model = core.read_model(folder / EXPORTED)
        # The export leaves the batch size open, which is slower.
        model.reshape([1, 3, *contender.shape])
        settings = {"INFERENCE_NUM_THREADS": threads, "ENABLE_CPU_PINNING": False}
        self._request = core.compile_model(model, "CPU", settings).create_infer_request()
        self._shape = contender.shape

    def score(self, image: np.ndarray) -> float:
        return self.explain(image)[0]

    def explain(self, image: np.ndarray) -> tuple[float, np.ndarray]:
        outputs = self._request.infer([network_input(image, self._shape)], share_inputs=True)
        return outputs["pred_score"].item(), outputs["anomaly_map"].squeeze()
