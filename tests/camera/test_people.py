"""The shipped `people` model, and teaching it."""

from itertools import cycle

import numpy as np
import pytest
from PIL import Image

import headcount
from benchmarks import tracking
from headcount import Detections, HeadcountError
from headcount.camera.detector import PictureDetector
from headcount.camera.frame import Frame
from headcount.camera.people import METHOD
from headcount.camera.people.fixed_camera import FixedCameraDetector
from headcount.camera.tracking.pipeline import TrackingPipeline
from headcount.camera.videos import read_video
from headcount.camera.zones import Zone
from headcount.core.boxes import overlaps
from headcount.core.labels import Label, read_labels
from headcount.core.model import arrays_of
from tests.camera.scenes import GROUND, pictures
from tests.videos import write_video


@pytest.fixture
def trainable(missing):
    try:
        import torch  # noqa: F401
    except ImportError:
        missing("needs the train extra")


def noisy(rgb, frames):
    rng = np.random.default_rng(0)
    return ((rgb * 0.98 + rng.uniform(0, 4, rgb.shape)).astype(np.uint8) for _ in range(frames))


def test_it_boxes_a_person_and_says_how_sure_it_is(portrait):
    [reading] = headcount.count(portrait, method="people")
    assert (reading.count, len(reading.scores)) == (1, 1)
    assert overlaps(np.array(reading.boxes), np.array([[20.0, 15, 350, 497]])) > 0.5


@pytest.mark.xfail(
    strict=True, reason="The model takes this shape for a person, and is sure of it."
)
@pytest.mark.parametrize("method", ["people", "heads"])
def test_a_fractal_is_nobody(method):
    fractal = Image.effect_mandelbrot((320, 240), (-2, -1, 1, 1), 9)
    assert next(headcount.count(fractal, method=method)).count == 0


def test_its_card_names_no_restricted_set_and_says_which_terms_are_claimed():
    terms = [each["terms"] for each in headcount.load_model("people").card["data"]]
    assert not any(word in each for each in terms for word in ("non-commercial", "academic"))
    assert sum("claims" in each for each in terms) == 3


def test_people_who_never_move_are_counted(shared):
    still = next(read_video(shared / "data/video/tud/TUD-Stadtmitte/video.mp4")).rgb
    *_, last = headcount.watch(noisy(still, 60), rate_hz=5, alarms=False)
    assert (5 <= last.count <= 9, last.flags) == (True, ())  # Seven are labelled.


def test_a_network_rests_while_nothing_changes(trio):
    def runs(pictures):
        calls = []
        detector = PictureDetector(lambda rgb: calls.append(1) or Detections([], []))
        frames = (Frame(rgb, (900, 300), number / 25) for number, rgb in enumerate(pictures))
        assert len([*TrackingPipeline(detector).run(frames)]) == 75
        return len(calls)

    walking = [trio.copy() for _ in range(75)]
    for step, rgb in enumerate(walking):
        rgb[100:200, 5 * step : 5 * step + 40] = 0
    assert (runs(noisy(trio, 75)), runs(walking)) == (3, 25)


def test_a_network_rests_while_its_people_only_fidget(trio):
    def runs(left):
        calls, found = [], Detections([[100, 50, 100, 200]], [0.9], people=1)
        detector = PictureDetector(lambda rgb: calls.append(1) or found)
        pictures = [trio.copy() for _ in range(30)]
        for step, rgb in enumerate(pictures):
            rgb[100:120, left : left + 20] = 8 * step if step % 2 else 255 - 8 * (step % 4)
        frames = (Frame(rgb, (900, 300), step / 10) for step, rgb in enumerate(pictures))
        assert len([*TrackingPipeline(detector).run(frames)]) == 30
        return len(calls)

    assert runs(left=140) <= 4 < 25 <= runs(left=400)


@pytest.mark.parametrize(
    ("speed_px", "company", "is_halved"),
    [(8, None, True), (40, None, False), (8, "beside", False), (8, "undetected", False)],
)
def test_a_network_looks_half_as_often_at_a_slow_and_lone_walker(speed_px, company, is_halved):
    def frame(step):
        rgb = np.tile(GROUND, (1, 3, 1))
        rgb[20:180, speed_px * step : speed_px * step + 80] = 255 * (step % 2)
        if company == "undetected":
            rgb[100:, 800:] = 255 * (step % 2)
        steps.append(step)
        return Frame(rgb, rgb.shape[1::-1], step / 10)

    def detect(rgb):
        looks.append(left := speed_px * steps[-1])
        boxes = [[left, 20, 80, 160], [left + 30, 20, 80, 160]][: 1 + (company == "beside")]
        return Detections(boxes, [0.9] * len(boxes), people=len(boxes))

    steps, looks = [], []
    assert len([*TrackingPipeline(PictureDetector(detect)).run(map(frame, range(20)))]) == 20
    assert len(looks) == (11 if is_halved else 20)


