"""The SVMs of `faces` are trained on faces, random patches and rounds of hard negatives."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from headcount.camera.faces import verifier
from headcount.camera.faces.detector import (
    LEAST_SCORE,
    SMALLEST_FACE_PX,
    Candidates,
    FaceDetector,
    Templates,
    scan,
)
from headcount.camera.faces.hog import Window, face_heights
from headcount.camera.frame import ENOUGH_PIXELS, at_most, grey_of
from headcount.camera.marked import MarkedPhoto
from headcount.core.arrays import Booleans, Bytes, Floats, Integers
from headcount.core.boxes import from_centres, matches, overlaps
from headcount.core.errors import HeadcountError
from headcount.core.files import replacing
from headcount.core.progress import progress
from headcount.core.scores import BOX_OVERLAP

# The number of rounds of hard negative mining.
ROUNDS = 4

# There is one linear SVM for each pose: up to this many, with this many examples for each.
MOST_POSES = 8
FACES_PER_POSE = 500

# The first poses are k-means clusters of this many principal components.
POSE_COMPONENTS = 16

# Training is refused with fewer faces than this.
FEWEST_FACES = 5

# At least this share of the faces, those that score best, take part in the next round.
KEPT_SHARE = 0.7

# The linear SVMs' C, and the tolerance at which their solver stops.
COST = 0.02
TOLERANCE = 0.05

# The first round has about this many random patches, from at most this many photos.
RANDOM_NEGATIVES = 8000
RANDOM_PHOTOS = 400

# A random patch is up to the photo's shorter side over this, times the smallest face.
LARGEST_PATCH_DIVISOR = 60

# Each round mines this many photos, for at most this many false positives each.
MINED_PHOTOS = 200
HARD_PER_PHOTO = 60

# The verifier's negatives are mined from this many photos.
VERIFIER_PHOTOS = 1000

# A patch is background if its IoU with every labelled face is below this.
MOST_OVERLAP = 0.15

# The verifier's faces are moved in x, y and size, as shares of a face, and turned in degrees, by
# these standard deviations: about as far off as a scan's candidates are.
JITTER = np.array([0.03, 0.03, 0.06, 5.0])

# An SVM is fitted this many times: first on a sample of this many negatives, and then on those that
# score above this, which is just outside the margin.
FIRST_WORKING_SET = 3000
WORKING_SETS = 2
LEAST_WORKING_SCORE = -1.1

# The detection thresholds that are tried on held-out photos.
THRESHOLDS = np.arange(-0.5, 1, 0.05)


def train_templates(
    photos: Sequence[MarkedPhoto],
    window: Window,
    *,
    most_poses: int = MOST_POSES,
    checkpoint: Path | None = None,
) -> Templates:
    """Returns a linear SVM for each pose. With a `checkpoint`, it resumes from its last round."""
    faces = faces_in(photos, window)
    negatives = random_patches(_fully_labelled(photos), window, RANDOM_NEGATIVES)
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
        mined = false_positives(
            _some(photos, MINED_PHOTOS, number), window, find, per_photo=HARD_PER_PHOTO
        )
        negatives = np.vstack([negatives, mined])
        if checkpoint:
            with replacing(checkpoint) as file:
                np.savez(file, round=number + 1, poses=poses, negatives=negatives)
    return _fit_poses(window, faces, poses, negatives)


def train_verifier(photos: Sequence[MarkedPhoto], templates: Templates) -> verifier.Verifier:
    """Returns a verifier, trained on jittered faces and on the false positives of `templates`."""
    find = partial(scan, templates=templates, least_score=2 * LEAST_SCORE)
    chosen = _some(photos, VERIFIER_PHOTOS, ROUNDS)
    negatives = [
        false_positives(chosen, verifier.WINDOW, find, per_photo=HARD_PER_PHOTO),
        random_patches(chosen, verifier.WINDOW, RANDOM_NEGATIVES // 4),
    ]
    faces = faces_in(photos, verifier.WINDOW, jitter=True)
    return verifier.fit_verifier(faces, np.vstack(negatives))


def with_best_threshold(detector: FaceDetector, photos: Sequence[MarkedPhoto]) -> FaceDetector:
    """Returns the detector with the threshold of best F1 on `photos`, or the median of a tie."""
    matched, boxes = np.zeros((2, len(THRESHOLDS)))
    for photo in progress(photos, "Setting the threshold"):
        grey, centre_boxes = grey_and_boxes(photo)
        candidates = detector.candidates(grey)
        for index, threshold in enumerate(THRESHOLDS):
            found = from_centres(candidates.centre_boxes[candidates.scores > threshold])
            matched[index] += len(
                matches(found, from_centres(centre_boxes), least_overlap=BOX_OVERLAP)[0]
            )
            boxes[index] += len(found) + len(centre_boxes)
    f1 = matched / np.maximum(boxes, 1)
    return detector._replace(threshold=float(np.median(THRESHOLDS[f1 == f1.max()])))


def _fully_labelled(photos: Sequence[MarkedPhoto]) -> list[MarkedPhoto]:
    """Returns the photos in which whatever has no box can be taken as background."""
    # A portrait is mostly face, and may hold other faces that nobody labelled.
    return [photo for photo in photos if photo.scene != "portraits"]


def _some(photos: Sequence[MarkedPhoto], number: int, seed: int) -> list[MarkedPhoto]:
    """Returns a random sample of at most `number` fully labelled photos."""
    usable = _fully_labelled(photos)
    return [
        usable[index] for index in np.random.default_rng(seed).permutation(len(usable))[:number]
    ]


def _first_poses(faces: Floats, poses: int) -> Integers:
    """Returns the number of each face's pose, by clustering their descriptors."""
    from sklearn.cluster import KMeans
    from sklearn.decomposition import PCA

    components = PCA(min(POSE_COMPONENTS, len(faces)), random_state=0).fit_transform(faces)
    return KMeans(poses, n_init=3, random_state=0).fit_predict(components)


