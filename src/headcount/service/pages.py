"""This module serves the dashboard, its login, and a page on the API. None needs the internet."""

import asyncio
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import parse_qs

import jinja2
from fastapi import APIRouter, Request, Response
from fastapi.responses import FileResponse, HTMLResponse, RedirectResponse

from headcount.service.access import WEB, Access, login_page
from headcount.service.bodies import FORM_BYTES, whole_body

# The charts' script has 5 MB, so a browser may keep it for this long.
SCRIPT_KEPT_S = 86_400

router = APIRouter()


@router.get("/", include_in_schema=False)
def dashboard() -> FileResponse:
    """Returns the dashboard's page."""
    return FileResponse(WEB / "index.html")


@router.get("/docs", include_in_schema=False)
def api_docs(request: Request) -> HTMLResponse:
    """Returns a page that lists the routes, made from the OpenAPI schema."""
    template = jinja2.Template((WEB / "docs.html").read_text("utf-8"), autoescape=True)
    return HTMLResponse(template.render(paths=request.app.openapi()["paths"]))


@router.get("/plotly.js", include_in_schema=False)
def chart_library() -> FileResponse:
    """Returns the script that Plotly's wheel holds, without importing the package."""
    package = find_spec("plotly")
    script = Path(str(package and package.origin)).with_name("package_data") / "plotly.min.js"
    return FileResponse(script, headers={"cache-control": f"private, max-age={SCRIPT_KEPT_S}"})


@router.get("/login", include_in_schema=False)
def login_form(request: Request) -> Response:
    """Returns the login form, or leads to the dashboard if no token is set."""
    return login_page(200) if request.app.state.access.needs_token else RedirectResponse("./", 303)


@router.post("/login", include_in_schema=False)
async def login(request: Request) -> Response:
    """Takes the login form's token, and sets a cookie or shows the form again."""
    access: Access = request.app.state.access
    async with whole_body(request, FORM_BYTES) as body:
        token = parse_qs(body.decode(errors="replace")).get("token", [""])[0].strip()
    response = RedirectResponse("./", 303)
    if access.needs_token:
        if refused := access.check_token(request, token.encode()):
            is_wrong = refused.status_code == 401
            cause = "That token is wrong." if is_wrong else "Too many tries. Wait a minute."
            return login_page(refused.status_code, cause)
        access.sign_in(request, response, token)
        await _store_logins(request)
    return response


@router.post("/logout", status_code=303, response_class=RedirectResponse)
async def logout(request: Request) -> Response:
    """Ends the dashboard's login, on the server too."""
    if request.app.state.access.sign_out(request, response := RedirectResponse("./", 303)):
        await _store_logins(request)
    return response


async def _store_logins(request: Request) -> None:
    state = request.app.state
    await asyncio.wrap_future(state.site.hub.keep_note("logins", state.access.logins.stored))
