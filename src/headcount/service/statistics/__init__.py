"""What is derived from a site's facts. MQTT, the metrics, the dashboard and reports read these."""

from typing import Literal, NamedTuple


class Statistic(NamedTuple):
    """One figure of a zone. With `is_total`, it only rises until the day ends."""

    key: str
    title: str
    unit: Literal["people", "s", "share"]
    is_total: bool = False


# A running site gives these beside each zone's count, wherever they apply.
LIVE = (
    Statistic("entered_today", "Entries today", "people", is_total=True),
    Statistic("exited_today", "Exits today", "people", is_total=True),
    Statistic("dwell_median_s", "Median stay today", "s"),
    Statistic("dwell_p90_s", "90th percentile of stays today", "s"),
    Statistic("dwell_mean_s", "Mean stay today", "s"),
    Statistic("wait_s", "Expected wait", "s"),
    Statistic("usual", "Usual at this hour", "people"),
)

# A report gives these for a period, and for each of its days.
PERIODIC = (
    Statistic("entered", "Entries", "people"),
    Statistic("exited", "Exits", "people"),
    Statistic("imbalance", "Entries less exits", "people"),
    Statistic("doors_unknown_share", "Time in which doors were not watched", "share"),
    Statistic("mean", "Mean people", "people"),
    Statistic("peak", "Peak", "people"),
    Statistic("occupied_share", "Time occupied", "share"),
    Statistic("use_share", "Use against capacity", "share"),
    Statistic("over_capacity_s", "Time over capacity", "s"),
    Statistic("visits", "Visits", "people"),
    Statistic("dwell_median_s", "Median stay", "s"),
    Statistic("dwell_p90_s", "90th percentile of stays", "s"),
    Statistic("dwell_mean_s", "Mean stay", "s"),
    Statistic("unknown_share", "Time unknown", "share"),
)
