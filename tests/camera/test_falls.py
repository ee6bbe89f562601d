"""These test the rules of a fall on boxes alone. `test_events` has real footage."""

import numpy as np
import pytest

from headcount.camera.events.falls import STEP_REMEMBERED_S, FallWatch
from headcount.camera.flow import Flow

GREY = np.full((288, 384), 100, np.uint8)


def fallen_s(watch, start_s=0, *, stirs_s=(0, 0), passing_from_s=np.inf, fall=True):
    """Returns when a fall shows in 20 s. Its track breaks at the floor, and wide boxes may pass."""
    found = []
    for time_s in np.arange(200) / 10:
        drop_px = 120 * max(time_s - 2, 0)
        boxes = {1: [150, 60 + drop_px, 40, 120 - drop_px]}
        boxes = (boxes if time_s < 2.6 else {2: [130, 145, 110, 40]}) if fall else {}
        for track, since_s in enumerate(time_s - np.atleast_1d(passing_from_s), 10):
            if 0 <= since_s < 4.5:
                boxes[track] = [5 + 50 * since_s, 5, 70, 72]
        speed = 24 * (stirs_s[0] <= time_s < stirs_s[1])
        flow = Flow(np.broadcast_to([speed, 0.0], (*GREY.shape, 2)), 0.1, GREY)
        boxes = {track: np.array(box, float) for track, box in boxes.items()}
        watch.update(boxes, flow, GREY, start_s + time_s)
        found += [time_s] * len(watch.fallen())
    return found


@pytest.mark.parametrize("stirs_s", [(0, 0), (3, 4.3), (8, 9.3)])
def test_someone_who_struggles_on_the_floor_is_still_down(stirs_s):
    assert fallen_s(FallWatch(), stirs_s=stirs_s) == pytest.approx(np.arange(47, 200) / 10)


def falls_among(others, body, left_behind=None):
    """Tells whether a fall shows, once `body` lies where someone dropped."""
    watch, flow = FallWatch(), Flow(np.zeros((*GREY.shape, 2)), 0.1, GREY)
    for time_s in np.arange(60) / 10:
        drop_px = 120 * max(time_s - 2, 0)
        boxes = {1: [150, 150 + drop_px, 40, 120 - drop_px]}
        if time_s >= 2.6:
            boxes = {2: body} | ({1: left_behind} if left_behind else {})
        boxes |= {10 + other: [40 * other, 5, 30, 70] for other in range(others)}
        watch.update({n: np.array(box, float) for n, box in boxes.items()}, flow, GREY, time_s)
    return bool(watch.fallen())


@pytest.mark.parametrize(
    ("others", "width_px", "is_found"), [(0, 110, True), (0, 60, False), (1, 110, False)]
)
def test_someone_alone_may_leave_their_track_on_a_chair(others, width_px, is_found):
    body = [40, 235, width_px, 40]
    assert falls_among(others, body, left_behind=[150, 205, 40, 65]) == is_found


def test_in_a_crowd_their_own_track_shows_a_fall_at_the_lower_edge():
    assert falls_among(5, [300, 5, 30, 70], left_behind=[130, 248, 110, 40])


@pytest.mark.parametrize(
    ("others", "top_px", "is_found"), [(5, 235, True), (5, 248, False), (0, 248, True)]
)
def test_in_a_crowd_a_new_box_that_the_lower_edge_cuts_is_no_body(others, top_px, is_found):
    assert falls_among(others, [130, top_px, 110, 40]) == is_found


def test_wide_walkers_end_no_fall():
    assert fallen_s(FallWatch(), passing_from_s=[6, 9, 12])[-1] == 19.9


@pytest.mark.parametrize(
    ("passing_from_s", "later_s", "is_found"),
    [([0], 30, True), ([0, 5, 10], 30, False), ([0, 5, 10], STEP_REMEMBERED_S + 30, True)],
)
def test_only_several_recent_wide_walkers_show_a_view_from_above(
    caplog, passing_from_s, later_s, is_found
):
    fallen_s(watch := FallWatch(), passing_from_s=passing_from_s, fall=False)
    assert bool(fallen_s(watch, later_s)) == is_found
    assert caplog.text.count("straight down") == (len(passing_from_s) > 1)
