"""`evaluate --report`: one self-contained page for each kind of result."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from headcount.camera.crowd.scores import Prediction
from headcount.camera.doors import DoorOutcome
from headcount.core.scores import Evaluation, Outcome, figures
from headcount.core.verdicts import Verdict
from headcount.reports.alarms import alarm_page
from headcount.reports.classes import class_page
from headcount.reports.counts import count_page
from headcount.reports.seated import seated_page
from headcount.reports.templates import write_page
from headcount.wifi.seated.scores import Fit

PAGES: dict[type, tuple[str, Callable[[Evaluation, Sequence[Any]], dict[str, Any]]]] = {
    Outcome: ("counts.html", count_page),
    Fit: ("counts.html", seated_page),
    DoorOutcome: ("doors.html", lambda _, doors: {"doors": doors}),
    Prediction: ("classes.html", class_page),
    Verdict: ("alarms.html", alarm_page),
}


def write_report(path: Path, result: Evaluation, scored: Sequence[Any], model: str) -> None:
    """Writes the page that suits what was scored. `model` names what was, in words."""
    template, contents = PAGES[type(scored[0])]
    tables = sorted({Path(each.label.table).name for each in scored})
    common = {"result": figures(result), "tables": tables, "model": model}
    write_page(path, template, **common, **contents(result, scored))
