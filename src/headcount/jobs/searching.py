"""Finding photos by keyword or by example."""

import hashlib
import math
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from headcount.camera.counter import ENOUGH_PIXELS
from headcount.camera.crowd.density import CLASSES
from headcount.camera.crowd.describer import study
from headcount.camera.photos import read_photo
from headcount.core.errors import HeadcountError, UsageError
from headcount.core.labels import words_in
from headcount.core.model import Model, arrays_of
from headcount.jobs.describing import crowd_model
from headcount.jobs.index import indexed
from headcount.jobs.inputs import is_drawing, kind_of, walk

Entry = dict[str, Any]

TEXTURE_WEIGHT = 0.5


@dataclass(frozen=True, slots=True)
class Hit:
    source: str
    rank: int
    score: float


def search(
    folder: Path, *, keyword: str | None, like: Path | None, model: Path | None
) -> tuple[list[Hit], list[HeadcountError]]:
    """The hits, the best first; and what went wrong with any photo."""
    if (keyword is None) == (like is None):
        raise UsageError("Give either --keyword or --like.")
    chosen = crowd_model(model)
    words, known = words_in(keyword or ""), sorted({*chosen.card["keywords"], *CLASSES})
    if keyword is not None and (not words or set(words) - set(known)):
        raise UsageError(f"There is no keyword {keyword!r}. Choose from: {', '.join(known)}.")
    if not folder.is_dir():
        raise HeadcountError(f"{folder} is not a folder. Give a folder of photos.")
    if like and _is_outside(like, folder) and kind_of(like) != "photo":
        raise HeadcountError(f"{like} is not a photo in a format that Headcount reads.")

    files = [path for path in walk(folder) if path.is_file() and path.stat().st_size]
    entries = indexed(folder, files, _version(chosen), partial(_entry, chosen))
    errors = [HeadcountError(e["error"]) for e in entries.values() if "error" in e]
    photos = {path: entry for path, entry in entries.items() if "words" in entry}
    if not photos and not errors:
        raise HeadcountError(f"{folder} is a folder with no photo in it.")
    if like is None:
        scores = {path: _keyword_score(entry, words) for path, entry in photos.items()}
    else:
        same = [path for path in photos if path.name == like.name and path.samefile(like)]
        query = photos.pop(same[0]) if same else _described(chosen, like)
        spread = arrays_of(chosen)["words/spread"]
        scores = {path: _likeness(entry, query, spread) for path, entry in photos.items()}
    best = sorted((path for path in scores if scores[path] > 0), key=lambda path: -scores[path])
    return [Hit(str(p), rank, round(scores[p], 4)) for rank, p in enumerate(best, 1)], errors


def _is_outside(like: Path, folder: Path) -> bool:
    return not (like.is_file() and like.resolve().is_relative_to(folder.resolve()))


def _version(model: Model) -> str:
    digest = hashlib.sha256(f"{version('headcount')} {model.card['keywords']}".encode())
    for _, array in sorted(arrays_of(model).items()):
        digest.update(array.tobytes())
    return digest.hexdigest()


def _entry(model: Model, path: Path) -> Entry:
    try:
        return _described(model, path) if kind_of(path) == "photo" and not is_drawing(path) else {}
    except HeadcountError as error:
        return {"error": str(error)}


def _described(model: Model, path: Path) -> Entry:
    found = study(model, read_photo(path, enough_pixels=ENOUGH_PIXELS))
    return {
        "people": found.people,
        "density": found.layout.density,
        "features": found.features.round(4).tolist(),
        "words": {CLASSES[found.layout.density]: 1.0} | found.words,
    }


def _keyword_score(entry: Entry, words: tuple[str, ...]) -> float:
    """Of photos that are equally sure to have every word, the fullest comes first."""
    sureness = min(entry["words"].get(word, 0) for word in words)
    return sureness * (0.9 + 0.1 * entry["people"] / (entry["people"] + 400))


def _likeness(entry: Entry, query: Entry, spread: Any) -> float:
    texture = np.sqrt((((np.subtract(entry["features"], query["features"])) / spread) ** 2).mean())
    people = abs(math.log1p(entry["people"]) - math.log1p(query["people"]))
    return 1 / (1 + abs(entry["density"] - query["density"]) + people + TEXTURE_WEIGHT * texture)
