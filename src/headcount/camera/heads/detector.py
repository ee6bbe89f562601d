"""This is the path from a picture to its count of people, by their heads and their bodies.

A coarse pass of the head network chooses the scale of a fine pass. `people` adds whole bodies. Each
peak is rescored from all three, and the peaks are blended with the density. A view that looks
distant is then passed to `distant`.
"""

from collections.abc import Iterable
from functools import reduce
from typing import NamedTuple

import cv2
import numpy as np

from headcount.camera.detector import DetectFunction, PhotoDetector
from headcount.camera.frame import at_most, roughly_at_most
from headcount.camera.heads import views
from headcount.camera.heads.bodies import (
    Bodies,
    best_bodies,
    body_features,
    sureness_of,
    with_bodies,
)
from headcount.camera.heads.changes import FixedCamera
from headcount.camera.heads.distant import DistantCounter
from headcount.camera.heads.doubt import Doubt
from headcount.camera.heads.evidence import Evidence, appearance_of, picture_quality
from headcount.camera.heads.maps import (
    CELL_PX,
    CONFIDENT_PROBABILITY,
    SMALLEST_HEAD_PX,
    Blend,
    HeadMaps,
    NetworkRunner,
)
from headcount.camera.heads.rescoring import Rescorer, are_parts, peak_features, with_large_heads
from headcount.camera.heads.rivals import rival_features
from headcount.camera.heads.scaling import FINE_PIXELS, Scaling, fine_scale
from headcount.camera.health import SMALLEST_SIDE_PX
from headcount.camera.people.detector import PeopleNetwork
from headcount.core.arrays import Booleans, Bytes, Floats, Integers
from headcount.core.boxes import from_centres
from headcount.core.results import NOBODY, Detections

# `people` looks twice, at these multiples of its working scale. In tiles and sectors, where people
# are small, its second look is closer.
BODY_ZOOMS = (0.75, 1.35)
CLOSE_BODY_ZOOMS = (0.75, 2.2)

# Density counts from not at all to in full, as the rescorer leaves the peaks within about this many
# cells between these shares of their probability.
BELIEF_CELLS = 8.0
BELIEVED_SHARES = (0.35, 0.8)

# The higher this is, the fainter a peak that still resolves the density beside it. Powers from 4 to
# 6 tell hard crowds from easy ones equally well on sources that are left out.
BLUR_POWER = 5

# A small copy may hide people if it shows no head, or the typical one is under this many cells.
HIDDEN_HEAD_CELLS = 1.25

# No labelled set has tiles or sectors to measure on. So their range reaches from the first share
# of the count to the second, at least.
UNMEASURED_RANGE = (0.6, 2.5)


class Look(NamedTuple):
    """Holds what both networks saw in one picture, before anything that was fitted after them.

    `maps` has a peak for each candidate. `rows` are their features, and `owners` their bodies.
    """

    maps: HeadMaps
    rows: Floats
    owners: Integers
    bodies: Bodies
    summary: Floats
    quality: tuple[float, float]

    def believed(
        self, rescorer: Rescorer, doubt: Doubt | None, blend: Blend
    ) -> tuple[HeadMaps, Evidence]:
        """Returns the rescored maps, with the density that suits the scene, and their evidence."""
        maps = self.rescored(rescorer)
        if doubt and (trust := doubt.trust_in_density(appearance_of(self.summary, *self.quality))):
            vouched = trust * (self.maps.density - maps.density)
            maps = maps._replace(density=maps.density + vouched, vouched=vouched)
        evidence = self.evidence(maps, blend)
        if doubt and doubt.may_be_a_pattern(evidence):
            evidence = self.evidence(maps := maps.without_density(), blend)
        return maps, evidence

    def rescored(self, rescorer: Rescorer) -> HeadMaps:
        """Returns the maps with each peak's probability of being a person, and density to match.

        Foliage has density as a crowd has, but the rescorer believes none of its peaks.
        """
        maps, probability = self.maps, self.maps.probability.copy()
        rescored = rescorer.probabilities(self.rows)
        probability[maps.peaks] = rescored * ~are_parts(maps.centre_boxes[maps.peaks], rescored)
        after, before = (
            cv2.GaussianBlur(each * maps.peaks, (0, 0), BELIEF_CELLS)
            for each in (probability, maps.probability)
        )
        belief = np.interp(after / (before + 1e-9), BELIEVED_SHARES, (0, 1)).astype(np.float32)
        return maps._replace(probability=probability, density=belief * maps.density, rescored=True)

    def evidence(self, maps: HeadMaps, blend: Blend) -> Evidence:
        """Returns the evidence of the `rescored` maps, or of a part of them."""
        crowding, probability = maps.crowding(blend), maps.probability[maps.peaks]
        sparse = 1 - crowding[maps.peaks]
        in_crowds = maps.in_crowds(blend, crowding)
        unrescored = self.maps.density * (maps.probability > 0)
        clear_heads = self.maps.probability[maps.peaks] > CONFIDENT_PROBABILITY
        return Evidence(
            maps.people(blend),
            float((sparse * probability * (1 - probability)).sum()),
            float((sparse * probability * (probability < blend.threshold)).sum()),
            float((crowding * (unrescored - maps.density)).sum()),
            in_crowds,
            in_crowds + float((sparse * clear_heads).sum()),
            self._confident_bodies(maps.peaks),
            float(unrescored.sum()),
            (maps.head_px() or 0) / maps.cell_px[0],
            *self.quality,
            self.summary,
            float((crowding * maps.vouched).sum()),
            float((crowding * maps.density * self._blur()).sum()),
        )

    def _blur(self) -> Floats:
        """Returns a map that is 1 where no head stands out, and near 0 beside a clear one."""
        nearby = cv2.dilate(self.maps.probability, np.ones((3, 3), np.uint8))
        return np.asarray(1 - nearby, np.float32) ** BLUR_POWER

    def _confident_bodies(self, peaks: Booleans) -> int:
        """Returns how many of these peaks have a body that would be counted by itself."""
        owners = self.owners[peaks[self.maps.peaks]]
        return int(((owners >= 0) & (owners < self.bodies.confident)).sum())


