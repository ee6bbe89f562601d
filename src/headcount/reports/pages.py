"""`evaluate --report`: one self-contained page for each kind of result."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import jinja2

from headcount.camera.crowd.scores import Prediction
from headcount.camera.doors import DoorOutcome
from headcount.core.files import replacing
from headcount.core.scores import Evaluation, Outcome, figures
from headcount.core.verdicts import Verdict
from headcount.reports.alarms import alarm_page
from headcount.reports.classes import class_page
from headcount.reports.counts import count_page
from headcount.reports.seated import seated_page
from headcount.wifi.seated.scores import Fit

PAGES: dict[type, tuple[str, Callable[[Evaluation, Sequence[Any]], dict[str, Any]]]] = {
    Outcome: ("counts.html", count_page),
    Fit: ("counts.html", seated_page),
    DoorOutcome: ("doors.html", lambda _, doors: {"doors": doors}),
    Prediction: ("classes.html", class_page),
    Verdict: ("alarms.html", alarm_page),
}

_templates = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "."), autoescape=True)


def write_report(path: Path, result: Evaluation, scored: Sequence[Any]) -> None:
    """Writes the page that suits what was scored."""
    template, contents = PAGES[type(scored[0])]
    tables = sorted({Path(each.label.table).name for each in scored})
    write_page(path, template, result=figures(result), tables=tables, **contents(result, scored))


def write_page(path: Path, template: str, **contents: Any) -> None:
    """Writes a template, filled with `contents`, which are escaped."""
    with replacing(path) as file:
        file.write(rendered(template, **contents))


def rendered(template: str, **contents: Any) -> bytes:
    """Returns a template, filled with `contents`, which are escaped."""
    return _templates.get_template(template).render(contents).encode(errors="replace")
