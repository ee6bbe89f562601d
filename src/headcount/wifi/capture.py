"""Packets of channel state information (CSI), whichever radio recorded them."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from headcount.core.arrays import Booleans, Complexes, Floats, Integers
from headcount.core.errors import HeadcountError

# What reports and models call a transmitter whose address the radio does not give.
UNKNOWN = "unknown"

# Boards that all send to one port, and do not name their transmitter, are called this and a number.
NODE = "node-"

# A capture in memory is checked and converted this many values at a time, to bound the memory.
BLOCK_VALUES = 2**19

# Values whose peak is farther from 1 than this are rescaled: powers of them overflow float32.
LARGEST_PEAK = 2.0**20

# Packets that are usually farther apart than this have times in some smaller unit than seconds.
LONGEST_USUAL_STEP_S = 60.0


class _FileLayout(NamedTuple):
    """What `wifi.read` keeps of a file, so that its capture is cut into the file's own windows.

    `end_s` is the time of the file's last packet, of any transmitter. Packets of one shape can
    carry data in different places, as a beacon does in a wide channel, so packet n has the
    `data_indices[which[n]]`.
    """

    end_s: float
    data_indices: list[Integers | None]
    which: Integers


@dataclass(frozen=True, eq=False)
class Capture:
    """One transmitter's packets of channel state information, all of one shape.

    Only `time_s` and `csi` are needed. The others are None where the radio does not give them.
    To count your own, give arrays or lists, of complex values or real amplitudes, with times in
    seconds from any origin. They are checked when they are used.

    Attributes:
        time_s: Each packet's time, which never steps back. In a capture that was read, it counts
            from the file's first packet, by the radio's own clock.
        csi: The radio's values, unscaled, as `csi[packet, rx, tx, subcarrier]`.
        subcarriers: The signed subcarrier number of each value on the last axis.
        rssi_dbm: Each packet's received power, or NaN where one packet lacks it.
        carrier_hz: The centre frequency of `channel`.
        channel: The number of the WiFi channel.
        transmitter: The sender's MAC address.
        data_indices: The positions on the last axis that carry data, in order of frequency.
            Methods count from these alone. None stands for every position.
        epoch_s: The Unix time at which `time_s` is 0, where a recorder noted the wall clock.
        simulated: Whether the simulator made it, so that its readings are flagged.

    Example:
        >>> capture = headcount.wifi.Capture(time_s=[0.0, 0.5], csi=[[[[1j, 2]]], [[[1, 2j]]]])
        >>> capture.duration_s
        0.5
    """

    time_s: Floats
    csi: Complexes = field(repr=False)
    _: KW_ONLY
    subcarriers: Integers | None = field(default=None, repr=False)
    rssi_dbm: Floats | None = field(default=None, repr=False)
    carrier_hz: float | None = None
    channel: int | None = None
    transmitter: str | None = None
    data_indices: Integers | None = field(default=None, repr=False)
    epoch_s: float | None = field(default=None, repr=False)
    simulated: bool = False
    # It is no argument, so that `dataclasses.replace` drops it when the packets are changed.
    _file: _FileLayout | None = field(default=None, init=False, repr=False)

    @property
    def duration_s(self) -> float | None:
        """The time from the first packet to the last, or None if the radio's clock stood still."""
        return float(self.time_s[-1] - self.time_s[0]) or (None if len(self.time_s) > 1 else 0.0)


class Block(NamedTuple):
    """The next stretch of a source, as one capture for each transmitter and packet layout in it.

    `skipped` counts damaged records. The source's clock has reached `until_s`, if that is later
    than its last packet.
    """

    captures: Sequence[Capture]
    skipped: int = 0
    clock_resets: int = 0
    simulated: bool = False
    until_s: float = 0.0

    @property
    def end_s(self) -> float:
        """The time that the source's clock has reached."""
        return float(max([self.until_s, *(capture.time_s[-1] for capture in self.captures)]))


def canonical_address(typed: str) -> str:
    """Returns a transmitter's address as the readers give it, however it was typed."""
    digits = re.sub(r"[\s:.-]", "", typed.lower())
    return bytes.fromhex(digits).hex(":") if re.fullmatch("[0-9a-f]{12}", digits) else typed.lower()


