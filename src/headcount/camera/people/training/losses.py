"""How far the network's boxes are from the true ones."""

import torch
from torch import Tensor
from torch.nn import functional

from headcount.camera.people.training.network import Predictions

# Task-aligned assignment (Feng et al., 2021): each person is given to the cells with the highest
# score ** 0.5 * IoU ** 4. A lower power of IoU than the paper's 6 suits a short training run.
CELLS_PER_PERSON = 10
SCORE_POWER = 0.5
IOU_POWER = 4.0

# The weight of the boxes' loss beside that of the scores, as in generalised focal loss.
BOX_WEIGHT = 2.0


def detection_loss(predictions: Predictions, truths: list[Tensor], ignored: list[Tensor]) -> Tensor:
    """Returns quality focal loss plus GIoU loss (Li et al., 2020), averaged over a batch.

    Each picture has the corners of its people in `truths`. Cells within its `ignored` boxes, such
    as people who are nearly out of view, are not penalised for any score.
    """
    logits, corners = predictions.logits, predictions.corners
    targets, counted = torch.zeros_like(logits), torch.ones_like(logits)
    wanted = torch.zeros_like(corners)
    for index, (people, unsure) in enumerate(zip(truths, ignored, strict=True)):
        if len(people):
            targets[index], wanted[index] = _assign(predictions, index, people)
        counted[index] = ~_contains(unsure, predictions.centres).any(dim=0) | (targets[index] > 0)

    entropy = functional.binary_cross_entropy_with_logits(logits, targets, reduction="none")
    score_loss = (entropy * (logits.sigmoid() - targets) ** 2 * counted).sum()
    positive = targets > 0
    _, generalised_iou = _iou(corners[positive], wanted[positive])
    box_loss = ((1 - generalised_iou) * targets[positive]).sum()
    return (score_loss + BOX_WEIGHT * box_loss) / targets.sum().clamp(min=len(logits))


@torch.no_grad()
def _assign(predictions: Predictions, index: int, people: Tensor) -> tuple[Tensor, Tensor]:
    """Returns the score and the corners that each cell of one picture should give."""
    iou, _ = _iou(people[:, None], predictions.corners[index])
    # Someone narrower than a cell may hold no cell's centre.
    middles, sizes = (people[:, :2] + people[:, 2:]) / 2, people[:, 2:] - people[:, :2]
    reach = sizes.clamp(min=float(predictions.strides.min())) / 2
    inside = _contains(torch.cat([middles - reach, middles + reach], dim=1), predictions.centres)
    alignment = predictions.logits[index].sigmoid() ** SCORE_POWER * iou**IOU_POWER * inside
    chosen = (alignment > 0) & (alignment >= alignment.topk(CELLS_PER_PERSON).values[:, -1:])
    owner = (iou * chosen).argmax(dim=0)
    chosen &= owner == torch.arange(len(people))[:, None]
    alignment *= chosen
    best_iou = (iou * chosen).amax(dim=1, keepdim=True)
    scores = alignment / alignment.amax(dim=1, keepdim=True).clamp(min=1e-12) * best_iou
    return scores.amax(dim=0), people[owner]


def _contains(corners: Tensor, points: Tensor) -> Tensor:
    """Tells, in shape (boxes, points), whether each box holds each point."""
    return ((points > corners[:, None, :2]) & (points < corners[:, None, 2:])).all(dim=-1)


def _iou(first: Tensor, second: Tensor) -> tuple[Tensor, Tensor]:
    """Returns the plain and the generalised intersection over union of corners that broadcast."""
    least, most = torch.minimum(first, second), torch.maximum(first, second)
    shared = _area((least[..., 2:] - most[..., :2]).clamp(min=0))
    hull = _area(most[..., 2:] - least[..., :2])
    union = _area(first[..., 2:] - first[..., :2]) + _area(second[..., 2:] - second[..., :2])
    union = union - shared + 1e-6
    return shared / union, shared / union - (hull - union) / (hull + 1e-6)


def _area(sizes: Tensor) -> Tensor:
    return sizes[..., 0] * sizes[..., 1]
