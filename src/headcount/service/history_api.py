"""The HTTP routes that read a site's history. Their docstrings are shown to users, at /docs."""

import csv
import io
import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import UTC, timedelta, tzinfo
from itertools import chain, islice
from typing import Annotated, Any, Literal, TypeAlias
from urllib.parse import quote

import numpy as np
from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response
from fastapi.responses import HTMLResponse, JSONResponse, StreamingResponse

from headcount.core.arrays import Floats
from headcount.core.tables import as_text
from headcount.service import clock, replies
from headcount.service.clock import DAY_S, HOUR_S, LATEST_S
from headcount.service.running import RunningSite
from headcount.service.statistics import PERIODIC
from headcount.service.statistics.footfall import footfall_rows
from headcount.service.statistics.periods import ZonePeriod, period_of
from headcount.service.store import STEPS_S

Row: TypeAlias = dict[str, Any]
RowsFrom: TypeAlias = Callable[[float, int], list[Row]]
"""It is given a Unix time and a limit, and returns at most that many rows from then on."""

# A page of history is built in memory, so its rows are limited.
MOST_ROWS = 10_000

READING_COLUMNS = ["time_s", "taken_at", "count", "low", "high", "flags", "people_per_m2", "grade"]
FOOTFALL_COLUMNS = ["time_s", "entered", "exited", "local_time", "known_share", "zone"]

# In CSV, this flag marks a minute's mean that stands in for readings that have expired.
MINUTE_MEAN = "minute_mean"

# A report is one file, so its styles and pictures are in it. It needs no script.
REPORT_POLICY = (
    "default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'none'"
)

ALSO_CSV: dict[int | str, dict[str, Any]] = {200: {"content": {"text/csv": {}}}}

router = APIRouter()


async def _site(request: Request) -> RunningSite:
    return request.app.state.site


SiteDependency: TypeAlias = Annotated[RunningSite, Depends(_site)]
TimeQuery: TypeAlias = Annotated[
    str, Query(description="A local date, Unix seconds or ISO 8601; inclusive")
]
DateQuery: TypeAlias = Annotated[str | None, Query(description="A local date; inclusive")]
LimitQuery: TypeAlias = Annotated[int | None, Query(ge=1, le=MOST_ROWS, description="Rows a page")]
FormQuery: TypeAlias = Annotated[
    Literal["json", "csv"], Query(alias="format", description="json or csv")
]


@router.get(
    "/api/v1/zones/{name:path}/history", response_model=list[replies.HistoryRow], responses=ALSO_CSV
)
def history(
    site: SiteDependency,
    request: Request,
    name: str,
    since: TimeQuery = "0",
    until: TimeQuery = str(LATEST_S),
    step_s: Annotated[int, Query(description="60, 300, 3600 or 86400 for summaries")] = 0,
    limit: LimitQuery = None,
    form: FormQuery = "json",
    local: Annotated[bool, Query(description="Adds local_time and zone to CSV")] = False,
) -> Response:
    """Readings, oldest first. A Link header leads to the next page. CSV with no limit has all."""
    check_zone(site, name)
    since_s, until_s = _times_s(site, since, until, unmarked=UTC)
    if step_s and step_s not in STEPS_S:
        raise HTTPException(422, f"step_s must be one of {STEPS_S}.")

    def rows_from(from_s: float, most: int) -> list[Row]:
        if step_s == DAY_S:
            return _local_days(site, name, from_s, until_s, most)
        if step_s:
            return site.store.summaries(name, from_s, until_s, most, step_s=step_s)
        readings = site.store.readings(name, from_s, until_s, most)
        if form == "json":
            return readings
        last_s = readings[0]["time_s"] - 60 if readings else until_s
        minutes = site.store.summaries(name, from_s, last_s, most, step_s=60)
        return [*(minute | {"flags": [MINUTE_MEAN]} for minute in minutes), *readings][:most]

    if form == "json":
        return _page_of(request, rows_from, since_s, limit)
    columns = [*READING_COLUMNS[:5], "most"] if step_s else READING_COLUMNS
    rows: Iterable[Row] = islice(_every_row(rows_from, since_s), limit)
    if local:
        columns, zone = ["local_time", "zone", *columns], site.site.timezone
        rows = (r | {"local_time": clock.local_time(r["time_s"], zone), "zone": name} for r in rows)
    return _csv(f"{name} history", columns, rows)


