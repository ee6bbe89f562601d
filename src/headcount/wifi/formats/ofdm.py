"""Joined."""

from functools import cache

import numpy as np

from headcount.core.arrays import Integers

# By the highest subcarrier: the lowest, and the pilots. Each stands on both sides of the centre.
LAYOUTS = {
    26: (1, (7, 21)),
    28: (1, (7, 21)),
    58: (2, (11, 25, 53)),
    122: (2, (11, 39, 75, 103)),
}
HE20_PILOTS = (22, 48, 90, 116)


@cache
def data_subcarriers(highest: int, *, he: bool = False) -> Integers:
    """Numbered from the centre. Those beside it are left out too: radios spoil them."""
    lowest, pilots = LAYOUTS[highest]
    upper = np.setdiff1d(np.arange(lowest + 1, highest + 1), HE20_PILOTS if he else pilots)
    return np.r_[-upper[::-1], upper]
