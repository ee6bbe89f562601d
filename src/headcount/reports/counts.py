"""What the report on a counter shows."""

from base64 import b64encode
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from headcount.camera.frame import at_most
from headcount.camera.frames import frames_of
from headcount.core.records import Flag
from headcount.core.scores import Evaluation, Outcome, evaluation, figures
from headcount.reports.drawing import as_jpeg, drawn
from headcount.reports.estimates import scatter, timeline

MOST_ROWS = 26
BANDS = [0, 1, 5, 20, 50, 100, 200, 500, 1000]
WORST_PHOTOS, THUMBNAIL_PIXELS = 8, 720 * 480


def count_page(result: Evaluation, outcomes: Sequence[Outcome]) -> dict[str, Any]:
    of_photos = all(outcome.reading.time_s == 0 for outcome in outcomes)
    return {
        "simulated": any(Flag.SIMULATED in outcome.reading.flags for outcome in outcomes),
        "flags": Counter(flag for o in outcomes for flag in o.reading.flags).most_common(),
        "plot": b64encode(scatter(outcomes) if of_photos else timeline(outcomes)).decode(),
        "of_photos": of_photos,
        "worst": _worst_photos(outcomes) if of_photos else [],
        "confusions": _confusions(outcomes, with_activity=result.accuracy is not None),
        "by_truth": {
            name: figures(evaluation(part, method=result.method, split=result.split))
            for name, part in _by_truth(outcomes).items()
        },
    }


def _by_truth(outcomes: Sequence[Outcome]) -> dict[str, list[Outcome]]:
    """A part for each true count, or for each band of counts if there are many."""
    counts = sorted({outcome.truth for outcome in outcomes})
    starts = counts if len(counts) <= MOST_ROWS else BANDS
    parts = defaultdict(list)
    for outcome in outcomes:
        parts[bisect_right(starts, outcome.truth)].append(outcome)
    named = {}
    for _, part in sorted(parts.items()):
        least, most = min(o.truth for o in part), max(o.truth for o in part)
        named[f"{least}–{most}" if least < most else str(least)] = part
    return named


def _worst_photos(outcomes: Sequence[Outcome]) -> list[dict[str, Any]]:
    wrong = [outcome for outcome in outcomes if outcome.reading.count != outcome.truth]
    wrong.sort(key=lambda outcome: -abs((outcome.reading.count or 0) - outcome.truth))
    shown = []
    for label, reading, _ in wrong[:WORST_PHOTOS]:
        frame = next(frames_of(label.source, every_s=0, enough_pixels=THUMBNAIL_PIXELS))
        picture = drawn(replace(frame, rgb=at_most(frame.rgb, THUMBNAIL_PIXELS)), reading)
        name, encoded_picture = label.path.name, b64encode(as_jpeg(picture)).decode()
        shown.append({"name": name, "truth": label.count, "picture": encoded_picture})
    return shown


def _confusions(outcomes: Sequence[Outcome], *, with_activity: bool) -> dict[str, Any]:
    def table(pair: Callable[[Outcome], tuple[Any, Any]]) -> dict[str, Any]:
        cells = Counter(pair(outcome) for outcome in outcomes if not outcome.silent)
        totals = Counter(truth for truth, _ in cells.elements())
        names = sorted({name for cell in cells for name in cell}, key=lambda n: (n is None, n))
        return {"cells": cells, "totals": totals, "rows": sorted(totals), "columns": names}

    tables = {"count": table(lambda o: (o.truth, o.reading.count))}
    if len(tables["count"]["columns"]) > MOST_ROWS:
        del tables["count"]
    if with_activity:
        tables["activity"] = table(
            lambda o: (o.label.activity or "(none)", o.reading.activity or "(none)")
        )
    return tables