def _fit_poses(window: Window, faces: Floats, poses: Integers, negatives: Floats) -> Templates:
    """Returns one SVM for each pose. A face whose pose is −1 is left out."""
    weights, biases = zip(
        *(_fit_svm(faces[poses == pose], negatives) for pose in np.unique(poses[poses >= 0])),
        strict=True,
    )
    return Templates(window, np.array(weights, np.float32), np.array(biases, np.float32))


def _fit_svm(faces: Floats, negatives: Floats) -> tuple[Floats, float]:
    """Returns the weights and the bias of a linear SVM.

    Only negatives inside the margin matter, so a small working set finds the same plane.
    """
    from sklearn.svm import LinearSVC

    centre = negatives.mean(axis=0)
    working = np.arange(0, len(negatives), -(-len(negatives) // FIRST_WORKING_SET))
    for _ in range(WORKING_SETS):
        examples = np.vstack([faces, negatives[working]]) - centre
        svm = LinearSVC(C=COST, dual=True, tol=TOLERANCE, random_state=0)
        svm.fit(examples, np.arange(len(examples)) < len(faces))
        weights = svm.coef_[0].astype(np.float32)
        bias = float(svm.intercept_[0] - weights @ centre)
        scores = negatives @ weights + bias
        working = np.argsort(-scores)[: max((scores > LEAST_WORKING_SCORE).sum(), 1)]
    return weights, bias


def grey_and_boxes(photo: MarkedPhoto) -> tuple[Bytes, Floats]:
    """Returns the grey photo at the size at which counting sees it, and its faces at that size."""
    frame = photo.read(ENOUGH_PIXELS)
    grey = at_most(grey_of(frame.rgb), ENOUGH_PIXELS)
    return grey, photo.marks * grey.shape[1] / frame.size[0]


def faces_in(photos: Sequence[MarkedPhoto], window: Window, *, jitter: bool = False) -> Floats:
    """Returns (n, window.values): descriptors of each large enough face and its mirror image."""
    rng, faces = np.random.default_rng(0), []
    for photo in progress([photo for photo in photos if len(photo.marks)], "Describing faces"):
        grey, centre_boxes = grey_and_boxes(photo)
        mirrored = np.ascontiguousarray(grey[:, ::-1])
        large = np.column_stack([centre_boxes[:, :2], face_heights(centre_boxes)])
        for x, y, px in large[large[:, 2] >= SMALLEST_FACE_PX]:
            for picture, across in ((grey, x), (mirrored, grey.shape[1] - x)):
                right, down, grown, turn = rng.normal(0, JITTER * jitter)
                place = across + right * px, y + down * px, px * (1 + grown)
                faces.append(window.describe(picture, *place, turn))
    return np.array(faces)


def random_patches(photos: Sequence[MarkedPhoto], window: Window, number: int) -> Floats:
    """Returns descriptors of about `number` patches of background, of random places and sizes."""
    rng = np.random.default_rng(0)
    tries = -(-number // min(len(photos), RANDOM_PHOTOS))

    def anywhere(grey: Bytes) -> Candidates:
        widest_ratio = max(min(grey.shape) / LARGEST_PATCH_DIVISOR, 1)
        sizes = SMALLEST_FACE_PX * widest_ratio ** rng.random((tries, 1))
        centres = rng.uniform(0, grey.shape[::-1], (tries, 2))
        return Candidates(np.hstack([centres, sizes, sizes]), np.zeros(tries))

    chosen = [photos[index] for index in rng.permutation(len(photos))[:RANDOM_PHOTOS]]
    return false_positives(chosen, window, anywhere, per_photo=tries)


def false_positives(
    photos: Sequence[MarkedPhoto],
    window: Window,
    find: Callable[[Bytes], Candidates],
    *,
    per_photo: int,
) -> Floats:
    """Returns descriptors of the first candidates of `find` in each photo that are on no face."""
    described = []
    for photo in progress(photos, "Mining negatives"):
        grey, centre_boxes = grey_and_boxes(photo)
        candidates = find(grey)
        for x, y, _, face_px in candidates.centre_boxes[
            _is_background(candidates.centre_boxes, centre_boxes)
        ][:per_photo]:
            described.append(window.describe(grey, x, y, face_px))
    return np.array(described, np.float32).reshape(-1, window.values)


def _is_background(centre_boxes: Floats, faces: Floats) -> Booleans:
    """Tells which boxes hardly overlap any face. Both are rows of centre x and y, and size."""
    return (
        overlaps(from_centres(centre_boxes), from_centres(faces)).max(axis=1, initial=0)
        < MOST_OVERLAP
    )
