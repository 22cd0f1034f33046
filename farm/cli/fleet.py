"""A fleet's services, and keeping it running."""

from pathlib import Path
from typing import Annotated

import structlog
import typer

from farm.cli.options import Inventory, open_service
from farm.cli.output import say
from farm.model.values import format_size, read_duration
from farm.report.wording import counted

MetricsPort = Annotated[
    int | None, typer.Option(min=1, max=65535, help="Offer Prometheus metrics on loopback.")
]


def scheduler(inventory: Inventory = None, metrics_port: MetricsPort = None) -> None:
    from workers.fleet.scheduler_service import run_scheduler

    service = open_service(inventory, notify=lambda text: structlog.get_logger().info(text), on_store=True)
    service.start_logging("info")
    run_scheduler(service.settings, service.schedules.plan, metrics_port)


def worker(
    name: Annotated[
        str | None, typer.Option(help="As in the inventory's `worker`. Default: the host's name.")
    ] = None,
    metrics_port: MetricsPort = None,
) -> None:
    from workers.fleet.worker_service import run_worker

    service = open_service(on_store=True)
    service.start_logging("info")
    run_worker(service.settings, (name or "").strip() or service.settings.worker, metrics_port)


def gc(
    older_than: Annotated[str, typer.Option(help="Remove what has not been used for this long.")] = "30d",
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would go.")] = False,
) -> None:
    from workers.gc import collect_garbage

    service, seconds = open_service(on_store=True), read_duration("--older-than", older_than)
    for freed in collect_garbage(service.settings, seconds, dry_run=dry_run):
        say(f"{'would free' if dry_run else 'freed'} {format_size(freed.bytes)}: {freed.what}")


def move_store(
    source: Annotated[
        Path | None, typer.Argument(help="An embedded store. Default: $FARM_HOME/farm.db")
    ] = None,
) -> None:
    service = open_service(on_store=True)
    path = source or service.settings.home / "farm.db"
    moved, address = service.imports.copy_store(path)
    say(f"Copied {counted(moved, 'run')} to {address}. {path} is unchanged.")
