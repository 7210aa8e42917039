"""Running a network on OpenVINO. The graph is built from the weights, so PyTorch is not needed."""

import sys
from typing import Any

from .architecture import Architecture, Layers

_IMAGENET_MEAN = [0.485, 0.456, 0.406]
_IMAGENET_DEVIATION = [0.229, 0.224, 0.225]
# Full precision gives the same scores on every worker, whatever its processor.
_SETTINGS = {
    "INFERENCE_NUM_THREADS": 1,
    "INFERENCE_PRECISION_HINT": "f32",
    "ENABLE_CPU_PINNING": False,
}


def import_openvino() -> Any:
    # Importing OpenVINO reports the import to its maker, unless this module is unavailable.
    sys.modules.setdefault("openvino_telemetry", None)  # pyright: ignore[reportArgumentType]
    import openvino.opset13
    import openvino.preprocess

    return openvino


def compile_network(architecture: Architecture, layers: Layers, shape: tuple[int, int]) -> Any:
    """A model from RGB of (1, height, width, 3) and 0 to 1, to features of (1, h, w, ·) each."""
    openvino = import_openvino()
    model = architecture.build(openvino, layers, shape)
    steps = openvino.preprocess.PrePostProcessor(model)
    for end in (steps.input(), *map(steps.output, range(len(model.outputs)))):
        end.model().set_layout(openvino.Layout("NCHW"))
        end.tensor().set_layout(openvino.Layout("NHWC")).set_element_type(openvino.Type.f32)
    steps.input().preprocess().mean(_IMAGENET_MEAN).scale(_IMAGENET_DEVIATION)
    return openvino.Core().compile_model(steps.build(), "CPU", _SETTINGS)
