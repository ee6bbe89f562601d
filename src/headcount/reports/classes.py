"""What the report on density classes and keywords shows."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from headcount.camera.crowd.density import CLASSES
from headcount.camera.crowd.scores import Guess, class_pairs
from headcount.core.scores import Evaluation


def class_page(result: Evaluation, guesses: Sequence[Guess]) -> dict[str, Any]:
    cells = Counter((CLASSES[truth], CLASSES[found]) for truth, found in class_pairs(guesses))
    totals = Counter(truth for truth, _ in cells.elements())
    rows = [name for name in CLASSES if name in totals]
    return {"table": {"cells": cells, "totals": totals, "rows": rows, "columns": CLASSES}}
