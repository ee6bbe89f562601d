"""`headcount serve` runs a site, with its dashboard and API."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from headcount.core import progress
from headcount.core.errors import UsageError
from headcount.core.threads import use_one_thread


def serve(
    site: Annotated[
        Path | None,
        typer.Argument(help="A site file, in TOML. By default it is site.toml, made if need be."),
    ] = None,
    demo: Annotated[bool, typer.Option("--demo", help="Run a simulated site.")] = False,
    host: Annotated[str, typer.Option(help="Any other needs HEADCOUNT_TOKEN.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535)] = 8000,
) -> None:
    """Run a whole site live, with a dashboard, alerts, history, an API and MQTT."""
    if site and demo:
        raise UsageError("Give a site file or --demo, not both.")
    use_one_thread()  # each sensor has one already
    from headcount.service import serving
    from headcount.service.demo import demo_site
    from headcount.service.editing.site_file import site_file_in

    tokens = serving.tokens_in_environment()
    with (
        serving.listening_socket(host, port, tokens) as server_socket,
        TemporaryDirectory() as folder,
    ):
        address = f"http://{f'[{host}]' if ':' in host else host}:{server_socket.getsockname()[1]}"
        path = demo_site(Path(folder)) if demo else site or site_file_in(Path())
        progress.display.set(None)
        serving.serve(
            path, server_socket, tokens, lambda: print(f"Open {address}", file=sys.stderr)
        )
