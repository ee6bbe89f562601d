"""This module gives a site's status as Prometheus metrics. What is unknown is left out, never 0."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import product

from prometheus_client import Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

from headcount.service.alert_kinds import KINDS
from headcount.service.hub import Status
from headcount.service.statistics import LIVE

# The name and the help text of the metric for each of a zone's fields.
ZONE_GAUGES = {
    "count": ("people", "People in the zone"),
    "low": ("low_people", "The low end of the 90% range"),
    "high": ("high_people", "The high end of the 90% range"),
    "occupied": ("occupied", "1 if any sensor finds someone in the zone"),
    "people_per_m2": ("density_people_per_square_meter", "People per square metre"),
    "time_s": ("last_sample_timestamp_seconds", "When the zone's last reading was made"),
    **{each.key: (re.sub("_s$", "_seconds", each.key), each.title) for each in LIVE},
}


class _Collector:
    """Gives prometheus_client the metrics of one status."""

    def __init__(self, status: Status) -> None:
        self._status = status

    def collect(self) -> Iterator[Metric]:
        """Yields the metrics of the zones, the sensors, the alerts and the storage."""
        _, zones, sensors, alerts, storage_fault = self._status
        for key, (name, meaning) in ZONE_GAUGES.items():
            gauge = GaugeMetricFamily(f"headcount_{name}", meaning, labels=["zone"])
            for zone in (zone for zone in zones.values() if zone.get(key) is not None):
                gauge.add_metric([zone["name"]], zone[key])
            yield gauge
        up = GaugeMetricFamily("headcount_source_up", "1 if a sensor is heard", labels=["source"])
        crossings = CounterMetricFamily(
            "headcount_crossings", "Of a sensor's lines", labels=["source", "direction"]
        )
        for name, sensor in sensors.items():
            up.add_metric([name], sensor["up"])
            for direction in sensor.keys() & {"entered", "exited"}:
                crossings.add_metric([name, direction], sensor[direction])
        open_alerts = GaugeMetricFamily(
            "headcount_open_alerts", "Open alerts", labels=["zone", "kind"]
        )
        opened = Counter(dict.fromkeys(product(zones, KINDS), 0))
        opened.update((alert.zone, alert.kind) for alert in alerts if not alert.closed_s)
        for labels, times in opened.items():
            open_alerts.add_metric(labels, times)
        yield from (up, crossings, open_alerts)
        yield GaugeMetricFamily("headcount_storage_up", "1 if history is stored", not storage_fault)


def metrics_text(status: Status) -> bytes:
    """Returns a status in Prometheus's text format."""
    return generate_latest(_Collector(status))
