"""This is the path from a frame to its crowd regions, density and keywords."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from headcount.camera import heads
from headcount.camera.crowd import svm
from headcount.camera.crowd.annotation import LEAST_VOTE, keyword_votes, photo_features
from headcount.camera.crowd.layout import CLASSES, Layout, around_heads, photo_class
from headcount.camera.crowd.segmentation import GaborBank, texture_layout
from headcount.camera.detector import detect_in
from headcount.camera.frame import Frame
from headcount.camera.health import CheckedFrame
from headcount.camera.pipeline import FrameProcessor
from headcount.core.arrays import Floats
from headcount.core.model import Model, arrays_of, under
from headcount.core.records import Flag, Region, flags_where
from headcount.core.results import NOBODY, Result

# A picture with a shorter side, or one that is this many times as long as wide, has no texture.
SMALLEST_SIDE_PX = 16
MOST_ASPECT = 40


class Analysis(NamedTuple):
    """Holds all that was found in a frame. `words` gives each keyword's vote, the highest first.

    `people` is 0 from the texture pipeline, which counts nobody.
    """

    layout: Layout
    people: float
    features: Floats
    words: dict[str, float]
    flags: tuple[str, ...]


class Describer(FrameProcessor):
    """Describes each of one source's frames alone."""

    def __init__(self, model: Model, *, texture: bool) -> None:
        super().__init__()
        self._model, self._texture = model, texture

    def measure(self, checked: CheckedFrame) -> Result[Frame]:
        found = analyse(self._model, checked, texture=self._texture)
        density_map = found.layout.density_map
        return Result(
            checked.frame,
            flags=found.flags,
            regions=_regions(found.layout, checked.frame.size),
            density_map=density_map,
            measurements={
                "density": CLASSES[found.layout.density],
                "crowd_share": round(float((density_map > 0).mean()), 4),
                "keywords": tuple(found.words),
            },
        )


def analyse(model: Model, checked: CheckedFrame, *, texture: bool = False) -> Analysis:
    """Returns what a picture shows.

    The density and the regions each come from the model's SVMs if it learnt them from a user's
    labels, or with `texture`. Otherwise they come from the heads that the network finds.
    """
    arrays, size, features = arrays_of(model), checked.frame.size, photo_features(checked.rgb)
    if checked.blank or min(size) < max(SMALLEST_SIDE_PX, max(size) / MOST_ASPECT):
        flags = flags_where({Flag.COVERED: checked.blank, Flag.POOR_VIEW: True})
        return Analysis(Layout(np.zeros((1, 1), int), (), 0), 0, features, {}, flags)
    by_svm = {"density", "regions"} if texture else {*model.card.get("learnt", ())}
    found = NOBODY
    if not by_svm >= {"density", "regions"}:
        found = detect_in(checked, heads.METHOD.detect_function(heads.METHOD.default_model()))
    density = photo_class(found.count)
    if "density" in by_svm:
        density = int(svm.classify(under("photo/", arrays), features[None])[0])
    if "regions" in by_svm:
        layout = texture_layout(arrays, Frame(checked.rgb, size), density, GaborBank())
    else:
        layout = around_heads(found, size, density)
    if "density" in by_svm and not texture:  # What was learnt stands, even with no region found.
        layout = layout._replace(density=density)
    votes = keyword_votes(under("words/", arrays), features, layout.density).tolist()
    pairs = sorted(zip(model.card["keywords"], votes, strict=True), key=lambda p: -round(p[1], 6))
    words = {word: vote for word, vote in pairs if vote >= LEAST_VOTE}
    is_poor = checked.exposure.dark or found.too_small
    flags = flags_where({Flag.POOR_VIEW: is_poor, Flag.UNFAMILIAR: found.unfamiliar})
    return Analysis(layout, found.people or 0, features, words, flags)


def _regions(layout: Layout, size: tuple[int, int]) -> tuple[Region, ...]:
    """Returns a layout's regions, the largest first, with boxes in a picture of this size."""
    cells, classes, _ = layout
    shares = np.bincount(cells.ravel())[1:] / cells.size
    scale, regions = np.tile(np.divide(size, cells.shape[::-1]), 2), []
    for (rows, columns), share, kind in zip(
        ndimage.find_objects(cells), shares, classes, strict=True
    ):
        box = [columns.start, rows.start, columns.stop - columns.start, rows.stop - rows.start]
        left, top, width, height = (scale * box).round(1).tolist()
        regions.append(Region((left, top, width, height), round(float(share), 5), CLASSES[kind]))
    return tuple(sorted(regions, key=lambda region: -region.share))
