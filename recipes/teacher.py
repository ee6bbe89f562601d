"""DETR (Carion et al., 2020) boxes people for the recipes. Its boxes are model-labelled."""

import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
import safetensors.torch
import torch
from huggingface_hub import hf_hub_download
from transformers import DetrConfig, DetrForObjectDetection, ResNetConfig

from headcount.camera.people.training.crops import BoxedPhoto
from headcount.camera.people.training.network import IMAGENET_MEAN, IMAGENET_STD
from headcount.core.arrays import Bytes, Floats
from headcount.core.files import replacing
from headcount.core.progress import progress

TEACHER = "facebook/detr-resnet-50"
PERSON_CLASS = 1

# It sees so many photos at once, each stretched to a square of this side.
PHOTOS_PER_BATCH = 32
SIDE_PX = 608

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


def teacher_boxes(photos: Sequence[BoxedPhoto], stored: Path, device: str) -> Floats:
    """Returns (photos, 100, 5): corners as shares of each photo, and a score. They are `stored`."""
    if not stored.exists():
        teacher, found = _teacher().to(device, memory_format=torch.channels_last), []
        with ThreadPoolExecutor() as pool:
            for start in progress(range(0, len(photos), PHOTOS_PER_BATCH), "Boxing people"):
                squares = pool.map(_square, photos[start : start + PHOTOS_PER_BATCH])
                found.append(_boxes(teacher, torch.from_numpy(np.stack([*squares])).to(device)))
        with replacing(stored) as file:
            np.save(file, torch.cat(found).cpu().numpy())
    return np.load(stored)


def _teacher() -> DetrForObjectDetection:
    weights = {}
    published = safetensors.torch.load_file(hf_hub_download(TEACHER, "model.safetensors"))
    for name, value in published.items():
        for pattern, replacement in RENAMED.items():
            name = re.sub(pattern, replacement, name)
        weights[name] = value
    config = DetrConfig(backbone_config=ResNetConfig(out_features=["stage4"]), num_labels=91)
    return DetrForObjectDetection.from_pretrained(None, config=config, state_dict=weights).eval()


def _square(photo: BoxedPhoto) -> Bytes:
    return cv2.resize(photo.read(), (SIDE_PX, SIDE_PX), interpolation=cv2.INTER_CUBIC)


@torch.inference_mode()
def _boxes(teacher: DetrForObjectDetection, rgb: torch.Tensor) -> torch.Tensor:
    mean, spread = torch.tensor([IMAGENET_MEAN, IMAGENET_STD], device=rgb.device)
    with torch.autocast(rgb.device.type, enabled=rgb.is_cuda):
        found = teacher(((rgb - mean) / spread).permute(0, 3, 1, 2))
    centres, sizes = found.pred_boxes.float().chunk(2, dim=2)
    scores = found.logits.float().softmax(dim=2)[..., PERSON_CLASS, None]
    return torch.cat([centres - sizes / 2, centres + sizes / 2, scores], dim=2).clamp(0, 1)
