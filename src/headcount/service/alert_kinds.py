"""The kinds of alert. The site file, the hub, the metrics and the dashboard all read this table."""

from typing import NamedTuple


class Kind(NamedTuple):
    """Names a kind of alert. With `open_after_s`, it does not wait for the site's own time.

    An event is something that a camera saw happen. That it is no longer seen is no news.
    """

    title: str
    open_after_s: float | None = None
    is_event: bool = False


KINDS = {
    "over_capacity": Kind("Over capacity"),
    "too_dense": Kind("Too dense"),
    "surge": Kind("Surge"),
    "long_wait": Kind("Long wait"),
    # Sensors disagree for a while whenever one of them follows a change sooner than the other.
    "disagreement": Kind("Sensors disagree", 60),
    "sensor_silent": Kind("Sensor silent"),
    "sensor_covered": Kind("Camera covered"),
    # These have lasted by the time that a camera reports them.
    "abnormal": Kind("Unusual movement", 0, is_event=True),
    "fall": Kind("Possible fall", 0, is_event=True),
    "loitering": Kind("Loitering", 0, is_event=True),
    "wrong_way": Kind("Wrong way", 0, is_event=True),
}
