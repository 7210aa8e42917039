"""One region for each defect, from the pieces that the maps see of it."""

from dataclasses import replace

import numpy as np

from ..records import Region
from ..scorers.pixel.dictionary import Window
from .measuring import painted

_CLEAR_SCORE = 1.5
_MOST_GATHERED = 1024
_TOUCH_PX = 5
_REACH = 0.5
"""Of a piece's longer side: pieces whose boxes then meet are one defect."""


def reconcile(sharp: list[Region], broad: list[Region], halo_px: float) -> list[Region]:
    """Report a defect that both kinds of map see once: by its pixels, if they account for it."""
    sharp, kept = gathered(sharp[:_MOST_GATHERED]) + sharp[_MOST_GATHERED:], []
    for region in broad:
        touching = [each for each in sharp if _meet(each, region)]
        if touching and max(each.score for each in touching) >= min(region.score, _CLEAR_SCORE):
            boxes = np.array([_corners(each) for each in touching])
            box = np.array(_corners(region))
            beyond = np.concatenate([boxes[:, :2].min(0) - box[:2], box[2:] - boxes[:, 2:].max(0)])
            if beyond.max() <= halo_px:
                worst = max(touching, key=lambda each: each.score)
                raised = replace(worst, score=max(worst.score, region.score))
                sharp = [raised if each is worst else each for each in sharp]
                continue
        pieces = [
            each for each in touching if 2 * _overlap(each, region) >= each.width * each.height
        ]
        taken = set(map(id, pieces))
        sharp = [each for each in sharp if id(each) not in taken]
        kept.append(replace(region, score=max(each.score for each in (region, *pieces))))
    return kept + sharp


def gathered(pieces: list[Region]) -> list[Region]:
    """A faint or streaky defect reaches the limit in several places."""
    if len(pieces) < 2:
        return pieces
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import connected_components

    reach = np.array([[_REACH * max(piece.width, piece.height) + 2] for piece in pieces])
    boxes = np.array([_corners(piece) for piece in pieces]) + reach * (-1, -1, 1, 1)
    left, top, right, bottom = np.ascontiguousarray(boxes.T)
    before = (left[:, None] < right) & (top[:, None] < bottom)
    group = connected_components(csr_array(before & before.T), directed=False)[1]
    members: dict[int, list[Region]] = {}
    for piece, number in zip(pieces, group.tolist(), strict=True):
        members.setdefault(number, []).append(piece)
    return [_joined(each) if len(each) > 1 else each[0] for each in members.values()]


def grown(known: list[Region], new: list[Region]) -> list[Region]:
    """Add what was seen behind the known regions. A new one takes in those that it touches."""
    for region in new:
        reach = replace(
            region,
            x=region.x - _TOUCH_PX,
            y=region.y - _TOUCH_PX,
            width=region.width + 2 * _TOUCH_PX,
            height=region.height + 2 * _TOUCH_PX,
        )
        touching = [each for each in known if _meet(each, reach)]
        known = [each for each in known if not _meet(each, reach)]
        known.append(_joined([region, *touching]) if touching else region)
    return known


def distinct(regions: list[Region]) -> list[Region]:
    """Pieces of one defect can be traced to the same outline, and must count once."""
    kept: list[Region] = []
    for region in regions:
        same = [each for each in kept if _meet(each, region) and _share_pixels(each, region)]
        if same:
            kept = [each for each in kept if not any(each is other for other in same)]
        kept.append(_joined([*same, region]) if same else region)
    return sorted(kept, key=lambda region: -region.score)


def outermost(boxes: list[Window]) -> list[Window]:
    """Without those that lie within another."""
    kept: list[Window] = []
    for x, y, width, height in sorted(boxes, key=lambda box: -box[2] * box[3]):
        if not any(a <= x <= a + c - width and b <= y <= b + d - height for a, b, c, d in kept):
            kept.append((x, y, width, height))
    return kept


def _share_pixels(first: Region, second: Region) -> bool:
    return bool(painted([first], second.box)[np.asarray(second.outline)].any())


def _joined(pieces: list[Region]) -> Region:
    boxes = np.array([_corners(piece) for piece in pieces])
    left, top, right, bottom = (
        *boxes[:, :2].min(axis=0).tolist(),
        *boxes[:, 2:].max(axis=0).tolist(),
    )
    outline = np.zeros((bottom - top, right - left), np.bool_)
    for piece, (x0, y0, x1, y1) in zip(pieces, boxes - (left, top, left, top), strict=True):
        outline[y0:y1, x0:x1] |= np.asarray(piece.outline)
    score, area_px = max(piece.score for piece in pieces), int(np.count_nonzero(outline))
    whole = Region(left, top, right - left, bottom - top, area_px, score, outline=outline)
    if not any(piece.zones or piece.found for piece in pieces):
        return whole
    zones = tuple(dict.fromkeys(zone for piece in pieces for zone in piece.zones))
    found = [replace(piece.found or piece, zones=()) for piece in pieces]
    return replace(whole, zones=zones, found=_joined(found))


def _corners(region: Region) -> tuple[int, int, int, int]:
    return region.x, region.y, region.x + region.width, region.y + region.height


def _meet(a: Region, b: Region) -> bool:
    return -a.width < a.x - b.x < b.width and -a.height < a.y - b.y < b.height


def _overlap(first: Region, second: Region) -> int:
    a, b = _corners(first), _corners(second)
    return max(min(a[2], b[2]) - max(a[0], b[0]), 0) * max(min(a[3], b[3]) - max(a[1], b[1]), 0)
