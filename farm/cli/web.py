"""The dashboard, and a run as one HTML file."""

import contextlib
import sys
from pathlib import Path
from typing import Annotated

import typer

from farm.cli.options import Inventory, RunNames, open_service
from farm.cli.output import tell
from farm.model.errors import ServiceError
from farm.model.values import format_size


def serve(
    host: Annotated[str, typer.Option(help="Any address but loopback needs a token.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = 8420,
    inventory: Inventory = None,
) -> None:
    from farm.service.server import create_server
    from farm.web.access import is_loopback
    from farm.web.server import listen, make_server, url_of

    service, is_public = open_service(inventory, on_store=True), not is_loopback(host)
    # Never an option, since other users can read a command line.
    is_closed = service.settings.web_token is not None or (
        is_public and any(each.state == "active" for each in service.tokens.every())
    )
    app = create_server(service, is_public=is_public)
    with contextlib.closing(service), listen(host, port, has_token=is_closed) as listener:
        service.start_logging()
        try:
            tell(f"Showing the store at {service.database.address}")
        except ServiceError as error:
            tell(f"warning: {error}. Pages will say so until it is back.")
        tell(f"Open {url_of(listener)}" + (", with the token as the password" if is_closed else ""))
        with contextlib.suppress(KeyboardInterrupt):
            make_server(app).run([listener])


def report(
    runs: RunNames = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", help="The file to write. Default: RUN.html, or stdout if it is piped."
        ),
    ] = None,
) -> None:
    service = open_service()
    ids = service.runs.ids_of(runs or ["last"])
    content = service.reports.html(ids).encode()
    if output == Path("-") or (output is None and not sys.stdout.isatty()):
        sys.stdout.buffer.write(content)
        return
    output = output or Path(f"{'-'.join(dict.fromkeys((ids[0], ids[-1])))}.html")
    output.write_bytes(content)
    tell(f"wrote {output} ({format_size(len(content))})")