def packets_at(capture: Capture, rows: slice | Integers | Booleans) -> Capture:
    """Returns some of a capture's packets, with all else that is known of them."""
    # This runs for every block of every live radio, and `replace` takes twice as long.
    return Capture(
        capture.time_s[rows],
        capture.csi[rows],
        subcarriers=capture.subcarriers,
        rssi_dbm=None if capture.rssi_dbm is None else capture.rssi_dbm[rows],
        carrier_hz=capture.carrier_hz,
        channel=capture.channel,
        transmitter=capture.transmitter,
        data_indices=capture.data_indices,
        epoch_s=capture.epoch_s,
        simulated=capture.simulated,
    )


def join_commonest_shape(captures: Iterable[Capture]) -> Capture | None:
    """Returns the packets of the commonest shape in order of time, or None if there are none."""
    parts = _of_commonest_shape(captures)
    return _joined(parts)[0] if parts else None


def whole_file(captures: Iterable[Capture], *, end_s: float, simulated: bool) -> Capture:
    """Returns a file's packets of the commonest shape, as a capture that counts like the file."""
    joined, order = _joined(parts := _of_commonest_shape(captures))
    layouts = {_as_key(part.data_indices): part.data_indices for part in parts}
    numbers = {key: number for number, key in enumerate(layouts)}
    of_parts = np.array([numbers[_as_key(part.data_indices)] for part in parts], np.int32)
    which = np.repeat(of_parts, [len(part.time_s) for part in parts])[order]
    capture = replace(joined, simulated=simulated)
    object.__setattr__(capture, "_file", _FileLayout(end_s, list(layouts.values()), which))
    return capture