class Looker:
    """Runs both networks on a picture."""

    def __init__(self, runner: NetworkRunner, people: PeopleNetwork, scaling: Scaling) -> None:
        self.runner, self._people, self._scaling = runner, people, scaling

    def __call__(
        self,
        rgb: Bytes,
        body_zooms: tuple[float, float] = BODY_ZOOMS,
        camera: FixedCamera | None = None,
    ) -> Look:
        coarse, summary = self.runner.coarse_pass(rgb)
        head_px, zoom = self._scaling.head_px(coarse), self._scaling.zoom(coarse)
        if camera:
            fine = camera.fine_pass(rgb, head_px, zoom)
        else:
            fine = self.runner.pass_at(rgb, fine_scale(rgb.shape[1], len(rgb), head_px, zoom))
        bodies = best_bodies(*self._people.in_two_looks(rgb, *body_zooms))
        maps, owners = with_bodies(with_large_heads(fine, coarse), bodies)
        features = (
            peak_features(maps, fine, coarse),
            body_features(maps, bodies, owners),
            rival_features(maps.centre_boxes[maps.peaks], sureness_of(maps, bodies, owners)),
        )
        return Look(maps, np.hstack(features), owners, bodies, summary, picture_quality(rgb))


class _Tally(NamedTuple):
    """Holds the candidates of a picture or of its views, as centres and sizes, and their ranks.

    `may_hide` says that the copy that was counted may be too small to show the people.
    """

    centre_boxes: Floats
    ranks: Floats
    evidence: Evidence
    has_views: bool = False
    may_hide: bool = False

    def plus(self, other: "_Tally") -> "_Tally":
        centre_boxes, ranks = (np.concatenate([self[i], other[i]]) for i in (0, 1))
        return _Tally(centre_boxes, ranks, self.evidence.plus(other.evidence), has_views=True)


