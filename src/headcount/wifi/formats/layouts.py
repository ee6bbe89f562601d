"""From a file's named arrays to a capture: which array is the CSI, its axes, and its clock."""

import math
import re
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from headcount.core.arrays import Arrays, Floats, Integers
from headcount.core.errors import HeadcountError, UsageError
from headcount.wifi.capture import Capture
from headcount.wifi.formats import esp32

Array: TypeAlias = NDArray[Any]

AXES = ("packet", "rx", "tx", "subcarrier", "iq")

# The numbers of values that radios give for one link, and those of several links laid end to end.
LINK_WIDTHS = {30, 48, 52, 53, 56, 57, 64, 108, 114, 117, 128, 192, 234, 242, 245, 256, 484, 996}
USUAL_WIDTHS = LINK_WIDTHS | {60, 90, 104, 168, 180, 270, 342, 384, 512, 1992, 2048}

# A longer axis is not of antennas.
MOST_ANTENNAS = 8

# Of two axes with unusual lengths, one that is this many times as long as the other is of packets.
PACKET_AXIS_RATIO = 4

# An array with fewer values along its longest axis, or its second longest, holds no CSI.
FEWEST_SUBCARRIERS = 8

# The names of a clock and of a rate, without their units.
TIME_NAME = re.compile(r"(local_|real_)?(t|ts|times?|time_?stamps?)(_(?P<unit>[mun]?s|low))?")
RATE_NAME = re.compile(r"(sampl(e|ing)_|packet_)?rate(_hz)?|fs")
SECONDS_PER_UNIT = {"s": 1, "ms": 1e-3, "us": 1e-6, "low": 1e-6, "ns": 1e-9}

# Times after this, in 2001, are Unix times.
EARLIEST_UNIX_S = 1e9

# An ESP32 gives this many numbers for the 64 subcarriers of its first field.
ESP32_NUMBERS = 128


@dataclass(frozen=True, kw_only=True)
class Layout:
    """What a user says of a file of arrays. Whatever is None is told from the file."""

    rate_hz: float | None = None
    array: str | None = None
    axes: str | None = None

    def __post_init__(self) -> None:
        if self.rate_hz is not None and not 0 < self.rate_hz < math.inf:
            raise UsageError(f"--rate-hz must be above 0, not {self.rate_hz}.")
        names = self.axis_names
        is_sound = {"packet", "subcarrier"} <= set(names) <= set(AXES) and len(set(names)) == len(
            names
        )
        if self.axes is not None and not is_sound:
            raise UsageError(
                f"--axes is {self.axes!r}. Name each axis in turn: packet, subcarrier, and any of "
                "rx, tx and iq."
            )

    @property
    def axis_names(self) -> list[str]:
        return [word.removesuffix("s") for word in re.findall(r"[a-z]+", (self.axes or "").lower())]


def capture_in(arrays: Arrays, layout: Layout, source: object) -> Capture:
    """Returns the capture in a file's arrays. If it has no clock, all its times are 0."""
    name = _csi_name(arrays, layout.array, source)
    others = {_plain(key): each for key, each in arrays.items() if key != name}
    clock = next((key for key, each in others.items() if _is_clock(key, each)), None)
    values, described = arrays[name], f"{source}: {name} has the shape {arrays[name].shape}"
    if layout.axes and len(layout.axis_names) != values.ndim:
        raise HeadcountError(f"{described}, and --axes names {len(layout.axis_names)} axes.")
    packets = others[clock].size if clock else None
    if not (axes := layout.axis_names or _axes_of(values, packets)):
        raise HeadcountError(
            f"{described}, whose axes cannot be told. Name them in turn, as in: "
            "--axes packet,rx,tx,subcarrier"
        )
    capture = _of_values(_in_order(values, axes), described)
    time_s = _times_s(len(capture.csi), others, clock, layout.rate_hz)
    epoch_s = time_s[0] if time_s[0] > EARLIEST_UNIX_S else None
    return _with_facts(replace(capture, time_s=time_s, epoch_s=epoch_s), others)


def _plain(name: str) -> str:
    return name.rpartition("/")[2].lower()


def _csi_name(arrays: Arrays, wanted: str | None, source: object) -> str:
    numeric = {name: each for name, each in arrays.items() if each.dtype.kind in "iufc"}
    chosen = [name for name in numeric if wanted and wanted.lower() in (name.lower(), _plain(name))]
    if not wanted:
        chosen = [name for name, each in numeric.items() if _may_be_csi(name, each)]
        for pattern in ("^csi$", "csi|amp|mag"):
            chosen = [name for name in chosen if re.search(pattern, _plain(name))] or chosen
    if len(chosen) == 1:
        return chosen[0]
    listed = ", ".join(f"{name} {each.shape}" for name, each in [*numeric.items()][:12])
    cause = f"no array {wanted!r}" if wanted else "no array that is plainly the CSI"
    raise HeadcountError(
        f"{source} has {cause}. It holds: {listed or 'no plain array of numbers'}. "
        "Choose one with --array."
    )


def _may_be_csi(name: str, values: Array) -> bool:
    is_large = sum(length > 1 for length in values.shape) > 1 or values.ndim == len(AXES) - 1
    is_phase = re.search("phase|angle", _plain(name))
    return is_large and max(values.shape) >= FEWEST_SUBCARRIERS and not is_phase


def _is_clock(name: str, values: Array) -> bool:
    is_row = values.dtype.kind in "iuf" and values.size in values.shape
    return is_row and TIME_NAME.fullmatch(name) is not None