@router.get(
    "/api/v1/zones/{name:path}/footfall", response_model=list[replies.Footfall], responses=ALSO_CSV
)
def footfall(
    site: SiteDependency,
    request: Request,
    name: str,
    since: TimeQuery = "0",
    until: TimeQuery = str(LATEST_S),
    step_s: Annotated[
        int, Query(description="Whole minutes or days; 604800 for weeks, 2592000 for months")
    ] = HOUR_S,
    limit: LimitQuery = None,
    form: FormQuery = "json",
) -> Response:
    """Entries and exits in steps of local time, oldest first, for the zone and for each line."""
    check_zone(site, name)
    (since_s, until_s), now_s = _times_s(site, since, until), time.time()
    if not clock.is_step(step_s):
        raise HTTPException(
            422, "step_s must be whole minutes up to a day, or whole days up to 31."
        )
    starts_s = [s for door in site.site.doors_of(name) for s in site.store.heard_s(door)[:1, 0]]
    since_s, until_s = max(since_s, min(starts_s, default=LATEST_S)), min(until_s, now_s)

    def rows_from(from_s: float, most: int) -> list[Row]:
        if from_s > until_s:
            return []
        edges_s = clock.step_edges_s(from_s, step_s, site.site.timezone)
        return footfall_rows(site.store, site.site, name, _up_to(edges_s, until_s, most), now_s)

    if form == "json":
        return _page_of(request, rows_from, since_s, limit)
    rows = islice(_every_row(rows_from, since_s), limit)
    return _csv(f"{name} footfall", FOOTFALL_COLUMNS, (row | {"zone": name} for row in rows))


@router.get("/api/v1/zones/{name:path}/use", response_model=replies.Use)
def use(
    site: SiteDependency, name: str, since: DateQuery = None, until: DateQuery = None
) -> Response:
    """A zone's part of the report, as numbers. By default it is of the last seven days."""
    check_zone(site, name)
    period = period_of(site.site, since, until, time.time())
    facts = ZonePeriod(site.store, site.site, name, period)
    mean, occupied_share = facts.by_weekday_and_hour()
    return JSONResponse(
        {
            "statistics": [statistic._asdict() for statistic in PERIODIC],
            "dates": [str(period.first + timedelta(day)) for day in range(period.days)],
            "whole": {key: _listed(one)[0] for key, one in facts.figures(period.ends_s).items()},
            "by_day": {k: _listed(each) for k, each in facts.figures(period.midnights_s).items()},
            "mean_by_hour": _listed(mean),
            "occupied_share_by_hour": _listed(occupied_share),
            "heat_maps": {sensor: _listed(sums) for sensor, sums in facts.heat_maps().items()},
        }
    )


@router.get("/api/v1/alerts", response_model=list[replies.Alert])
def alerts(
    site: SiteDependency,
    request: Request,
    before: Annotated[int, Query(ge=0, le=sys.maxsize, description="Only lower ids")] = sys.maxsize,
    limit: Annotated[int, Query(ge=1, le=1000, description="Rows a page")] = 100,
) -> Response:
    """Alerts, newest first. A Link header leads to the next page."""
    shown = [alert for alert in site.hub.status.alerts if alert.id < before]
    by_id = {a.id: a for a in (*site.store.alerts(before_id=before, limit=limit + 1), *shown)}
    rows = [by_id[number].shown() for number in sorted(by_id, reverse=True)]
    return _page(request, rows[:limit], {"before": rows[limit - 1]["id"]} if rows[limit:] else {})