def test_a_newcomer_who_is_often_missed_gets_every_look_until_they_are_tracked():
    def frame(step):
        rgb, lefts[0] = GROUND.copy(), 4 * step if step >= 5 else None
        if step >= 5:
            rgb[20:180, 4 * step : 4 * step + 80] = 255 * (step % 2)
        return Frame(rgb, rgb.shape[1::-1], step / 10)

    def detect(rgb):
        is_found = lefts[0] is not None and next(turns)
        return Detections([[lefts[0], 20, 80, 160]] * is_found, [0.9] * is_found, people=is_found)

    lefts, turns = [None], cycle((1, 1, 0))
    results = TrackingPipeline(PictureDetector(detect)).run(map(frame, range(25)))
    assert {result.count for result in [*results][10:]} == {1}


def test_a_camera_is_seen_mirrored_in_turn_and_its_boxes_keep_their_places(portrait):
    rgb = np.pad(portrait, ((0, 0), (0, 200), (0, 0)), constant_values=114)
    zoomed = METHOD.detect_function(METHOD.default_model()).for_one_camera()
    plain, mirrored, again = (zoomed(rgb, 1).boxes[:1] for _ in range(3))
    assert 0.7 < overlaps(plain, mirrored).item() < overlaps(plain, again).item()


@pytest.mark.parametrize("name", ["hall.mp4", "cars.mp4"])
def test_a_real_door_and_real_cars(shared, name):
    [row] = [r for r in read_labels(shared / "data/video/doors/labels.csv") if r.path.name == name]
    found = headcount.evaluate([{"file": row.path, **row.door._asdict()}])
    assert (found.wrong <= 0.15 * found.crossings, found.coverage) == (True, 1)


def test_the_graph_gives_what_the_network_does_and_back(trainable, portrait):
    import torch

    from headcount.camera.networks import open_session, padded_batch
    from headcount.camera.people.training.export import _Rows, from_onnx
    from headcount.camera.quantising import float_graph

    network = from_onnx(arrays_of(headcount.load_model("people"))["network"].tobytes())
    batch, graph = padded_batch(portrait[::4, ::5], 128, 160), float_graph(_Rows(network))
    [rows] = open_session(graph).run(None, {"rgb": batch})
    with torch.no_grad():
        expected = from_onnx(graph)(torch.from_numpy(batch))
    np.testing.assert_allclose(rows[:, :4], expected.corners[0], atol=0.05)
    np.testing.assert_allclose(rows[:, 4], expected.logits[0].sigmoid(), atol=1e-3)


def test_rounding_to_8_bits_keeps_the_scores_beside_a_huge_channel(trainable, portrait):
    import torch

    from headcount.camera.networks import open_session, padded_batch
    from headcount.camera.people.training.batches import Mix
    from headcount.camera.people.training.crops import BoxedPhoto
    from headcount.camera.people.training.export import from_onnx, to_onnx

    network = from_onnx(arrays_of(headcount.load_model("people"))["network"].tobytes())
    batch = padded_batch(portrait[::2, ::2], 256, 320)
    with torch.no_grad():
        # Training leaves such channels, which later layers hardly read.
        network.trunk.blocks[2][-1].pw_proj.conv.weight[0] *= 300
        network.trunk.blocks[3][0].dw_start.conv.weight[0] /= 300
        network.laterals[1].conv.weight[:, 0] /= 300
        expected = network(torch.from_numpy(batch)).logits[0].sigmoid().numpy()
    photo = BoxedPhoto(portrait.copy, np.empty((0, 4)), np.empty(0, bool), "photos", "portrait")
    graph = to_onnx(network, [photo], Mix(shares={"photos": 1}, crops_per_step=1))
    [rows] = open_session(graph).run(None, {"rgb": batch})
    assert expected.max() > 0.5
    assert np.abs(rows[:, 4] - expected)[expected > 0.1].mean() < 0.04


