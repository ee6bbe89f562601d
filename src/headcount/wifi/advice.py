"""Whether a capture is fit for counting, and what to change."""

from headcount.wifi.survey import GAP_S, Survey

GOOD_RATE_HZ, SEATED_RATE_HZ, GOOD_S = 20, 150, 60
NOTABLE_SHARE = 0.02


def advice(whole: Survey, used: Survey) -> list[str]:
    """`used` is of the packets that a counter would get."""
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
            len(whole.transmitters) > 1
        ),
        "Its packets change shape. Fix the sender's channel width and its rate (MCS).": (
            len(used.shapes) > 1 or packets < whole.transmitters[sender]
        ),
        "Many records are damaged. On a serial port, raise the baud rate or send less.": (
            whole.skipped > NOTABLE_SHARE * whole.packets
        ),
        "Its clock steps back. Check the radio's power, or split the file.": whole.clock_resets > 0,
    }
    seated = (
        "" if used.rate_hz >= SEATED_RATE_HZ else f" wifi-seated wants {SEATED_RATE_HZ} packets/s."
    )
    return [fault for fault, holds in faults.items() if holds] or [f"Fit for counting.{seated}"]
