"""`search` finds photos by keyword or by example."""

import hashlib
import logging
import math
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from headcount.camera import heads
from headcount.camera.crowd.describer import analyse
from headcount.camera.crowd.layout import CLASSES
from headcount.camera.frame import ENOUGH_PHOTO_PIXELS
from headcount.camera.health import checked_photo
from headcount.camera.photos import read_photo
from headcount.core.errors import HeadcountError, UsageError
from headcount.core.files import PathLike
from headcount.core.labels import words_in
from headcount.core.model import Model, arrays_of
from headcount.jobs.describing import crowd_model
from headcount.jobs.index import indexed
from headcount.jobs.inputs import is_drawing, kind_of, walk

# In the distance between two photos, texture weighs this much, and a class of density weighs 1.
TEXTURE_WEIGHT = 0.5

# A keyword's score is its vote times the first value, plus up to the second for a full photo. Half
# of that is gained at this many people.
VOTE_WEIGHT = 0.9
FULLNESS_WEIGHT = 0.1
HALF_FULL_PEOPLE = 400


Entry = dict[str, Any]


log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Hit:
    """Names one photo that a search found. `rank` counts from 1, and `score` runs from 0 to 1."""

    source: str
    rank: int
    score: float


def search(
    folder: PathLike,
    *,
    keyword: str | None = None,
    like: PathLike | None = None,
    model: Model | PathLike | None = None,
    top: int | None = None,
) -> list[Hit]:
    """Finds photos by keyword or by example, the best first. A bad photo gets a warning.

    Args:
        folder: The folder of photos. What is learnt of them is kept in the user's cache.
        keyword: One or more words that `describe` gives, or a class of density.
        like: A photo to find others like, in place of a keyword.
        model: A model from `train("crowd", ...)`, or its file.
        top: The most hits to give.

    Example:
        >>> [Path(hit.source).name for hit in headcount.search(".", keyword="low")]
        ['hall.jpg']
    """
    if top is not None and top < 1:
        raise UsageError(f"top must be 1 or more, not {top}.")
    example = None if like is None else Path(like)
    hits, errors = hits_and_errors(Path(folder), keyword=keyword, like=example, model=model)
    for error in errors:
        log.warning("%s", error)
    return hits[:top]


def hits_and_errors(
    folder: Path, *, keyword: str | None, like: Path | None, model: Model | PathLike | None
) -> tuple[list[Hit], list[HeadcountError]]:
    """Returns the hits, the best first, and what went wrong with any photo."""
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
        scores = {path: _similarity(entry, query, spread) for path, entry in photos.items()}
    best = sorted((path for path in scores if scores[path] > 0), key=lambda path: -scores[path])
    return [Hit(str(p), rank, round(scores[p], 4)) for rank, p in enumerate(best, 1)], errors


def _is_outside(like: Path, folder: Path) -> bool:
    return not (like.is_file() and like.resolve().is_relative_to(folder.resolve()))


def _version(model: Model) -> str:
    """Returns a digest of the program's version and the model, under which an index is valid."""
    digest = hashlib.sha256(
        f"{version('headcount')} {model.card['keywords']} {model.card.get('learnt')}".encode()
    )
    # The heads that it finds decide a photo's density, so another network outdates an index too.
    stored = (arrays_of(each).items() for each in (model, heads.METHOD.default_model()))
    for _, array in chain(*map(sorted, stored)):
        digest.update(array.tobytes())
    return digest.hexdigest()


def _entry(model: Model, path: Path) -> Entry:
    """Returns what the index keeps of a file: a photo's description or error, or else {}."""
    try:
        return _described(model, path) if kind_of(path) == "photo" and not is_drawing(path) else {}
    except HeadcountError as error:
        return {"error": str(error)}


def _described(model: Model, path: Path) -> Entry:
    """Returns a photo's count, class, features and votes for words, in types that JSON holds."""
    found = analyse(model, checked_photo(read_photo(path, enough_pixels=ENOUGH_PHOTO_PIXELS)))
    return {
        "people": found.people,
        "density": found.layout.density,
        "features": found.features.round(4).tolist(),
        "words": {CLASSES[found.layout.density]: 1.0} | found.words,
    }


def _keyword_score(entry: Entry, words: tuple[str, ...]) -> float:
    """Returns a score from 0 to 1 by the weakest word's vote. Of equals, the fullest wins."""
    vote = min(entry["words"].get(word, 0) for word in words)
    people = entry["people"]
    return vote * (VOTE_WEIGHT + FULLNESS_WEIGHT * people / (people + HALF_FULL_PEOPLE))


def _similarity(entry: Entry, query: Entry, spread: Any) -> float:
    """Returns 1 / (1 + distance) between two photos, by class, log count and scaled features."""
    texture = np.sqrt((((np.subtract(entry["features"], query["features"])) / spread) ** 2).mean())
    people = abs(math.log1p(entry["people"]) - math.log1p(query["people"]))
    return 1 / (1 + abs(entry["density"] - query["density"]) + people + TEXTURE_WEIGHT * texture)
