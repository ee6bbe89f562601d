"""From a frame to its description."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from headcount.camera import heads
from headcount.camera.counter import ENOUGH_PIXELS, look
from headcount.camera.crowd import keywords, svm
from headcount.camera.crowd.cells import Bank, texture_layout
from headcount.camera.crowd.density import CLASSES
from headcount.camera.crowd.features import photo_features
from headcount.camera.crowd.layout import Layout, around_heads
from headcount.camera.frame import Frame, at_most
from headcount.camera.view import judge_view
from headcount.core.arrays import Floats
from headcount.core.model import Model, arrays_of, under
from headcount.core.readings import Box, Flag, flags_where

SMALLEST_SIDE_PX, MOST_ASPECT = 16, 40


@dataclass(frozen=True, slots=True)
class Region:
    """One connected crowd. `share` is its part of the picture, from 0 to 1."""

    box: Box
    share: float
    density: str


@dataclass(frozen=True, kw_only=True, slots=True)
class Description:
    """How much of a picture is crowd, and how dense: none, low, medium or high.

    `regions` has the largest first, and `keywords` the surest.
    """

    source: str
    time_s: float
    crowd_share: float
    density: str
    regions: tuple[Region, ...]
    keywords: tuple[str, ...]
    flags: tuple[str, ...] = ()


class Study(NamedTuple):
    """All that was found in a frame. `people` is 0 from the texture pipeline, which counts none."""

    layout: Layout
    people: float
    features: Floats
    words: dict[str, float]
    flags: tuple[str, ...]


def study(model: Model, frame: Frame, *, texture: bool = False) -> Study:
    arrays, rgb = arrays_of(model), at_most(frame.rgb, ENOUGH_PIXELS)
    features, view = photo_features(rgb), judge_view(rgb)
    layout, people = Layout(np.zeros((1, 1), int), (), 0), 0.0
    if view.blank or min(frame.size) < max(SMALLEST_SIDE_PX, max(frame.size) / MOST_ASPECT):
        flags = flags_where({Flag.COVERED: view.blank, Flag.POOR_VIEW: True})
        return Study(
            layout, people, features, {}, (Flag.NO_SIGNAL.value,) if frame.missing else flags
        )
    poor, small = view.dark, Frame(rgb, frame.size)
    if texture:
        density = int(svm.classify(under("photo/", arrays), features[None])[0])
        layout = texture_layout(arrays, small, density, Bank())
    elif sighting := look(heads.METHOD.finder(heads.METHOD.shipped()), small)[1]:
        layout, people = around_heads(sighting, frame.size), sighting.people
        poor |= sighting.too_small
    votes = keywords.votes(under("words/", arrays), features, layout.density).tolist()
    pairs = sorted(zip(model.card["keywords"], votes, strict=True), key=lambda p: -round(p[1], 6))
    words = {word: vote for word, vote in pairs if vote >= keywords.LEAST_VOTE}
    return Study(layout, people, features, words, flags_where({Flag.POOR_VIEW: poor}))


def description(found: Study, frame: Frame, source: str) -> Description:
    cells, classes, density = found.layout
    shares = np.bincount(cells.ravel())[1:] / cells.size
    scale, regions = np.tile(np.divide(frame.size, cells.shape[::-1]), 2), []
    for (rows, columns), share, kind in zip(
        ndimage.find_objects(cells), shares, classes, strict=True
    ):
        box = [columns.start, rows.start, columns.stop - columns.start, rows.stop - rows.start]
        left, top, width, height = (scale * box).round(1).tolist()
        regions.append(Region((left, top, width, height), round(float(share), 5), CLASSES[kind]))
    return Description(
        source=source,
        time_s=frame.time_s,
        crowd_share=round(float(shares.sum()), 4),
        density=CLASSES[density],
        regions=tuple(sorted(regions, key=lambda region: -region.share)),
        keywords=tuple(found.words),
        flags=found.flags,
    )
