"""What a capture holds, from one pass in bounded memory, and whether it is fit for counting."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from headcount.wifi.capture import UNKNOWN, Block, Capture
from headcount.wifi.selection import MOST_STREAMS, NOTABLE_SHARE
from headcount.wifi.strays import are_spoiled, are_strays, unit_amplitude

# A longer time between two packets is reported as a gap.
GAP_S = 1.0

# Advice asks for this many packets a second, as in the slowest captures in docs/methods/wifi.md.
GOOD_RATE_HZ = 20

# Below this rate `wifi-seated` flags its readings `low_rate`, or nearly does.
SEATED_RATE_HZ = 75

# Advice asks for a recording this long of each count.
GOOD_S = 60

# Strays are mentioned from this share of the packets, since so few can pass for a person.
NOTABLE_STRAY_SHARE = 0.007


@dataclass
class Survey:
    """The totals of a capture.

    `shapes` and `transmitters` count packets, and `last_s` is its end. `channels` has the time at
    which each was first heard. Strays are `spoiled` by noise, or else `foreign`: of some other
    channel.
    """

    shapes: Counter[tuple[int, ...]] = field(default_factory=Counter)
    transmitters: Counter[str] = field(default_factory=Counter)
    skipped: int = 0
    clock_resets: int = 0
    last_s: float = 0.0
    gaps: int = 0
    gaps_s: float = 0.0
    simulated: bool = False
    channels: dict[int, float] = field(default_factory=dict)
    spoiled: int = 0
    foreign: int = 0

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


def survey(blocks: Iterable[Block], *, find_strays: bool = False) -> Survey:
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
            if capture.channel:
                first_s = found.channels.get(capture.channel, np.inf)
                found.channels[capture.channel] = min(first_s, capture.time_s[0])
            if find_strays:
                _add_strays(found, capture)
        time_s = np.sort(
            np.concatenate([[heard_s], *(capture.time_s for capture in block.captures)])
        )
        steps_s, heard_s = np.diff(time_s), time_s[-1]
        found.gaps += int((steps_s > GAP_S).sum())
        found.gaps_s += float(steps_s[steps_s > GAP_S].sum())
    return found


def _add_strays(found: Survey, capture: Capture) -> None:
    if (strays := are_strays(unit_amplitude(capture.csi))).any():
        spoiled = int(are_spoiled(capture.csi, strays).sum())
        found.spoiled += spoiled
        found.foreign += int(strays.sum()) - spoiled


def advice(everything: Survey, used: Survey) -> list[str]:
    """Returns a sentence for each fault of a capture, or one that says it is fit for counting.

    `everything` is the survey of all its packets, and `used` is of those that a method would get.
    """
    if used.rate_hz is None:
        return [
            "It has no running clock, or only one packet, so it cannot be counted. "
            "Arrays can be given one with --rate-hz."
        ]
    senders, channels = (
        ", ".join(used.transmitters),
        sorted(used.channels, key=used.channels.__getitem__),
    )
    unused = sum(n for each, n in everything.transmitters.items() if each not in used.transmitters)
    faults = {
        f"Only {used.rate_hz:.0f} packets/s can be used. Send {GOOD_RATE_HZ} or more.": (
            round(used.rate_hz) < GOOD_RATE_HZ
        ),
        f"It lasts {used.last_s:.1f} s. A count takes 4 s, and training {GOOD_S} s for each.": (
            used.last_s < GOOD_S
        ),
        f"{used.gaps_s:.0f} s lie in gaps of over {GAP_S:g} s. Turn power saving off.": (
            used.gaps_s > NOTABLE_SHARE * used.last_s
        ),
        f"Counting uses the {used.packets} packets of {senders}. "
        "Choose another with --transmitter.": unused > NOTABLE_SHARE * everything.packets,
        "Its packets change shape. Fix the sender's channel width and its rate (MCS).": (
            len(used.shapes) > 1
            or used.packets < sum(everything.transmitters[each] for each in used.transmitters)
        ),
        f"Channel {' became '.join(map(str, channels))}. Set the router to one channel.": (
            len(channels) > 1
        ),
        f"{used.spoiled} packets are spoiled by noise, and are set aside. Try a quieter channel.": (
            used.spoiled > NOTABLE_STRAY_SHARE * used.packets
        ),
        f"{used.foreign} packets are unlike their neighbours, and are set aside. They are of a "
        "second sender, or of another gain or antenna. On RuView, set --filter-mac.": (
            used.foreign > NOTABLE_STRAY_SHARE * used.packets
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