def _axes_of(values: Array, packets: int | None) -> list[str] | None:
    """Returns the name of each axis, or None if they cannot be told."""
    shape = values.shape
    if len(shape) == len(AXES) - 1 and shape[0] == packets and shape[3] >= FEWEST_SUBCARRIERS:
        return list(AXES[:-1])
    long = [axis for axis, length in enumerate(shape) if length > MOST_ANTENNAS]
    if len(long) != 2 or (packet_axis := _packet_axis(shape, long, packets)) is None:
        return None
    names = {axis: "packet" if axis == packet_axis else "subcarrier" for axis in long}
    if shape[-1] == 2 and values.dtype.kind != "c" and values.min() < 0:
        names[len(shape) - 1] = "iq"
    short = [axis for axis in range(len(shape)) if axis not in names]
    if len(short) > 2:
        return None
    names |= dict(zip(short, ("rx", "tx"), strict=False))
    return [names[axis] for axis in range(len(shape))]


def _packet_axis(shape: tuple[int, ...], long: list[int], packets: int | None) -> int | None:
    for is_of_packets in (
        lambda length: length == packets,
        lambda length: length not in USUAL_WIDTHS,
        lambda length: length >= PACKET_AXIS_RATIO * min(shape[axis] for axis in long),
    ):
        if len(found := [axis for axis in long if is_of_packets(shape[axis])]) == 1:
            return found[0]
    return None


def _in_order(values: Array, axes: list[str]) -> Array:
    """Returns the values as (packet, rx, tx, subcarrier, iq), where some axes may be of 1."""
    missing = [name for name in AXES if name not in axes]
    whole = values.reshape(values.shape + (1,) * len(missing))
    return whole.transpose([[*axes, *missing].index(name) for name in AXES])


def _of_values(values: Array, described: str) -> Capture:
    """Returns a capture with no clock, of complex values, amplitudes, or I and Q in turn."""
    no_times = np.zeros(len(values))
    if values.size == 0 or values.shape[4] > 2:
        raise HeadcountError(f"{described}: it is empty, or its iq axis is not of 2.")
    if values.shape[4] == 2:
        values = values[..., :1] + 1j * values[..., 1:]
    csi = values[..., 0]
    if csi.dtype.kind != "c" and csi.min() < 0:
        if csi.shape[3] % 2 or (csi != np.rint(csi)).any():
            raise HeadcountError(
                f"{described}, and has negative values, as decibels or standardised data have. "
                "Give amplitudes or complex values, or choose another array with --array."
            )
        if csi.shape[1:] == (1, 1, ESP32_NUMBERS):
            return esp32.one_capture_of(no_times, csi[:, 0, 0])
        csi = csi[..., ::2] + 1j * csi[..., 1::2]
    return Capture(no_times, csi, data_indices=_data_indices(csi))


def _data_indices(csi: Array) -> Integers | None:
    """Returns the places that are not null, in order of frequency, or None if that is all."""
    is_used = np.asarray((csi[:: len(csi) // 100 + 1] != 0).any(axis=(0, 1, 2)))
    if is_used.all() or not is_used.any():
        return None
    used, middle = np.flatnonzero(is_used), len(is_used) // 2
    is_in_fft_order = not is_used[middle - 1 : middle + 2].any() and is_used[-1]
    return np.r_[used[used > middle], used[used < middle]] if is_in_fft_order else used


def _times_s(packets: int, others: Arrays, clock: str | None, rate_hz: float | None) -> Floats:
    if not rate_hz and clock and others[clock].size == packets:
        times = others[clock].ravel().astype(float)
        if seconds_per_unit := _seconds_per_unit(clock, times):
            return times * seconds_per_unit
    for name, value in others.items():
        if not rate_hz and value.size == 1 and value.dtype.kind in "iuf" and value.item() > 0:
            if RATE_NAME.fullmatch(name):
                rate_hz = value.item()
            elif unit := re.fullmatch("duration_(m?s)", name):
                rate_hz = packets / (value.item() * SECONDS_PER_UNIT[unit[1]])
    return np.arange(packets) / (rate_hz or math.inf)


def _seconds_per_unit(name: str, times: Floats) -> float | None:
    """Returns the unit in the name, or the one that gives from 1 to 1000 packets a second."""
    found = TIME_NAME.fullmatch(name)
    if found and found["unit"]:
        return SECONDS_PER_UNIT[found["unit"]]
    step = np.ptp(times) / max(len(times) - 1, 1)
    if step == 1:  # It only numbers the packets.
        return None
    return next((unit for unit in (1, 1e-3, 1e-6, 1e-9) if step * unit < 1), None)


def _with_facts(capture: Capture, others: Arrays) -> Capture:
    """Adds what `convert` stores beside the values. Arrays that do not fit stay out."""
    packets, width, facts = len(capture.csi), capture.csi.shape[3], dict[str, Any]()
    numbers = {name: each.ravel() for name, each in others.items() if each.dtype.kind in "iufb"}
    if len(rssi_dbm := numbers.get("rssi_dbm", np.empty(0))) == packets:
        facts["rssi_dbm"] = rssi_dbm.astype(np.float32)
    for name, values in numbers.items():
        if not (len(values) and np.isfinite(values).all() and np.abs(values).max() < 2**53):
            continue
        if name == "data_indices" or (name == "subcarriers" and len(values) == width):
            facts[name] = values.astype(int)
        elif name in _SCALARS and len(values) == 1:
            facts[name] = _SCALARS[name](values[0])
    if "transmitter" in others and others["transmitter"].dtype.kind == "U":
        facts["transmitter"] = "".join(others["transmitter"].ravel().tolist())
    return replace(capture, **facts)


_SCALARS: dict[str, type] = {
    "carrier_hz": float,
    "channel": int,
    "epoch_s": float,
    "simulated": bool,
}
