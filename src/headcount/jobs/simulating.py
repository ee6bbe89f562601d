"""`simulate`: a capture of a simulated room."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from headcount.core.files import PathLike
from headcount.jobs.outputs import check_output
from headcount.wifi import read
from headcount.wifi.capture import Capture
from headcount.wifi.simulation import recording


def simulate(
    people: int,
    *,
    out: PathLike | None = None,
    activity: str | Sequence[str] = "walking",
    seconds: float = 60,
    rate_hz: float = 100,
    room: int = 0,
    seed: int = 0,
    passer_by_s: float = 0,
) -> Capture:
    """Simulates an Intel 5300 in a room. Whatever is counted from it is flagged `simulated`.

    Args:
        people: How many are in the room.
        out: A file that also receives the capture, as an Intel 5300 log.
        activity: What they do: walking, sitting, raising-hand or fidgeting. Several are dealt to
            the people in turn.
        seconds: The capture's length.
        rate_hz: Its packets a second, up to 1,000.
        room: A number that fixes the room's geometry.
        seed: A number that fixes the people and the noise.
        passer_by_s: For how long someone else walks past.

    Example:
        >>> headcount.simulate(2, seconds=5, rate_hz=20).csi.shape
        (101, 3, 1, 30)
    """
    activities = [activity] if isinstance(activity, str) else list(activity)
    scene = recording.Scene(people, seconds, activities, passer_by_s)
    with TemporaryDirectory() as folder:
        path = Path(folder, "simulated.dat") if out is None else Path(out)
        check_output(path, "capture")
        recording.simulate(path, [scene], rate_hz=rate_hz, room=room, seed=seed)
        return read(path)