def test_a_crops_loss_is_set_by_its_own_boxes_alone(trainable):
    import torch

    from headcount.camera.people.training.losses import detection_loss
    from headcount.camera.people.training.network import Predictions

    # Of two crops with twelve cells each, only the second is sure of a box, in its first cell.
    centres = torch.stack([20.0 + 40 * torch.arange(12), torch.full((12,), 20)], dim=1)
    corners = torch.cat([centres - 15, centres + 15], dim=1).expand(2, 12, 4)
    logits = torch.full((2, 12), -20.0)
    logits[1, 0] = 20
    predictions = Predictions(logits, corners, centres, torch.full((12,), 8))
    in_first, in_second = torch.tensor([[[0.0, 5, 5, 35, 35]], [[1, 5, 5, 35, 35]]])
    nobody = torch.empty(0, 5)
    assert detection_loss(predictions, in_second, nobody) == pytest.approx(0, abs=1e-4)
    assert detection_loss(predictions, nobody, in_second) == pytest.approx(0, abs=1e-4)
    assert detection_loss(predictions, nobody, in_first) == pytest.approx(20 / 2)
    assert detection_loss(predictions, in_first, nobody) == pytest.approx(40 / 2)


def test_average_precision_on_a_case_worked_on_paper():
    from headcount.camera.people.training.crops import BoxedPhoto
    from headcount.camera.people.training.scores import ranking

    corners = np.array([[0, 0, 0.1, 1], [0.2, 0, 0.3, 1], [0.4, 0, 0.5, 1], [0.6, 0, 0.7, 1]])
    photo = BoxedPhoto(lambda: np.zeros((10, 100, 3)), corners, np.arange(4) == 3, "", "")
    # Right, on someone difficult, the first again, and right. The third person is missed.
    boxes = [[0, 0, 10, 10], [60, 0, 10, 10], [1, 0, 10, 10], [20, 0, 10, 10]]
    ranked = ranking(lambda rgb: Detections(boxes, [0.9, 0.8, 0.7, 0.6]), [photo])
    assert (ranked.average_precision(), ranked.f1(0.5)) == pytest.approx(((1 + 2 / 3) / 3, 2 / 3))


def test_boxes_teach_it_someone_whom_it_did_not_know(trainable, tmp_path):
    def row(x, y):
        rgb = GROUND.copy()
        rgb[y - 40 : y + 40, x - 40 : x + 40] = (250, 220, 0)
        return {"file": rgb, "x": x, "y": y, "w": 80, "h": 80}

    rows = [row(50 + 11 * step, 60 + 6 * step) for step in range(20)]
    headcount.train("people", rows).save(tmp_path / "m")
    held_out = headcount.load_model(tmp_path / "m").card["held_out"]
    assert (held_out["better"], held_out["f1"] > 0.8, held_out["samples"]) == (True, True, 5)
    assert next(headcount.count(row(250, 70)["file"], model=tmp_path / "m")).count == 1


def test_footage_is_labelled_along_those_who_walk(trainable, shared):
    from headcount.camera.people.training.footage import labelled_frames

    network = METHOD.detect_function(METHOD.default_model())
    photos, truth = labelled_frames(Label(path=tracking.VIDEO), network, 4), []
    for photo in photos:
        frame = round(7 * float(photo.group.split()[-1])) + 1
        true = (rows := tracking.truth_in(tracking.PETS))[rows[:, 0] == frame, 2:6]
        starts, ends = np.hsplit(photo.corners[~photo.difficult] * [768, 576, 768, 576], 2)
        truth.extend(overlaps(np.hstack([starts, ends - starts]), true).max(axis=1) > 0.4)
    assert (len(truth) > 20, np.mean(truth) > 0.8) == (True, True)
    assert any(photo.difficult.all() for photo in photos)  # The empty scene is among them.


def test_footage_of_nobody_is_refused(trainable, tmp_path):
    with pytest.raises(HeadcountError, match="too little to learn from"):
        headcount.train("people", write_video(tmp_path / "a.mp4", pictures(1)))


@pytest.mark.parametrize("scene", ["dense", "street"])
def test_a_crowd_that_it_cannot_count_is_flagged(shared, scene):
    photos = sorted((shared / "data/photos" / scene / "train").iterdir())[:10]
    flagged = ["poor_view" in each.flags for each in headcount.count(photos, method="people")]
    assert np.mean(flagged) >= 0.8


def test_a_tiny_box_is_a_person_only_where_something_moves():
    def counts(speed_px):
        def frame(step):
            rgb = GROUND.copy()
            rgb[100:120, 50 + speed_px * step : 60 + speed_px * step] = 255
            rgb[200:, 10 * step : 10 * step + 30] = 0  # Keeps the detector awake.
            return Frame(rgb, rgb.shape[1::-1], step / 10)

        def zoomed(rgb, zoom):
            left = (rgb[110] == 255).all(axis=1).argmax()
            return Detections([[left, 100, 10, 20]], [0.9], people=1)

        pipeline = TrackingPipeline(FixedCameraDetector(zoomed, 0.3))
        return {result.count for result in pipeline.run(map(frame, range(20)))}

    assert (counts(0), max(counts(3))) == ({0}, 1)


