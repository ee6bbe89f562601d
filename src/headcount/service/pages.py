"""This module serves the dashboard, and a page on the API that needs nothing from the internet."""

from pathlib import Path

import jinja2
from fastapi import APIRouter, Request
from fastapi.responses import FileResponse, HTMLResponse

WEB = Path(__file__).with_name("web")

router = APIRouter(include_in_schema=False)


@router.get("/")
def dashboard() -> FileResponse:
    """Returns the dashboard's page."""
    return FileResponse(WEB / "index.html")


@router.get("/docs")
def api_docs(request: Request) -> HTMLResponse:
    """Returns a page that lists the routes, made from the OpenAPI schema."""
    template = jinja2.Template((WEB / "docs.html").read_text("utf-8"), autoescape=True)
    return HTMLResponse(template.render(paths=request.app.openapi()["paths"]))
