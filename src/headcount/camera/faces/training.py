"""Linear SVMs for several poses, trained with rounds of hard negatives."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from headcount.camera.faces import verifier
from headcount.camera.faces.examples import faces_in, grey_and_marks, mistakes, random_patches
from headcount.camera.faces.finder import LEAST_SCORE, FaceFinder
from headcount.camera.faces.scanning import SMALLEST_FACE_PX, Templates, scan
from headcount.camera.faces.window import Window
from headcount.camera.marked import MarkedPhoto
from headcount.core.arrays import Floats, Integers
from headcount.core.boxes import from_centres, matches
from headcount.core.errors import HeadcountError
from headcount.core.files import replacing
from headcount.core.progress import progress
from headcount.core.scores import BOX_OVERLAP

ROUNDS = 4
MOST_POSES, FACES_PER_POSE, FEWEST_FACES = 8, 500, 5
KEPT_SHARE = 0.7
COST = 0.02
RANDOM_NEGATIVES, HARD_PER_PHOTO = 8000, 60
MINED_PHOTOS, VERIFIER_PHOTOS = 200, 1000
FIRST_WORKING_SET, WORKING_SETS = 3000, 2
THRESHOLDS = np.arange(-0.5, 1, 0.05)


def train_templates(
    photos: Sequence[MarkedPhoto],
    window: Window,
    *,
    most_poses: int = MOST_POSES,
    checkpoint: Path | None = None,
) -> Templates:
    """With a `checkpoint`, a broken run carries on from its last round."""
    faces = faces_in(photos, window)
    negatives = random_patches(_fully_marked(photos), window, RANDOM_NEGATIVES)
    if len(faces) < 2 * FEWEST_FACES or len(negatives) == 0:
        raise HeadcountError(
            f"Training needs {FEWEST_FACES} faces of {SMALLEST_FACE_PX} pixels or more, and some "
            "background, besides the photos that are held out. Mark more photos."
        )
    poses = _first_poses(faces, min(max(len(faces) // FACES_PER_POSE, 1), most_poses))
    first = 0
    if checkpoint and checkpoint.exists():
        with np.load(checkpoint) as saved:
            first, poses, negatives = int(saved["round"]), saved["poses"], saved["negatives"]
    for number in progress(range(first, ROUNDS), "Training"):
        templates = _fit_poses(window, faces, poses, negatives)
        # A face moves to the pose that scores it best. Those that none can see sit out the round.
        scores = faces @ templates.weights.T + templates.biases
        clear = scores.max(axis=1) >= min(np.quantile(scores.max(axis=1), 1 - KEPT_SHARE), 1)
        poses = np.where(clear, scores.argmax(axis=1), -1)
        find = partial(scan, templates=templates, least_score=-1)
        mined = mistakes(
            _some(photos, MINED_PHOTOS, number), window, find, per_photo=HARD_PER_PHOTO
        )
        negatives = np.vstack([negatives, mined])
        if checkpoint:
            with replacing(checkpoint) as file:
                np.savez(file, round=number + 1, poses=poses, negatives=negatives)
    return _fit_poses(window, faces, poses, negatives)


def train_verifier(photos: Sequence[MarkedPhoto], templates: Templates) -> verifier.Verifier:
    find = partial(scan, templates=templates, least_score=2 * LEAST_SCORE)
    chosen = _some(photos, VERIFIER_PHOTOS, ROUNDS)
    negatives = [
        mistakes(chosen, verifier.WINDOW, find, per_photo=HARD_PER_PHOTO),
        random_patches(chosen, verifier.WINDOW, RANDOM_NEGATIVES // 4),
    ]
    faces = faces_in(photos, verifier.WINDOW, jitter=True)
    return verifier.fit_verifier(faces, np.vstack(negatives))


def with_best_threshold(finder: FaceFinder, photos: Sequence[MarkedPhoto]) -> FaceFinder:
    """The best F1 on `photos`; the middle one, if several tie."""
    matched, boxes = np.zeros((2, len(THRESHOLDS)))
    for photo in progress(photos, "Setting the threshold"):
        grey, marks = grey_and_marks(photo)
        hits = finder.hits(grey)
        for index, threshold in enumerate(THRESHOLDS):
            found = from_centres(hits.marks[hits.scores > threshold])
            matched[index] += len(matches(found, from_centres(marks), least_overlap=BOX_OVERLAP)[0])
            boxes[index] += len(found) + len(marks)
    f1 = matched / np.maximum(boxes, 1)
    return finder._replace(threshold=float(np.median(THRESHOLDS[f1 == f1.max()])))


def _fully_marked(photos: Sequence[MarkedPhoto]) -> list[MarkedPhoto]:
    # A portrait is mostly face, and may hold other faces that nobody marked.
    return [photo for photo in photos if photo.scene != "portraits"]


def _some(photos: Sequence[MarkedPhoto], number: int, seed: int) -> list[MarkedPhoto]:
    usable = _fully_marked(photos)
    return [
        usable[index] for index in np.random.default_rng(seed).permutation(len(usable))[:number]
    ]


def _first_poses(faces: Floats, poses: int) -> Integers:
    from sklearn.cluster import KMeans
    from sklearn.decomposition import PCA

    main_ways = PCA(min(16, len(faces)), random_state=0).fit_transform(faces)
    return KMeans(poses, n_init=3, random_state=0).fit_predict(main_ways)


def _fit_poses(window: Window, faces: Floats, poses: Integers, negatives: Floats) -> Templates:
    weights, biases = zip(
        *(_fit_svm(faces[poses == pose], negatives) for pose in np.unique(poses[poses >= 0])),
        strict=True,
    )
    return Templates(window, np.array(weights, np.float32), np.array(biases, np.float32))


def _fit_svm(faces: Floats, negatives: Floats) -> tuple[Floats, float]:
    """Only negatives inside the margin matter, so a small working set finds the same plane."""
    from sklearn.svm import LinearSVC

    centre = negatives.mean(axis=0)
    working = np.arange(0, len(negatives), -(-len(negatives) // FIRST_WORKING_SET))
    for _ in range(WORKING_SETS):
        examples = np.vstack([faces, negatives[working]]) - centre
        svm = LinearSVC(C=COST, dual=True, tol=0.05, random_state=0)
        svm.fit(examples, np.arange(len(examples)) < len(faces))
        weights = svm.coef_[0].astype(np.float32)
        bias = float(svm.intercept_[0] - weights @ centre)
        scores = negatives @ weights + bias
        working = np.argsort(-scores)[: max((scores > -1.1).sum(), 1)]
    return weights, bias
