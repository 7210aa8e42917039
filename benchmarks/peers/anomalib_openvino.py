"""A model that anomalib exported, run by OpenVINO alone: no PyTorch is loaded."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import openvino

from .contenders import Contender
from .shrinking import network_input

EXPORTED = Path("weights/openvino/model.xml")
QUANTISED = EXPORTED.with_stem("int8")


def quantise(contender: Contender, folder: Path, images: Sequence[np.ndarray]) -> None:
    """The call behind anomalib's INT8_PTQ, without the Lightning data module that it asks for."""
    import nncf  # pyright: ignore[reportMissingImports]

    samples = nncf.Dataset([network_input(image, contender.shape) for image in images])
    model = nncf.quantize(openvino.Core().read_model(folder / EXPORTED), samples)
    openvino.save_model(model, folder / QUANTISED, compress_to_fp16=False)


class ExportedPeer:
    def __init__(self, contender: Contender, folder: Path, precision: str, threads: int) -> None:
        core = openvino.Core()
        model = core.read_model(folder / (QUANTISED if precision == "int8" else EXPORTED))
        # The export leaves the batch size open, which is slower.
        model.reshape([1, 3, *contender.shape])
        settings: dict[str, Any] = {"INFERENCE_NUM_THREADS": threads, "ENABLE_CPU_PINNING": False}
        if precision != "bf16":  # which OpenVINO takes by itself where it can
            settings["INFERENCE_PRECISION_HINT"] = "f32"
        self._request = core.compile_model(model, "CPU", settings).create_infer_request()
        self._shape = contender.shape

    def score(self, image: np.ndarray) -> float:
        return self.explain(image)[0]

    def explain(self, image: np.ndarray) -> tuple[float, np.ndarray]:
        outputs = self._request.infer([network_input(image, self._shape)], share_inputs=True)
        return outputs["pred_score"].item(), outputs["anomaly_map"].squeeze()