def blocks_of(capture: Capture, name: object) -> Iterator[Block]:
    """Yields a capture in memory as a file's parser would: in complex64, with times from 0.

    A capture that is wrong raises an error, which calls it `name`, before the first block.
    """
    layout, capture = capture._file, _checked(capture, name)
    if layout and not 0 <= capture.time_s[0] <= capture.time_s[-1] <= layout.end_s:
        layout = None  # its times were changed in place
    origin_s = 0.0 if layout else capture.time_s[0]
    step = max(BLOCK_VALUES // capture.csi[0].size, 1)
    firsts = range(0, len(capture.time_s), step)
    peak = max(_peak(capture.csi[first : first + step], first, name) for first in firsts)
    is_usual = peak == 0 or 1 / LARGEST_PEAK < peak < LARGEST_PEAK
    for first in firsts:
        part = packets_at(capture, rows := slice(first, first + step))
        csi = np.ascontiguousarray(part.csi if is_usual else part.csi / peak, np.complex64)
        parts = [part := replace(part, time_s=part.time_s - origin_s, csi=csi)]
        if layout and len(layout.data_indices) > 1:
            which = layout.which[rows]
            parts = [
                replace(packets_at(part, which == each), data_indices=layout.data_indices[each])
                for each in np.unique(which)
            ]
        until_s = layout.end_s if layout and first == firsts[-1] else 0.0
        yield Block(parts, simulated=capture.simulated, until_s=until_s)


def _checked(capture: Capture, name: object) -> Capture:
    """Returns a user's capture with arrays in its fields, or says what is wrong with it."""
    time_s = _as_array(capture.time_s, "iufmM", "time_s", name)
    csi = _as_array(capture.csi, "iufc", "csi", name)
    if time_s.size == 0 or csi.size == 0:
        raise HeadcountError(f"{name} is empty: its csi has the shape {csi.shape}.")
    if csi.ndim != 4:
        raise HeadcountError(
            f"{name}: csi must have the four axes (packet, rx, tx, subcarrier), not the shape "
            f"{csi.shape}. For one pair of antennas, give csi[:, None, None, :]."
        )
    _check_length(time_s, len(csi), "time_s", "packet", name)
    if time_s.dtype.kind in "mM":
        time_s = (time_s - time_s[0]) / np.timedelta64(1, "s")
    _check_times(time_s := time_s.astype(np.float64, copy=False), name)
    fields: dict[str, Any] = {}
    for key, kinds, length, axis in (
        ("rssi_dbm", "iuf", len(csi), "packet"),
        ("subcarriers", "iuf", csi.shape[3], "subcarrier"),
    ):
        if (given := getattr(capture, key)) is not None:
            fields[key] = _as_array(given, kinds, key, name)
            _check_length(fields[key], length, key, axis, name)
    if capture.data_indices is not None:
        indices = fields["data_indices"] = _as_array(
            capture.data_indices, "iuf", "data_indices", name
        )
        fits = indices.dtype.kind != "f" and indices.ndim == 1 and indices.size > 0
        if not (fits and 0 <= indices.min() <= indices.max() < csi.shape[3]):
            raise HeadcountError(
                f"{name}: data_indices must be None, or a list of whole numbers from 0 to "
                f"{csi.shape[3] - 1}."
            )
    if not isinstance(capture.transmitter, str | None):
        raise HeadcountError(f"{name}: transmitter must be text, not {capture.transmitter!r}.")
    address = canonical_address(capture.transmitter) if capture.transmitter else None
    return replace(capture, time_s=time_s, csi=csi, transmitter=address, **fields)


def _of_commonest_shape(captures: Iterable[Capture]) -> list[Capture]:
    """Returns the captures whose packet shape has the most packets."""
    shapes: dict[tuple[int, ...], list[Capture]] = {}
    for capture in captures:
        if len(capture.time_s):
            shapes.setdefault(capture.csi.shape[1:], []).append(capture)
    if not shapes:
        return []
    return shapes[max(shapes, key=lambda s: (sum(len(c.time_s) for c in shapes[s]), s))]


def _joined(parts: Sequence[Capture]) -> tuple[Capture, slice | Integers]:
    """Returns the parts as one capture in order of time, and the order that sorted their packets.

    Where the parts differ in channel or subcarriers, it has those of the most packets.
    """
    if len(parts) == 1:
        return parts[0], slice(None)
    keys = [(p.channel, _as_key(p.subcarriers), _as_key(p.data_indices)) for p in parts]
    packets: Counter[object] = Counter()
    for key, part in zip(keys, parts, strict=True):
        packets[key] += len(part.time_s)
    usual = parts[keys.index(max(keys, key=packets.__getitem__))]
    rssi_dbm = None
    if any(part.rssi_dbm is not None for part in parts):
        rssi_dbm = np.concatenate(
            [
                np.full(len(p.time_s), np.nan, "f4") if p.rssi_dbm is None else p.rssi_dbm
                for p in parts
            ]
        )
    time_s = np.concatenate([part.time_s for part in parts])
    csi = np.concatenate([part.csi for part in parts])
    order = np.argsort(time_s, kind="stable") if (np.diff(time_s) < 0).any() else slice(None)
    return packets_at(replace(usual, time_s=time_s, csi=csi, rssi_dbm=rssi_dbm), order), order


def _as_key(values: Integers | None) -> bytes | None:
    return None if values is None else values.tobytes()


def _as_array(given: object, kinds: str, key: str, name: object) -> NDArray[Any]:
    """Returns a field as an array, whose dtype must be of one of NumPy's `kinds`."""
    try:
        values = np.asarray(given)
    except (TypeError, ValueError) as error:
        raise HeadcountError(f"{name}: {key} must be an array, with rows of one length.") from error
    if values.dtype.kind not in kinds:
        wanted = "numbers" if "c" in kinds else "real numbers"
        raise HeadcountError(f"{name}: {key} must hold {wanted}, not {values.dtype.name} values.")
    return values


def _check_length(values: NDArray[Any], length: int, key: str, axis: str, name: object) -> None:
    """Raises an error unless a field has one value for each place on an axis of `csi`."""
    if values.shape != (length,):
        raise HeadcountError(
            f"{name}: {key} must have one value for each {axis} of csi, which is the shape "
            f"({length},), not {values.shape}."
        )


def _check_times(time_s: Floats, name: object) -> None:
    """Raises an error unless the times are finite, in order, and plausible as seconds."""
    if not (finite := np.isfinite(time_s)).all():
        raise HeadcountError(
            f"{name}: time_s is NaN or infinite at packet {finite.argmin()}. Leave it out."
        )
    steps_s = np.diff(time_s)
    if (back := steps_s < 0).any():
        raise HeadcountError(
            f"{name}: time_s steps back at packet {back.argmax() + 1}. Sort the packets by time."
        )
    if len(steps_s) > 1 and (usual_s := np.median(steps_s)) > LONGEST_USUAL_STEP_S:
        raise HeadcountError(
            f"{name}: its packets are usually {usual_s:,.0f} s apart. Give time_s in seconds."
        )


def _peak(csi: Complexes, first: int, name: object) -> float:
    """Returns the largest size among values that must be finite. `first` numbers their packets."""
    if not np.isfinite(peak := float(np.abs(csi).max())):
        packet = first + np.isfinite(csi).all(axis=(1, 2, 3)).argmin()
        raise HeadcountError(f"{name}: csi is NaN or infinite in packet {packet}. Leave it out.")
    return peak
