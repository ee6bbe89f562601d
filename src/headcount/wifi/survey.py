"""What a capture holds, from one pass in bounded memory, and whether it is fit for counting."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from headcount.wifi.capture import UNKNOWN, Block
from headcount.wifi.selection import MOST_STREAMS

# A longer time between two packets is reported as a gap.
GAP_S = 1.0

# Advice asks for this many packets a second, as in the slowest captures in docs/methods/wifi.md.
GOOD_RATE_HZ = 20

# Below this rate `wifi-seated` flags its readings `low_rate`. Its paper has 200 packets/s.
SEATED_RATE_HZ = 150

# Advice asks for a recording this long of each count.
GOOD_S = 60

# Gaps and damaged records are mentioned once they make up this share of a capture.
NOTABLE_SHARE = 0.02


@dataclass
class Survey:
    """The totals of a capture.

    `shapes` and `transmitters` count packets, and `last_s` is its end.
    """

    shapes: Counter[tuple[int, ...]] = field(default_factory=Counter)
    transmitters: Counter[str] = field(default_factory=Counter)
    skipped: int = 0
    clock_resets: int = 0
    last_s: float = 0.0
    gaps: int = 0
    gaps_s: float = 0.0
    simulated: bool = False

    @property
    def packets(self) -> int:
        """The number of packets, of every shape."""
        return self.shapes.total()

    @property
    def shape(self) -> tuple[int, ...]:
        """The commonest shape of a packet, as (rx, tx, subcarriers)."""
        return self.shapes.most_common(1)[0][0]

    @property
    def rate_hz(self) -> float | None:
        """The mean packets a second, or None if the clock stood still or there is one packet."""
        return (self.packets - 1) / self.last_s if self.last_s and self.packets > 1 else None


def survey(blocks: Iterable[Block]) -> Survey:
    """Returns the totals of all of a source's blocks."""
    found, heard_s = Survey(), 0.0
    for block in blocks:
        found.skipped += block.skipped
        found.clock_resets += block.clock_resets
        found.simulated |= block.simulated
        found.last_s = max(found.last_s, block.end_s)
        for capture in block.captures:
            found.shapes[capture.csi.shape[1:]] += len(capture.time_s)
            sender = capture.transmitter or UNKNOWN
            listed = sender in found.transmitters or len(found.transmitters) < MOST_STREAMS
            found.transmitters[sender if listed else "others"] += len(capture.time_s)
        time_s = np.sort(
            np.concatenate([[heard_s], *(capture.time_s for capture in block.captures)])
        )
        steps_s, heard_s = np.diff(time_s), time_s[-1]
        found.gaps += int((steps_s > GAP_S).sum())
        found.gaps_s += float(steps_s[steps_s > GAP_S].sum())
    return found


def advice(everything: Survey, used: Survey) -> list[str]:
    """Returns a sentence for each fault of a capture, or one that says it is fit for counting.

    `everything` is the survey of all its packets, and `used` is of those that a method would get.
    """
    if used.rate_hz is None:
        return ["It has no running clock, or only one packet, so it cannot be counted."]
    [(sender, packets)] = used.transmitters.most_common(1)
    faults = {
        f"Only {used.rate_hz:.0f} packets/s can be used. Send {GOOD_RATE_HZ} or more.": (
            used.rate_hz < GOOD_RATE_HZ
        ),
        f"It lasts {used.last_s:.1f} s. A count takes 4 s, and training {GOOD_S} s for each.": (
            used.last_s < GOOD_S
        ),
        f"{used.gaps_s:.0f} s lie in gaps of over {GAP_S:g} s. Turn power saving off.": (
            used.gaps_s > NOTABLE_SHARE * used.last_s
        ),
        f"Counting uses the {packets} packets of {sender}. Choose another with --transmitter.": (
            len(everything.transmitters) > 1
        ),
        "Its packets change shape. Fix the sender's channel width and its rate (MCS).": (
            len(used.shapes) > 1 or packets < everything.transmitters[sender]
        ),
        "Many records are damaged. On a serial port, raise the baud rate or send less.": (
            everything.skipped > NOTABLE_SHARE * everything.packets
        ),
        "Its clock steps back. Check the radio's power, or split the file.": everything.clock_resets
        > 0,
    }
    seated = (
        "" if used.rate_hz >= SEATED_RATE_HZ else f" wifi-seated wants {SEATED_RATE_HZ} packets/s."
    )
    return [fault for fault, holds in faults.items() if holds] or [f"Fit for counting.{seated}"]
