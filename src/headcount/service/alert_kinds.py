"""The kinds of alert. The site file, the hub, the metrics and the dashboard all read this table."""

from typing import NamedTuple


class Kind(NamedTuple):
    """Names a kind of alert. With `open_after_s`, it does not wait for the site's own time.

    An event is something that a camera saw happen, and its alert says `event_words` after the
    sensor's name. That it is no longer seen is no news.
    """

    title: str
    open_after_s: float | None = None
    event_words: str | None = None
    is_always_sent: bool = False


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
    "abnormal": Kind("Unusual movement", 0, "sees abnormal movement"),
    # A second fall may be another person's, so it is never held back as a repeat.
    "fall": Kind("Possible fall", 0, "sees someone who may have fallen", is_always_sent=True),
    "loitering": Kind("Loitering", 0, "sees someone who has stayed too long"),
    "wrong_way": Kind("Wrong way", 0, "sees someone go the wrong way"),
}

TITLES = {name: kind.title for name, kind in KINDS.items()}
EVENTS = {name: kind.event_words for name, kind in KINDS.items() if kind.event_words}
