"""Segment Anything (Kirillov et al., 2023) cuts boxed people and things out of their photos.

A cut-out is an RGBA picture whose colours are multiplied by its opacity, so that it can be resized
without a fringe of the old background. Its outline is model-labelled.
"""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import torch
from transformers import SamModel

from headcount.camera.people.training.crops import BoxedPhoto
from headcount.camera.people.training.network import IMAGENET_MEAN, IMAGENET_STD
from headcount.core.arrays import Bytes, Floats
from headcount.core.boxes import covered_shares
from headcount.core.files import replacing
from headcount.core.progress import progress

SEGMENTER = "facebook/sam-vit-base"

# It sees a sheet of this many cells each way. One box fills this share of each cell's side.
CELLS_ACROSS = 4
CELL_PX = 256
FILLED_SHARE = 0.8

# A box is worth cutting out from this size, unless others cover this share of it, or it is within
# this share of the photo's edge.
LEAST_SIDE_PX = 64
MOST_COVERED_SHARE = 0.15
EDGE_SHARE = 0.005

# Someone whose box is this many times as tall as it is wide stands, and shows from head to foot.
STANDING_ASPECT = 2.1

# So their outline is wider in the second band of its height than in the first, by a factor in this
# range. A portrait still shows the head there.
HEAD_BAND, CHEST_BAND = (0.03, 0.11), (0.22, 0.3)
WIDENING = (1.45, 4)

# An outline is kept if the segmenter expects this IoU of it, and it spans this share of its box.
LEAST_QUALITY = 0.85
LEAST_SPAN = 0.8


class _Cell(NamedTuple):
    """Holds a square of a photo, and the corners of the box in its middle."""

    rgb: Bytes
    corners: Floats


def cut_outs(
    photos: Iterable[BoxedPhoto], stored: Path, device: str, *, least_aspect: float = 0
) -> list[Bytes]:
    """Returns whatever is boxed whole and alone, and is tall enough. They are `stored`."""
    if not stored.exists():
        cells = [cell for photo in photos for cell in _cells(photo, least_aspect)]
        segmenter, found = SamModel.from_pretrained(SEGMENTER).to(device).eval(), list[Bytes]()
        for start in progress(range(0, len(cells), CELLS_ACROSS**2), "Cutting out"):
            found += _cut_from_a_sheet(segmenter, cells[start : start + CELLS_ACROSS**2])
        with replacing(stored) as file:
            np.savez(file, *found)
    with np.load(stored) as arrays:
        return list(arrays.values())


def standing_people(photos: Iterable[BoxedPhoto], stored: Path, device: str) -> list[Bytes]:
    """Returns the cut-outs of those who show from head to foot."""
    tall = cut_outs(photos, stored, device, least_aspect=STANDING_ASPECT)
    return [each for each in tall if WIDENING[0] < _widening(each) < WIDENING[1]]


def _widening(cut_out: Bytes) -> float:
    bands = np.rint(len(cut_out) * np.array([HEAD_BAND, CHEST_BAND])).astype(int)
    head, chest = (cut_out[top:bottom, :, 3].mean() for top, bottom in bands)
    return float(chest / head)


def _cells(photo: BoxedPhoto, least_aspect: float) -> Iterator[_Cell]:
    rgb = photo.read()
    starts, ends = np.hsplit(photo.corners_px(rgb), 2)
    boxes = np.hstack([starts, sizes := np.maximum(ends - starts, 1)])
    suits = (
        ~photo.difficult
        & (np.abs(photo.corners - 0.5) < 0.5 - EDGE_SHARE).all(axis=1)
        & (covered_shares(boxes, boxes) - 1 < MOST_COVERED_SHARE)
        & (sizes.max(axis=1) > LEAST_SIDE_PX)
        & (sizes[:, 1] > least_aspect * sizes[:, 0])
    )
    for start, size in zip(starts[suits], sizes[suits], strict=True):
        side_px = round(size.max() / FILLED_SHARE)
        square = cv2.getRectSubPix(rgb, (side_px, side_px), (start + size / 2).tolist())
        method = cv2.INTER_AREA if side_px > CELL_PX else cv2.INTER_CUBIC
        cell = np.asarray(cv2.resize(square, (CELL_PX, CELL_PX), interpolation=method), np.uint8)
        yield _Cell(cell, CELL_PX / 2 * (1 + np.r_[-size, size] / side_px))


@torch.inference_mode()
def _cut_from_a_sheet(segmenter: SamModel, cells: Sequence[_Cell]) -> list[Bytes]:
    sheet = np.zeros((CELLS_ACROSS * CELL_PX, CELLS_ACROSS * CELL_PX, 3), np.uint8)
    places = [CELL_PX * np.array(divmod(index, CELLS_ACROSS)) for index in range(len(cells))]
    for (left, top), cell in zip(places, cells, strict=True):
        sheet[top : top + CELL_PX, left : left + CELL_PX] = cell.rgb
    device = segmenter.device
    mean, spread = torch.tensor([IMAGENET_MEAN, IMAGENET_STD], device=device)
    pixels = ((torch.from_numpy(sheet).to(device) - mean) / spread).permute(2, 0, 1)
    prompts = torch.tensor(np.tile(places, 2) + [cell.corners for cell in cells], device=device)
    with torch.autocast(device.type, enabled=device.type == "cuda"):
        found = segmenter(pixels[None], input_boxes=prompts[None].float(), multimask_output=False)
    maps = found.pred_masks[0, :, 0].float().cpu().numpy()
    side = len(maps[0]) // CELLS_ACROSS
    corners = np.array(places) * side // CELL_PX
    return [
        cut_out
        for cell, logits, (left, top), quality in zip(
            cells, maps, corners, found.iou_scores.flatten().tolist(), strict=True
        )
        if quality > LEAST_QUALITY
        and (cut_out := _cut_out(cell, logits[top : top + side, left : left + side])) is not None
    ]


def _cut_out(cell: _Cell, logits: Floats) -> Bytes | None:
    """Returns what the segmenter marked, or None if that is only a part of what was boxed."""
    opacity = cv2.resize(logits, (CELL_PX, CELL_PX)).clip(0, 2) / 2
    _, parts, statistics, _ = cv2.connectedComponentsWithStats((opacity > 0).view(np.uint8))
    largest = np.argmax(np.r_[0, statistics[1:, cv2.CC_STAT_AREA]])
    (left, top, width, height, _), opacity = statistics[largest], opacity * (parts == largest)
    spans = (width, height) / (cell.corners[2:] - cell.corners[:2])
    if largest == 0 or spans.min() < LEAST_SPAN or spans.max() > 1 / LEAST_SPAN:
        return None
    rgba = np.dstack([cell.rgb, np.full_like(opacity, 255)]) * opacity[..., None]
    return rgba[top : top + height, left : left + width].round().astype(np.uint8)