def test_a_faint_box_that_never_stirs_is_nobody_once_someone_has_moved():
    def frame(step):
        rgb = GROUND.copy()
        rgb[120:200, 2 * step : 2 * step + 30] = 255 * (step % 2)
        return Frame(rgb, rgb.shape[1::-1], step / 10)

    def last_count(still_score):
        steps = iter(range(60))

        def zoomed(rgb, zoom):
            boxes = [[2 * next(steps), 120, 30, 80], [250, 20, 30, 80]]
            return Detections(boxes, [0.9, still_score], people=2)

        *_, last = TrackingPipeline(FixedCameraDetector(zoomed, 0.3)).run(map(frame, range(60)))
        return last.count

    assert (last_count(0.42), last_count(0.6)) == (1, 2)


def test_a_faint_box_that_someone_only_walks_past_is_still_nobody():
    def last_count(leaves_a_change):
        def frame(step):
            rgb = GROUND.copy()
            rgb[20:100, 6 * step : 6 * step + 30] = 255 * (step % 2)
            rgb[40:70, 105:125] = 0 if leaves_a_change and step > 20 else rgb[40:70, 105:125]
            return Frame(rgb, rgb.shape[1::-1], step / 10)

        lefts = iter(range(0, 300, 6))

        def zoomed(rgb, zoom):
            boxes = [[next(lefts), 20, 30, 80], [100, 20, 30, 80]]
            return Detections(boxes, [0.9, 0.42], people=2)

        *_, last = TrackingPipeline(FixedCameraDetector(zoomed, 0.3)).run(map(frame, range(48)))
        return last.count

    assert (last_count(leaves_a_change=False), last_count(leaves_a_change=True)) == (1, 2)


@pytest.mark.parametrize(("score", "high"), [(0.25, 1), (0.32, 6)])
def test_the_range_has_room_for_still_people_who_are_too_faint_to_track(score, high):
    found = Detections([[left, 20, 30, 80] for left in (0, 100, 200)], [score] * 3)
    frames = (Frame(rgb, rgb.shape[1::-1], step) for step, rgb in enumerate(noisy(GROUND, 4)))
    *_, last = TrackingPipeline(FixedCameraDetector(lambda *_: found, 0.3)).run(frames)
    assert (last.count, last.high) == (0, high)


def watched_with_faint_boxes(number, *, stir, zones=(), clutter=()):
    """Someone walks along the bottom, and `number` faint boxes lie at the top left."""
    faint = [[4 * index, 10, 20, 50] for index in range(number)] + [*clutter]
    lefts = iter(range(0, 200, 2))

    def frame(step):
        rgb = GROUND.copy()
        rgb[140:220, 2 * step : 2 * step + 30] = 255 * (step % 2)
        rgb[10:60, :120] = 255 if stir and step else rgb[10:60, :120]
        return Frame(rgb, rgb.shape[1::-1], step / 10)

    def zoomed(rgb, zoom):
        return Detections(
            [[next(lefts), 140, 30, 80], *faint], [0.9] + [0.24] * len(faint), people=1
        )

    pipeline = TrackingPipeline(FixedCameraDetector(zoomed, 0.3), zones=zones)
    return [*pipeline.run(map(frame, range(50)))][-1]


@pytest.mark.parametrize(
    ("number", "stir", "high", "flags"),
    [(0, True, 2, ()), (7, True, 9, ()), (21, True, 45, ("poor_view",)), (21, False, 2, ())],
)
def test_faint_boxes_widen_the_range_unless_they_are_the_usual_scene(number, stir, high, flags):
    last = watched_with_faint_boxes(number, stir=stir)
    assert (last.count, last.high, last.flags) == (1, high, flags)


def test_only_the_zone_that_holds_the_faint_boxes_is_widened():
    halves = [Zone([(0, top), (300, top), (300, top + 110), (0, top + 110)]) for top in (0, 120)]
    last = watched_with_faint_boxes(7, stir=True, zones=halves, clutter=[[250, 150, 20, 50]] * 9)
    upper, lower = (zone.people for zone in last.zones)
    assert (upper.count, upper.high, lower.count, lower.high) == (0, 8, 1, 2)


def test_a_lobby_of_distant_and_half_hidden_people_is_within_the_range(shared):
    seen = headcount.watch(shared / "data/video/doors/reception.mp4", alarms=False)
    # About twelve people are in view, by a model-labelled count.
    assert np.mean([each.low <= 12 <= each.high for each in seen]) > 0.8
