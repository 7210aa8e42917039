"""A camera's raw frame as an array, by the GenICam name of its pixel format."""

import re
from dataclasses import dataclass

import cv2
import numpy as np

from ..errors import ImageError
from .decoding import encode_image

_GREY = re.compile(
    r"(?:Mono|Bayer(?P<tile>RG|GR|GB|BG))(?P<bits>8|10|12|14|16)(?P<packing>p|Packed)?"
)
_COLOUR = re.compile(r"(?P<order>RGB|BGR)(?P<alpha>[aA]?)(?P<bits>8|10|12|16)(?:Packed)?")
_DEMOSAIC = {
    "RG": cv2.COLOR_BayerRGGB2RGB,
    "GR": cv2.COLOR_BayerGRBG2RGB,
    "GB": cv2.COLOR_BayerGBRG2RGB,
    "BG": cv2.COLOR_BayerBGGR2RGB,
}
_PACKINGS = ("10p", "12p", "12Packed")


@dataclass(frozen=True)
class RawFormat:
    """Samples of more than 8 bits keep their values, as uint16. Raises ImageError if unknown."""

    name: str
    width: int
    height: int
    row_padding_bytes: int = 0

    def __post_init__(self) -> None:
        named = self._named
        packing = named.get("packing") and f"{named['bits']}{named['packing']}"
        if not named or (packing and packing not in _PACKINGS):
            raise ImageError(
                f"the pixel format {self.name!r} is not supported: use Mono8 to Mono16, Mono10p, "
                "Mono12p, Mono12Packed, the Bayer formats of those depths, RGB8 or BGR8"
            )
        if named.get("tile") and min(self.width, self.height) < 3:
            raise ImageError("a Bayer frame is at least 3 pixels a side")

    @property
    def size_bytes(self) -> int:
        named = self._named
        bits = int(named["bits"]) if named.get("packing") else 8 * self._sample.itemsize
        whole = -(-self.width * self.height * self._channels * bits // 8)
        return whole + self.height * self.row_padding_bytes

    def require_size(self, size_bytes: int) -> None:
        if size_bytes != self.size_bytes:
            raise ImageError(
                f"a {self.name} frame of {self.width}×{self.height} has {self.size_bytes:,} bytes, "
                f"and this one has {size_bytes:,}"
            )

    def decode(self, data: bytes | bytearray) -> np.ndarray:
        """(H, W) grey or (H, W, 3) RGB. It may share the memory of `data`."""
        self.require_size(len(data))
        named, octets = self._named, np.frombuffer(data, np.uint8)
        if self.row_padding_bytes:
            octets = octets.reshape(self.height, -1)[:, : -self.row_padding_bytes].ravel()
        if named.get("packing"):
            samples = _unpacked(octets, named["bits"] + named["packing"])
            samples = samples[: self.width * self.height]
        else:
            samples = octets.view(self._sample)
        if self._channels == 1:
            grey = samples.reshape(self.height, self.width)
            return cv2.cvtColor(grey, _DEMOSAIC[named["tile"]]) if named["tile"] else grey
        colour = samples.reshape(self.height, self.width, -1)[..., :3]
        return np.ascontiguousarray(colour if named["order"] == "RGB" else colour[..., ::-1])

    @property
    def _named(self) -> dict[str, str]:
        found = _GREY.fullmatch(self.name) or _COLOUR.fullmatch(self.name)
        return found.groupdict("") if found else {}

    @property
    def _sample(self) -> np.dtype:
        return np.dtype("u1" if self._named["bits"] == "8" else "<u2")

    @property
    def _channels(self) -> int:
        named = self._named
        return 3 + len(named["alpha"]) if "order" in named else 1


def frame_file(image: np.ndarray) -> bytes:
    """The frame as a PGM or PPM file, since compressing it would take longer than inspecting it."""
    return encode_image(image, ".pnm")


def _unpacked(octets: np.ndarray, packing: str) -> np.ndarray:
    group = 5 if packing == "10p" else 3
    b = np.pad(octets, (0, -len(octets) % group)).reshape(-1, group).T.astype(np.uint16)
    if packing == "10p":
        samples = [(b[i] >> 2 * i | b[i + 1] << 8 - 2 * i) & 0x3FF for i in range(4)]
    elif packing == "12p":
        samples = [b[0] | (b[1] & 15) << 8, b[1] >> 4 | b[2] << 4]
    else:
        samples = [b[0] << 4 | b[1] & 15, b[1] >> 4 | b[2] << 4]
    return np.stack(samples, axis=1).ravel()