class HeadDetector(PhotoDetector):
    """Counts the people in one picture at a time. Without `doubt`, it gives no range of its own.

    People show more faintly to a poor camera, and in tiles and sectors, where they are tiny or seen
    from above. Those are counted by `poor_blend`. With `distant`, it also counts distant views.
    """

    def __init__(
        self,
        look: Looker,
        rescorer: Rescorer,
        doubt: Doubt | None,
        blend: Blend,
        poor_blend: Blend,
        distant: DistantCounter | None = None,
    ) -> None:
        self._look, self._rescorer, self._doubt = look, rescorer, doubt
        self._blend, self._poor_blend, self._distant = blend, poor_blend, distant

    def __call__(self, rgb: Bytes) -> Detections:
        """Returns the heads in an RGB picture, the most probable first, in its pixels."""
        return self._detections(self._whole(rgb, at_most(rgb, FINE_PIXELS)), rgb)

    def evidence(self, rgb: Bytes) -> Evidence:
        """Returns what the networks for heads and bodies make of a picture."""
        return self._whole(rgb, at_most(rgb, FINE_PIXELS)).evidence

    def for_one_camera(self) -> DetectFunction:
        camera, found, shape = FixedCamera(self._look.runner.maps), NOBODY, (0,)

        def detect(rgb: Bytes) -> Detections:
            nonlocal camera, found, shape
            if rgb.shape != shape:
                camera, shape = FixedCamera(self._look.runner.maps), rgb.shape
            # Video is too soft to need a photo's averaging.
            if not camera.repeats(small := roughly_at_most(rgb, FINE_PIXELS)):
                found = self._detections(self._whole(rgb, small, camera), rgb, camera)
            return found

        return detect

    def in_photo(self, rgb: Bytes) -> Detections:
        """Also looks at full resolution, if a small copy may hide the people."""
        tally = self._whole(rgb, at_most(rgb, FINE_PIXELS))
        if tally.may_hide and views.has_hidden_detail(rgb):
            tally = self._fuller(tally, views.tiles(rgb))
        return self._detections(tally, rgb)

    def _whole(self, rgb: Bytes, small: Bytes, camera: FixedCamera | None = None) -> _Tally:
        """Counts in `small`, a copy with no more pixels than any pass needs."""
        look, blend = self._look(small, camera=camera), self._blend
        maps, evidence = look.believed(self._rescorer, self._doubt, blend)
        if self._doubt and self._doubt.looks_poor(evidence):
            blend, evidence = self._poor_blend, look.evidence(maps, self._poor_blend)
        centre_boxes, ranks = maps.ranked(blend)
        to_given = np.tile(np.divide(rgb.shape[1::-1], small.shape[1::-1]), 2)
        tally = _Tally(centre_boxes * to_given, ranks, evidence)
        if circle := views.lens_circle(rgb):
            return self._fuller(tally, views.sectors(rgb, circle))._replace(has_views=True)
        # Zooming in on the copy gives it no more detail.
        head_cells = evidence.head_cells * min(maps.cell_px[0] / CELL_PX, 1)
        return tally._replace(may_hide=head_cells < HIDDEN_HEAD_CELLS)

    def _fuller(self, whole: _Tally, parts: Iterable[views.View]) -> _Tally:
        """Returns the sum of the views, if they show more people than the whole picture did."""
        summed = reduce(_Tally.plus, map(self._in_view, parts))
        if round(summed.evidence.people) <= round(whole.evidence.people):
            return whole
        return summed._replace(evidence=whole.evidence._replace(**summed.evidence.sums))

    def _in_view(self, view: views.View) -> _Tally:
        look = self._look(view.rgb, CLOSE_BODY_ZOOMS)
        maps, _ = look.believed(self._rescorer, self._doubt, self._blend)
        owned = view.owns(view.placed(maps.centre_boxes)[..., :2])
        maps = maps._replace(
            peaks=maps.peaks & owned,
            density=maps.density * owned,
            probability=maps.probability * owned,
        )
        centre_boxes, ranks = maps.ranked(self._poor_blend)
        return _Tally(view.placed(centre_boxes), ranks, look.evidence(maps, self._poor_blend))

    def _detections(
        self, tally: _Tally, rgb: Bytes, camera: FixedCamera | None = None
    ) -> Detections:
        order, evidence = np.argsort(-tally.ranks, kind="stable"), tally.evidence
        counted_px = tally.centre_boxes[order[: round(evidence.people)], 2]
        are_small = bool(len(counted_px) and np.median(counted_px) < SMALLEST_HEAD_PX)
        bounds, is_unfamiliar = None, tally.has_views
        if self._doubt:
            is_unfamiliar |= self._doubt.is_unfamiliar(evidence)
            bounds = self._doubt.bounds(evidence, is_unfamiliar=is_unfamiliar)
        if tally.has_views:
            least, most = (share * evidence.people for share in UNMEASURED_RANGE)
            bounds = (min(bounds[0], least), max(bounds[1], most)) if bounds else (least, most)
        found = Detections(
            from_centres(tally.centre_boxes[order]),
            tally.ranks[order],
            people=evidence.people,
            too_small=are_small or min(rgb.shape[:2]) < SMALLEST_SIDE_PX,
            bounds=bounds,
            unfamiliar=is_unfamiliar,
        )
        # Tiles and sectors have already looked closer than the network for distant views can.
        if tally.has_views or not self._distant:
            return found
        return self._distant(rgb, evidence, found, camera)
