"""The facts of IEEE 802.11 that readers need: subcarriers, and the frequencies of channels."""

from functools import cache

import numpy as np

from headcount.core.arrays import Integers

# For the highest occupied subcarrier of a legacy frame and of 20, 40 and 80 MHz: the lowest one,
# and the pilots. Each stands on both sides of the centre.
LAYOUTS = {
    26: (1, (7, 21)),
    28: (1, (7, 21)),
    58: (2, (11, 25, 53)),
    122: (2, (11, 39, 75, 103)),
}

# The pilots of 20 MHz in 802.11ax (HE), whose subcarriers are four times as close.
HE20_PILOTS = (22, 48, 90, 116)


@cache
def data_subcarriers(highest: int, *, he: bool = False) -> Integers:
    """Returns the signed numbers of the subcarriers that carry data.

    The two nearest the centre are left out too, because radios spoil them.
    """
    lowest, pilots = LAYOUTS[highest]
    upper = np.setdiff1d(np.arange(lowest + 1, highest + 1), HE20_PILOTS if he else pilots)
    return mirrored(upper)


def mirrored(upper: Integers) -> Integers:
    """Returns the subcarriers above the centre, after their mirror images below it."""
    return read_only(np.concatenate([-upper[::-1], upper]))


@cache
def fft_order(bins: int) -> Integers:
    """Returns the subcarrier of each bin of an FFT: 0 and upwards, and then the negative ones."""
    return read_only((np.arange(bins) + bins // 2) % bins - bins // 2)


def read_only(table: Integers) -> Integers:
    """Returns a table that many captures share, so that a change to one cannot reach the rest."""
    table.flags.writeable = False
    return table


def carrier_hz(channel: int) -> float | None:
    """Returns the centre frequency of a channel at 2.4 or 5 GHz, or None if there is no such."""
    if 1 <= channel <= 14:
        return 1e6 * (2484 if channel == 14 else 2407 + 5 * channel)
    return 1e6 * (5000 + 5 * channel) if 32 <= channel <= 177 else None


def channel_at(mhz: int) -> int | None:
    """Returns the channel at 2.4 or 5 GHz that has this centre frequency, or None if none has."""
    channel = 14 if mhz == 2484 else (mhz - (2407 if mhz < 5000 else 5000)) // 5
    return channel if carrier_hz(channel) == 1e6 * mhz else None