@router.get("/report", response_class=HTMLResponse, responses=ALSO_CSV)
def report(
    site: SiteDependency,
    since: DateQuery = None,
    until: DateQuery = None,
    form: Annotated[
        Literal["html", "csv"], Query(alias="format", description="html or csv")
    ] = "html",
) -> Response:
    """What `headcount report` writes. By default it is of the last seven days."""
    from headcount.service.statistics import report  # Its plots are slow to import.

    period = period_of(site.site, since, until, time.time())
    if form == "csv":
        table = report.table(site.store, site.site, period)
        return Response(table, headers=_saved_as("report"), media_type="text/csv")
    page = report.page(site.store, site.site, period)
    return HTMLResponse(page, headers={"content-security-policy": REPORT_POLICY})


def check_zone(site: RunningSite, name: str) -> None:
    """Answers 404 unless the site has a zone of this name."""
    if name not in site.site.zones:
        raise HTTPException(404, "There is no such zone.")


def _listed(values: Floats) -> list[Any]:
    """Returns an array as JSON holds it, with None for what is unknown."""
    return np.where(np.isnan(values), np.array(None), values.astype(float).round(3)).tolist()


def _times_s(
    site: RunningSite, since: str, until: str, unmarked: tzinfo | None = None
) -> tuple[float, float]:
    try:
        since_s, until_s = (
            clock.unix_s_of(text, site.site.timezone, is_end=is_end, unmarked=unmarked)
            for text, is_end in ((since, False), (until, True))
        )
    except (ValueError, OverflowError):
        cause = "Give since and until as dates such as 2026-12-30, Unix seconds or ISO 8601."
        raise HTTPException(422, cause) from None
    return since_s, until_s


def _local_days(
    site: RunningSite, name: str, since_s: float, until_s: float, most: int
) -> list[Row]:
    """Returns the summaries of the local days that start between two Unix times."""
    # The stored days are those of UTC, and say only between which times there is anything.
    span_s = site.store.summarised_span_s(name, since_s - DAY_S, until_s + DAY_S, step_s=DAY_S)
    if span_s is None:
        return []
    start_s, end_s = span_s
    edges_s = clock.step_edges_s(start_s, DAY_S, site.site.timezone)
    edges = _up_to(edges_s, min(until_s, end_s), sys.maxsize)
    days = site.store.summaries_between(name, edges)
    return [day for day in days if day["time_s"] >= since_s][:most]


def _up_to(edges_s: Iterator[int], until_s: float, most: int) -> list[int]:
    """Returns the edges of at most so many steps, none of which starts after a Unix time."""
    edges = [next(edges_s)]
    while edges[-1] <= until_s and len(edges) <= most:
        edges.append(next(edges_s))
    return edges


def _page_of(request: Request, rows_from: RowsFrom, since_s: float, limit: int | None) -> Response:
    rows = rows_from(since_s, (limit := limit or MOST_ROWS) + 1)
    return _page(request, rows[:limit], {"since": rows[limit]["time_s"]} if rows[limit:] else {})


def _page(request: Request, rows: list[Row], following: Row) -> Response:
    """Returns a page of rows, with a link to the next if `following` has its query's changes."""
    link = {"Link": f'<?{request.url.include_query_params(**following).query}>; rel="next"'}
    return JSONResponse(rows, headers=link if following else {})


def _every_row(rows_from: RowsFrom, since_s: float) -> Iterator[Row]:
    """Yields the rows of every page."""
    while True:
        rows = rows_from(since_s, MOST_ROWS + 1)
        yield from rows[:MOST_ROWS]
        if len(rows) <= MOST_ROWS:
            return
        since_s = rows[-1]["time_s"]


def _csv(name: str, columns: Sequence[str], rows: Iterable[Row]) -> Response:
    """Returns rows as a download. The first are read now, while a fault can still be answered."""
    cells = chain([columns], ([as_text(row.get(column)) for column in columns] for row in rows))

    def next_part() -> str:
        csv.writer(text := io.StringIO()).writerows(islice(cells, MOST_ROWS))
        return text.getvalue()

    parts = chain([next_part()], iter(next_part, ""))
    return StreamingResponse(parts, headers=_saved_as(name), media_type="text/csv")


def _saved_as(name: str) -> dict[str, str]:
    plain = re.sub(r"[\W_]+", "-", name).strip("-")
    return {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(plain)}.csv"}
