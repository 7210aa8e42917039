"""Detector files of formats 1 and 2, restated in today's. Nothing else knows of them.

A field that is not given here takes its default.
"""

from typing import Any

import cv2
import numpy as np

Node = dict[str, Any]

_EDGE_LEVELS, _NETWORK_LEVELS = (0, 1), (2, 3)
_PLAIN_RECORDS = {
    "Options": "options",
    "Format": "image format",
    "TrainingReport": "report",
    "Outlier": "outlier",
    "Sensitivity": "sensitivity",
    "Pose": "pose",
    "Spread": "spread",
    "Network": "network",
}


def upgraded(header: Node, arrays: dict[str, np.ndarray]) -> Node:
    """The header in today's format. It may add to `arrays`."""
    if header["record"] != "Learned":
        return header
    learned = _renamed(header)["fields"]
    model, options = learned["model"]["fields"], learned["options"]["fields"]
    viewer, pixels, limits = model["viewer"]["fields"], model["pixels"]["fields"], model["limits"]
    canvas = {key: viewer[key] for key in ("fine_level", "small_shape", "roi")}
    frame = {"format": viewer["format"], "canvas": _node("canvas", canvas, shape=viewer["canvas"])}
    bands = len(pixels["spreads"])
    core = {
        "grid": options["resolution"] if options["method"] == "original" else options["grid"],
        "sparsity": options["sparsity"],
        "limits": limits[: bands or 1],
    }
    ceiling = viewer["reference"] and viewer["format"]["fields"]["white"]
    core["dictionary"] = _node("dictionary", pixels["dictionary"]["fields"], ceiling=ceiling)
    if viewer["reference"] is None:
        preprocessor, scorers = _node("as printed", frame), [_node("residual scorer", core)]
    else:
        aligner = viewer["aligner"] and _node("aligner", viewer["aligner"]["fields"], loose=False)
        reference = {"image": viewer["reference"], "good_match": viewer["good_match"]}
        frame["reference"] = _node("reference", reference, aligner=aligner)
        preprocessor = _node("normaliser", frame)
        scorers = [_node("band scorer", core, spreads=pixels["spreads"])]
        if contrasts := pixels["margin_limits"]:
            scorers.append(_node("border scorer", {"contrasts": contrasts}, limits=[limits[bands]]))
        scorers.append(_patch_scorer(model["local"]["fields"], viewer, limits[-1], arrays))
    return _node(
        "model",
        {key: learned[key] for key in ("options", "digests", "report", "limit_scale")},
        preprocessor=preprocessor,
        scorers=scorers,
        frame_limits=_node("frame limits", learned["frame"]["fields"], allows_black_rows=True),
    )


def _patch_scorer(local: Node, viewer: Node, limit: float, arrays: dict[str, np.ndarray]) -> Node:
    levels, backbones = [], []
    columns = (local[key] for key in ("levels", "codebooks", "spreads", "weights"))
    for number, book, spread, weight in zip(*columns, strict=True):
        # In format 1, every cell looks beyond its own place.
        book = {"roaming": 1.0} | book["fields"]
        level = {"smoothing_cells": book.pop("pooling_cells", 0.65), "spread": spread}
        level["whitening"] = book.pop("whitening")
        level["centre_weight"] = 1 if number in _NETWORK_LEVELS else None
        levels.append(_node("patch level", level, codebook=_node("codebook", book), weight=weight))
        if number == _NETWORK_LEVELS[0]:
            backbones.append(local["network"])
        elif number == _EDGE_LEVELS[0]:
            backbones.append(_node("edges", {}))
    attention = local["attention"]["array"]
    if viewer["roi"]:
        roi, size = arrays[viewer["roi"]["array"]].astype(np.float32), arrays[attention].shape[::-1]
        inside = cv2.resize(roi, size, interpolation=cv2.INTER_AREA) > 0
        arrays[attention] = arrays[attention] * inside
    return _node(
        "network patch scorer" if local["network"] else "patch scorer",
        {"backbones": backbones, "levels": levels, "attention": local["attention"]},
        shapes=[viewer["small_shape"]] * len(backbones),
        limits=[limit],
    )


def _node(name: str, fields: Node, **more: Any) -> Node:
    return {"record": name, "fields": fields | more}


def _renamed(value: Any) -> Any:
    """With the records that have kept their fields under today's names."""
    if isinstance(value, list):
        return list(map(_renamed, value))
    if not isinstance(value, dict) or "record" not in value:
        return value
    fields = {key: _renamed(each) for key, each in value["fields"].items()}
    return _node(_PLAIN_RECORDS.get(value["record"], "") or value["record"], fields)
