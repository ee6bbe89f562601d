"""How far the network's boxes are from the true ones."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from headcount.camera.people.training.network import Network, Predictions

# Task-aligned assignment (Feng et al., 2021): each person is given to the cells with the highest
# score ** 0.5 * IoU ** 4. A lower power of IoU than the paper's 6 suits a short training run.
CELLS_PER_PERSON = 10
SCORE_POWER = 0.5
IOU_POWER = 4.0

# The weight of the boxes' loss beside that of the scores, as in generalised focal loss.
BOX_WEIGHT = 2.0


class Objective(nn.Module):
    """Gives a network's loss on a batch."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, rgb: Tensor, people: Tensor, ignored: Tensor) -> Tensor:
        return detection_loss(self.network(rgb), people, ignored)


def detection_loss(predictions: Predictions, people: Tensor, ignored: Tensor) -> Tensor:
    """Returns quality focal loss plus GIoU loss (Li et al., 2020), averaged over a batch.

    `people` and `ignored` are as in `Batch`. Cells within the `ignored` boxes, such as people who
    are nearly out of view, are not penalised for any score.
    """
    logits, corners = predictions.logits, predictions.corners
    targets, wanted = torch.zeros_like(logits), corners.detach()
    if len(people):
        targets, wanted = _assign(predictions, people[:, 0].long(), people[:, 1:])
    in_doubt = _contains(ignored[:, 1:], predictions.centres).float()
    counted = (_highest(in_doubt, ignored[:, 0].long(), len(logits)) == 0) | (targets > 0)

    entropy = functional.binary_cross_entropy_with_logits(logits, targets, reduction="none")
    score_loss = (entropy * (logits.sigmoid() - targets) ** 2 * counted).sum()
    _, generalised_iou = _iou(corners, wanted)
    box_loss = ((1 - generalised_iou) * targets).sum()
    return (score_loss + BOX_WEIGHT * box_loss) / targets.sum().clamp(min=len(logits))


@torch.no_grad()
def _assign(predictions: Predictions, crop: Tensor, people: Tensor) -> tuple[Tensor, Tensor]:
    """Returns the score and the corners that each cell should give. `crop` is each person's."""
    crops = len(predictions.logits)
    iou, _ = _iou(people[:, None], predictions.corners[crop])
    # Someone narrower than a cell may hold no cell's centre.
    middles, sizes = (people[:, :2] + people[:, 2:]) / 2, people[:, 2:] - people[:, :2]
    reach = sizes.clamp(min=predictions.strides.min()) / 2
    inside = _contains(torch.cat([middles - reach, middles + reach], dim=1), predictions.centres)
    alignment = predictions.logits[crop].sigmoid() ** SCORE_POWER * iou**IOU_POWER * inside
    chosen = (alignment > 0) & (alignment >= alignment.topk(CELLS_PER_PERSON).values[:, -1:])
    # A cell that several people chose goes to the one whom its box fits best.
    chosen &= iou == _highest(iou * chosen, crop, crops)[crop]
    owner = _highest(chosen * torch.arange(len(people), device=crop.device)[:, None], crop, crops)
    alignment *= chosen
    best_iou = (iou * chosen).amax(dim=1, keepdim=True)
    scores = alignment / alignment.amax(dim=1, keepdim=True).clamp(min=1e-12) * best_iou
    return _highest(scores, crop, crops), people[owner]


def _highest(values: Tensor, crop: Tensor, crops: int) -> Tensor:
    """Returns (crops, cells): the most over each crop's boxes of `values`, as (boxes, cells)."""
    zeros = values.new_zeros(crops, values.shape[1])
    return zeros.scatter_reduce(0, crop[:, None].expand_as(values), values, "amax")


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
