"""This fills the report on density classes and keywords."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from headcount.camera.crowd.layout import CLASSES
from headcount.camera.crowd.scores import Prediction, class_pairs
from headcount.core.scores import Evaluation


def class_page(result: Evaluation, predictions: Sequence[Prediction]) -> dict[str, Any]:
    """Returns the template's values: the confusion matrix of true against predicted classes."""
    cells = Counter((CLASSES[truth], CLASSES[found]) for truth, found in class_pairs(predictions))
    totals = Counter(truth for truth, _ in cells.elements())
    rows = [name for name in CLASSES if name in totals]
    return {"table": {"cells": cells, "totals": totals, "rows": rows, "columns": CLASSES}}
