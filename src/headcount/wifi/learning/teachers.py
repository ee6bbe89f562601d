"""Learning from a camera, which sometimes misses someone."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from headcount.core.arrays import Floats, Integers
from headcount.core.labels import Label
from headcount.wifi.learning.examples import Example

FEWEST_ROWS, LEAST_BELIEF = 3, 0.5


def too_low(examples: Sequence[Example], beliefs: Floats, counts: Integers) -> set[str]:
    """The rows whose held-out windows look like one person more, if the count's others do not."""
    rows, kinds = defaultdict(list), {}
    for example, belief in zip(examples, beliefs, strict=True):
        rows[example.label.place].append(belief[counts == example.label.state[0] + 1].sum())
        kinds[example.label.place] = example.kind
    suspects = {place for place, shares in rows.items() if np.mean(shares) > LEAST_BELIEF}
    sound = Counter(kind for place, kind in kinds.items() if place not in suspects)
    return {place for place in suspects if sound[kinds[place]] >= FEWEST_ROWS - 1}


def teacher_margins(labels: Sequence[Label], counts: Integers) -> Integers:
    """(classes, 2): how far below and above each count the teacher's own range usually ran."""
    margins = defaultdict(list)
    for label in labels:
        if label.teacher_range:
            margins[label.count].append(np.abs(np.subtract(label.teacher_range, label.state[0])))
    usual = [np.median(margins[count] or [np.zeros(2)], axis=0) for count in counts]
    return np.ceil(usual).astype(int)
