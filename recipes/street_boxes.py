"""DETR boxes the people of ShanghaiTech B, whose own labels are only heads.

No set of whole people looks down a street as a CCTV camera does. The boxes are model-labelled, and
each is kept only if one of the set's heads is at its top.
"""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from huggingface_hub import hf_hub_download
from scipy.optimize import linear_sum_assignment
from scipy.stats import theilslopes
from transformers import DetrConfig, DetrForObjectDetection, ResNetConfig

from headcount.camera.marked import MarkedPhoto
from headcount.camera.onnx_files import IMAGENET_MEAN, IMAGENET_STD
from headcount.camera.people.training.crops import LEAST_VISIBLE_SHARE, BoxedPhoto
from headcount.camera.photos import read_rgb
from headcount.core.arrays import Booleans, Bytes, Floats
from headcount.core.files import replacing
from headcount.core.progress import progress

TEACHER = "facebook/detr-resnet-50"
PERSON_CLASS = 1

# DETR boxes only the nearest twenty people or so, so fuller photos are passed over.
MOST_HEADS = 90
LEAST_SCORE = 0.7

# A head is expected this far down its box, and no further than this from there, in box heights.
HEAD_DEPTH = 0.08
MOST_HEAD_OFFSET = 0.15

# A photo needs this many boxes to tell how tall its other people are.
FEWEST_BOXES = 6
BODY_ASPECT = 2.4

# Training sees a photo whole, and in these windows. Each is corners, as shares of its sides.
WINDOWS = [(0, 0, 1, 1), *((x, y, x + 0.7, y + 0.7) for x in (0, 0.3) for y in (0.05, 0.3))]

# The published weights name their ResNet's layers as timm does. Renamed, they need no timm.
RENAMED = {
    r"layer(\d)\.(\d)\.": lambda m: f"encoder.stages.{int(m[1]) - 1}.layers.{m[2]}.",
    r"model\.conv1": "model.embedder.embedder.convolution",
    r"model\.bn1": "model.embedder.embedder.normalization",
    r"\.conv(\d)": lambda m: f".layer.{int(m[1]) - 1}.convolution",
    r"\.bn(\d)": lambda m: f".layer.{int(m[1]) - 1}.normalization",
    r"downsample\.0": "shortcut.convolution",
    r"downsample\.1": "shortcut.normalization",
}


def street_photos(photos: Sequence[MarkedPhoto], cache: Path) -> Iterator[BoxedPhoto]:
    """Yields windows of the photos. Someone whom DETR missed gets a box that training ignores."""
    teacher = _teacher()
    cache.mkdir(parents=True, exist_ok=True)
    for photo in progress([p for p in photos if len(p.marks) <= MOST_HEADS], "Boxing streets"):
        rgb = read_rgb(photo.path)
        if not (stored := cache / f"{photo.path.stem}.npy").exists():
            with replacing(stored) as file:
                np.save(file, _boxes(teacher, rgb))
        corners, in_doubt = _checked_by_heads(np.load(stored), photo.marks[:, :2])
        if len(corners):
            shares = corners / np.tile(rgb.shape[1::-1], 2)
            yield from (_window(photo.path, shares, in_doubt, each) for each in WINDOWS)


def _teacher() -> DetrForObjectDetection:
    weights = {}
    published = safetensors.torch.load_file(hf_hub_download(TEACHER, "model.safetensors"))
    for name, value in published.items():
        for pattern, replacement in RENAMED.items():
            name = re.sub(pattern, replacement, name)
        weights[name] = value
    config = DetrConfig(backbone_config=ResNetConfig(out_features=["stage4"]), num_labels=91)
    return DetrForObjectDetection.from_pretrained(None, config=config, state_dict=weights).eval()


@torch.inference_mode()
def _boxes(teacher: DetrForObjectDetection, rgb: Bytes) -> Floats:
    """Returns the centre, size and score of each of the teacher's boxes, in pixels."""
    pixels = (rgb.transpose(2, 0, 1).astype(np.float32) / 255 - IMAGENET_MEAN) / IMAGENET_STD
    found = teacher(torch.from_numpy(pixels[None]))
    boxes = found.pred_boxes[0].numpy() * np.tile(rgb.shape[1::-1], 2)
    return np.column_stack([boxes, found.logits[0].softmax(dim=1)[:, PERSON_CLASS].numpy()])


def _checked_by_heads(found: Floats, heads: Floats) -> tuple[Floats, Booleans]:
    """Returns corners, and which are in doubt, as those guessed from the perspective are."""
    x, y, width, height, score = (boxes := found[found[:, 4] > LEAST_SCORE]).T
    across = (heads[:, :1] - x) / np.maximum(height, BODY_ASPECT * width)
    offsets = np.hypot(across, (heads[:, 1:] - y) / height + 0.5 - HEAD_DEPTH)
    is_near = offsets < MOST_HEAD_OFFSET
    head, box = linear_sum_assignment(is_near * (score - offsets), maximize=True)
    head, box = head[is_near[head, box]], box[is_near[head, box]]
    if len(box) < FEWEST_BOXES:
        return np.empty((0, 4)), np.empty(0, bool)
    slope, intercept, *_ = theilslopes(height[box], heads[head, 1])
    tall = np.maximum(slope * heads[:, 1] + intercept, height[box].min())
    centres = heads + np.outer(tall, (0, 0.5 - HEAD_DEPTH))
    sizes = np.outer(tall, (1 / BODY_ASPECT, 1))
    centres[head], sizes[head] = boxes[box, :2], boxes[box, 2:4]
    # A box that has no head may be someone whose head is out of the picture.
    headless = np.delete(boxes, box, axis=0)
    centres, sizes = np.vstack([centres, headless[:, :2]]), np.vstack([sizes, headless[:, 2:4]])
    in_doubt = ~np.isin(np.arange(len(centres)), head)
    return np.hstack([centres - sizes / 2, centres + sizes / 2]), in_doubt


def _window(
    path: Path, corners: Floats, in_doubt: Booleans, window: tuple[float, ...]
) -> BoxedPhoto:
    start, size = np.array(window[:2]), np.subtract(window[2:], window[:2])
    whole = (corners - np.tile(start, 2)) / np.tile(size, 2)
    inside = whole.clip(0, 1)
    visible = (inside[:, 2:] - inside[:, :2]).prod(axis=1)
    is_cut = visible < LEAST_VISIBLE_SHARE * (whole[:, 2:] - whole[:, :2]).prod(axis=1)
    read, shows = partial(_read_window, path, window), visible > 0
    return BoxedPhoto(read, inside[shows], (in_doubt | is_cut)[shows], "street", path.stem)


def _read_window(path: Path, window: tuple[float, ...]) -> Bytes:
    rgb = read_rgb(path)
    left, top, right, bottom = np.rint(window * np.tile(rgb.shape[1::-1], 2)).astype(int)
    return rgb[top:bottom, left:right]
