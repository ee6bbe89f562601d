"""This compares the face paper's window with ours, each trained alike on a part of the photos."""

from collections.abc import Iterator

from benchmarks.common import print_table, sets_folder
from benchmarks.photo_accuracy import scores, theirs
from headcount.camera.faces import training
from headcount.camera.faces.detector import FaceDetector
from headcount.camera.faces.hog import PAPERS, SQUARE
from headcount.camera.marked import MarkedPhoto
from recipes.faces import face_photos


def rows(known: list[MarkedPhoto], held_out: list[MarkedPhoto]) -> Iterator[list[object]]:
    """Yields each design's F1 and MAE. Half of `held_out` sets its threshold, and half tests."""

    def row(name: str, detector: FaceDetector) -> list[object]:
        tuned = training.with_best_threshold(detector, held_out[::2])

        def boxes(rgb):
            seen = tuned.detect(rgb)
            return seen.boxes[: seen.count]

        found = scores(theirs(boxes, held_out[1::2]))
        return [name, found.f1, found.mae]

    for name, window in (("64 × 128, the paper's", PAPERS), ("56 × 56", SQUARE)):
        templates = training.train_templates(known, window, most_poses=1)
        yield row(name, FaceDetector(templates, None))
    templates = training.train_templates(known, SQUARE)
    yield row("56 × 56, several poses", FaceDetector(templates, None))
    verifier = training.train_verifier(known, templates)
    yield row("the same with the second SVM", FaceDetector(templates, verifier))


if __name__ == "__main__":
    photos, validation = face_photos(sets_folder(__doc__))
    print_table("Validation photos", ["window", "F1", "MAE"], rows(photos[::10], validation[::2]))
