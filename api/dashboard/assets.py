"""Style sheets and scripts, and plotly's script out of its wheel. Nothing comes from elsewhere."""

import gzip
import hashlib
import re
from functools import cache
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

from fastapi import APIRouter, HTTPException, Request, Response

router = APIRouter()

_PLOTLY = "plotly.js"
_FOLDER = Path(__file__).parent / "static"
_MEDIA_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


def asset_url(name: str) -> str:
    """It changes with any of the files, so a browser may keep each for ever."""
    return f"/static/{_stamp()}/{name}"


@cache
def plotly_style_ids() -> list[str]:
    """Plotly adds inline styles for maps, which the policy forbids, unless these ids exist."""
    return [id.decode() for id in re.findall(rb'getElementById\("([0-9a-f]{64})"\)', _plotly())]


@router.get("/static/{stamp}/{name}")
def get_asset(request: Request, stamp: str, name: str) -> Response:
    if name != _PLOTLY and name not in _own():
        raise HTTPException(404, "there is no such file")
    headers = {"Vary": "Accept-Encoding"}
    if stamp == _stamp():
        headers["Cache-Control"] = "public, max-age=31536000, immutable"
    if name != _PLOTLY:
        data = _own()[name]
    elif "gzip" in request.headers.get("accept-encoding", ""):
        data, headers["Content-Encoding"] = _packed_plotly(), "gzip"
    else:
        data = _plotly()
    return Response(data, media_type=_MEDIA_TYPES[Path(name).suffix], headers=headers)


@cache
def _own() -> dict[str, bytes]:
    paths = sorted(path for path in _FOLDER.iterdir() if path.suffix in _MEDIA_TYPES)
    return {path.name: path.read_bytes() for path in paths}


@cache
def _stamp() -> str:
    return hashlib.sha256(b"".join([version("plotly").encode(), *_own().values()])).hexdigest()[:12]


def _plotly() -> bytes:
    spec = find_spec("plotly")  # without importing it
    return (
        Path(str(spec and spec.origin))
        .with_name("package_data")
        .joinpath("plotly.min.js")
        .read_bytes()
    )


@cache
def _packed_plotly() -> bytes:
    return gzip.compress(_plotly(), 4)
