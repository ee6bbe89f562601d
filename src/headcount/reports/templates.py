"""Filling the templates of pages. Whatever goes into one is escaped."""

from pathlib import Path
from typing import Any

import jinja2

from headcount.core.files import replacing

_templates = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "."), autoescape=True)


def rendered(template: str, **contents: Any) -> bytes:
    """Returns a template, filled with `contents`."""
    return _templates.get_template(template).render(contents).encode(errors="replace")


def write_page(path: Path, template: str, **contents: Any) -> None:
    """Writes a template, filled with `contents`."""
    with replacing(path) as file:
        file.write(rendered(template, **contents))
