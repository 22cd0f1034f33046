"""The dashboard, and a run as one HTML file."""

import contextlib
import sys
from pathlib import Path
from typing import Annotated

import typer

from farm.cli.options import RunName, open_service
from farm.cli.output import tell
from farm.model.errors import ServiceError
from farm.report.wording import size


def serve(
    host: Annotated[str, typer.Option(help="Any address but loopback needs FARM_WEB_TOKEN.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = 8420,
) -> None:
    from farm.web.app import create_app
    from farm.web.server import listen, make_server, url_of

    service = open_service()
    # Never an option, since other users can read a command line.
    token = service.settings.web_token
    app = create_app(lambda: service.database, token=token)
    with contextlib.closing(service), listen(host, port, has_token=token is not None) as listener:
        service.start_logging()
        try:
            tell(f"Showing the store at {service.database.address}")
        except ServiceError as error:
            tell(f"warning: {error}. Pages will say so until it is back.")
        tell(f"Open {url_of(listener)}" + (", with the token as the password" if token else ""))
        with contextlib.suppress(KeyboardInterrupt):
            make_server(app).run([listener])


def report(
    run: RunName = "last",
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", help="The file to write. Default: RUN.html, or stdout if it is piped."
        ),
    ] = None,
) -> None:
    service = open_service()
    run = service.runs.id_of(run)
    content = service.reports.html(run).encode()
    if output == Path("-") or (output is None and not sys.stdout.isatty()):
        sys.stdout.buffer.write(content)
        return
    output = output or Path(f"{run}.html")
    output.write_bytes(content)
    tell(f"wrote {output} ({size(len(content))})")
