"""A site's report: one page that a manager can send on, or a table with a row for each day."""

import csv
import io
import math
import threading
from base64 import b64encode
from collections.abc import Iterator, Mapping
from datetime import timedelta
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from headcount.core.arrays import Floats
from headcount.core.tables import as_text
from headcount.reports.figures import BLUE, encoded, new_figure
from headcount.reports.templates import rendered
from headcount.service.alert_kinds import TITLES
from headcount.service.clock import HOUR_S, local_time
from headcount.service.history.archive import Archive
from headcount.service.open_hours import DAYS
from headcount.service.site import Site
from headcount.service.statistics import PERIODIC, Statistic
from headcount.service.statistics.periods import Period, ZonePeriod

# A period of up to this many days is charted by the hour, and a longer one by the day.
MOST_HOURLY_DAYS = 14

GREY = "#9aa5b1"

# Matplotlib's style is global, so a server's threads draw in turn.
_DRAWING = threading.Lock()


def table(archive: Archive, site: Site, period: Period) -> bytes:
    """Returns CSV with a row for each zone and local day. What is unknown is left empty."""
    writer = csv.writer(text := io.StringIO())
    writer.writerow(["zone", "date", "starts_at", "timezone", *(each.key for each in PERIODIC)])
    starts = [local_time(at_s, site.timezone) for at_s in period.midnights_s[:-1].tolist()]
    for name in site.zones:
        figures = ZonePeriod(archive, site, name, period).figures(period.midnights_s)
        columns = [[*map(_as_cell, figures[each.key].tolist())] for each in PERIODIC]
        for start, *cells in zip(starts, *columns, strict=True):
            writer.writerow([as_text(name), start[:10], start, site.timezone.key, *cells])
    return text.getvalue().encode("utf-8-sig")  # Without the mark, Excel garbles a zone's name.


def page(archive: Archive, site: Site, period: Period) -> bytes:
    """Returns a page that needs no other file."""
    before = period.before()
    zones = [_zone(archive, site, name, period, before) for name in site.zones]
    start_s, end_s = period.ends_s.tolist()
    alerts = archive.alert_totals(start_s, min(end_s, period.now_s))
    return rendered(
        "site.html",
        period=period,
        before=before,
        is_unfinished=period.now_s < end_s,
        zones=zones,
        ranked=sorted(zones, key=lambda zone: zone["rank"]),
        alerts=[
            (zone, TITLES.get(kind, kind), number, _duration(open_s))
            for zone, kind, number, open_s in alerts
        ],
    )


def _zone(archive: Archive, site: Site, name: str, *periods: Period) -> dict[str, Any]:
    """Returns what the page shows of one zone, given its period and the one before."""
    facts = [ZonePeriod(archive, site, name, period) for period in periods]
    now, then = ({k: v.item() for k, v in f.figures(f.period.ends_s).items()} for f in facts)
    known = [each for each in PERIODIC if not math.isnan(now[each.key]) or then[each.key] >= 0]
    with _DRAWING:
        charts = _charts(facts[0], facts[1], site.zones[name].capacity)
        maps = [(sensor, _heat_map(sums_s)) for sensor, sums_s in facts[0].heat_maps().items()]
    return {
        "name": name,
        "settings": site.zones[name],
        "rank": [-np.nan_to_num(now[key], nan=-1) for key in ("occupied_share", "use_share")],
        "shown": {each.key: _shown(each, now[each.key]) for each in PERIODIC},
        "rows": [(s.title, *_compared(s, now[s.key], then[s.key])) for s in known],
        "charts": charts,
        "heat_maps": maps,
        "week": _week(*facts[0].by_weekday_and_hour()),
        "days": [*_days(facts[0])] if periods[0].days <= MOST_HOURLY_DAYS else [],
    }


def _days(facts: ZonePeriod) -> Iterator[tuple[str, ...]]:
    """Yields each day's entries, exits and imbalance, if the zone has any."""
    figures = facts.footfall(facts.period.midnights_s)
    for day in range(facts.period.days) if np.isfinite(figures["entered"]).any() else ():
        shown = (_shown(each, figures[each.key][day]) for each in PERIODIC if each.key in figures)
        yield f"{facts.period.first + timedelta(day):%a %d %b}", *shown


