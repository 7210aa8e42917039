"""Sparsight beside a variation model and anomalib, on the same files and cores.

docs/peers.md has the commands. Each contender runs in a process of its own, and anomalib's in an
environment of their own.
"""

import os
import sys

# Here, so that it comes before any import of OpenVINO, which would report the import to its maker.
sys.modules["openvino_telemetry"] = None  # pyright: ignore[reportArgumentType]
os.environ |= {"HF_HUB_DISABLE_TELEMETRY": "1", "HF_HUB_DISABLE_UPDATE_CHECK": "1"}