def _week(mean: Floats, occupied: Floats) -> Mapping[str, Any] | None:
    """Returns the table by weekday and hour, of people or else of the share of time occupied."""
    is_counted = np.nan_to_num(mean).any() or not np.nan_to_num(occupied).any()
    if np.isnan(values := mean if is_counted else 100 * occupied).all():
        return None
    most = float(np.nanmax(values)) or 1

    def cell(value: float) -> tuple[str, float]:
        return ("·", 0) if math.isnan(value) else (f"{value:.{int(most < 10)}f}", value / most)

    return {
        "title": "Mean people" if is_counted else "Time occupied, in %,",
        "rows": [
            (day[:3].title(), [*map(cell, row)]) for day, row in zip(DAYS, values, strict=True)
        ],
    }


def _charts(now: ZonePeriod, then: ZonePeriod, capacity: int | None) -> str | None:
    is_hourly = now.period.days <= MOST_HOURLY_DAYS
    series = [_series(facts, is_hourly=is_hourly) for facts in (now, then)]
    titles = [title for title in series[0] if any(np.nansum(s[title][0]) for s in series)]
    if not titles:
        return None
    with new_figure(9, 0.4 + 1.5 * len(titles)) as figure:
        panels = figure.subplots(len(titles), sharex=True, squeeze=False)[:, 0]
        for panel, title in zip(panels, titles, strict=True):
            panel.stairs(*series[0][title], fill=True, color=BLUE, label="this period")
            panel.stairs(*series[1][title], baseline=None, color=GREY, label="the period before")
            panel.set_title(f"{title}, by the {'hour' if is_hourly else 'day'}")
            if title == "Mean people" and capacity:
                panel.axhline(capacity, color=GREY, linestyle=":")
        figure.legend(*panels[0].get_legend_handles_labels(), loc="upper right", ncols=2)
        _name_days(panels[-1], now.period)
        return b64encode(encoded(figure)).decode()


def _series(facts: ZonePeriod, *, is_hourly: bool) -> dict[str, tuple[Floats, Floats]]:
    """Returns each chart's values, and their edges in days from the period's start."""
    midnights_s = facts.period.midnights_s
    edges_s = np.r_[midnights_s[0] : midnights_s[-1] : HOUR_S, midnights_s[-1]]
    edges_s = edges_s if is_hourly else midnights_s
    days = np.asarray(np.interp(edges_s, midnights_s, range(len(midnights_s))))
    use = facts.use(edges_s)
    is_counted = np.nansum(use["mean"]) > 0
    return {
        "Mean people": (use["mean"], days),
        "Share of time occupied": (use["occupied_share"] * (np.nan if is_counted else 1), days),
        "Entries": (facts.footfall(edges_s)["entered"], days),
    }


def _name_days(panel: Axes, period: Period) -> None:
    days = MaxNLocator(7, integer=True).tick_values(0, period.days)
    days = [int(day) for day in days if 0 <= day < period.days]
    panel.set_xticks(days, [f"{period.first + timedelta(n):%a %d %b}" for n in days], ha="left")
    panel.set_xlim(0, period.days)


def _heat_map(sums_s: Floats) -> str:
    with new_figure(3.6, 2.3) as figure:
        panel = figure.subplots(subplot_kw={"xticks": [], "yticks": []})
        panel.spines[:].set_visible(True)
        image = panel.imshow(sums_s / HOUR_S, cmap="Blues", vmin=0, interpolation="nearest")
        figure.colorbar(image, label="person-hours")
        return b64encode(encoded(figure)).decode()


def _compared(statistic: Statistic, now: float, then: float) -> tuple[str, str, str]:
    """Returns a figure, the one before it, and the change."""
    change = f"{now / then - 1:+z.0%}" if then > 0 and statistic.key != "imbalance" else ""
    change = f"{100 * (now - then):+z.0f} points" if statistic.unit == "share" else change
    return _shown(statistic, now), _shown(statistic, then), "" if "nan" in change else change


def _shown(statistic: Statistic, value: float) -> str:
    if math.isnan(value):
        return "unknown"
    if statistic.unit == "people":
        return f"{value:,.{int(statistic.key == 'mean')}f}"
    return _duration(value) if statistic.unit == "s" else f"{value:.0%}"


def _duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.1f} min" if seconds < 100 * 60 else f"{seconds / HOUR_S:.1f} h"


def _as_cell(value: float) -> str:
    if value.is_integer():
        return str(int(value))
    return "" if math.isnan(value) else f"{value:.4f}".rstrip("0").rstrip(".")
