"""A fleet's services, and keeping it running."""

from pathlib import Path
from typing import Annotated

import typer

from farm.cli.options import AsJson, Inventory, open_farm
from farm.model.errors import ServiceError, UserError

MetricsPort = Annotated[
    int | None, typer.Option(min=1, max=65535, help="Offer Prometheus metrics on loopback.")
]


def scheduler(inventory: Inventory = None, metrics_port: MetricsPort = None) -> None:
    """Hand tasks to workers, and fire schedules."""
    import structlog

    from farm.api import Farm
    from farm.cli.schedule import plan_schedule
    from workers.fleet.scheduler_service import run_scheduler

    farm = Farm(inventory=inventory, notify=lambda text: structlog.get_logger().info(text))
    farm.start_logging("info")
    run_scheduler(farm.settings, lambda due: plan_schedule(farm, due), metrics_port)


def worker(
    name: Annotated[
        str | None, typer.Option(help="As in the inventory's `worker`. Default: the host's name.")
    ] = None,
    metrics_port: MetricsPort = None,
) -> None:
    """Run attempts on this host's devices."""
    from workers.fleet.worker_service import run_worker

    farm = open_farm()
    farm.start_logging("info")
    run_worker(farm.settings, (name or "").strip() or farm.settings.worker, metrics_port)


def queue(
    limit: Annotated[int, typer.Option("--limit", "-n", min=1, max=100_000, help="How many tasks.")] = 50,
    as_json: AsJson = False,
) -> None:
    """Say why each task waits."""
    from dataclasses import asdict

    from farm.cli.output import print_json, print_table, tell
    from farm.model.result import SCHEMA
    from farm.report.queue import queue_table, waiting_tasks

    with open_farm().database.read() as tx:
        waiting = waiting_tasks(tx, limit=limit + 1)
    if as_json:
        print_json({"schema": SCHEMA, "tasks": [asdict(each) for each in waiting[:limit]]})
    elif waiting:
        print_table(queue_table(waiting[:limit]))
    if not waiting or len(waiting) > limit:
        tell("More tasks wait: raise --limit." if waiting else "No task is waiting.")


def status(as_json: AsJson = False) -> None:
    """Show services, devices, runs and schedules. Exits 1 if any needs attention."""
    from farm.cli.output import print_json
    from farm.cli.status_text import print_status
    from farm.report.status import read_status

    farm = open_farm()
    with farm.database.read() as tx:
        found = read_status(tx)
    problems = list(found.problems(is_fleet=farm.settings.is_fleet))
    if farm.settings.is_fleet:
        from workers.fleet.broker import Broker

        try:
            Broker(farm.settings.broker_url).check()
        except (ServiceError, UserError) as error:
            problems.insert(0, str(error))
    if as_json:
        print_json(found.as_json() | {"problems": problems})
    else:
        print_status(farm.database.address, found, problems)
    raise typer.Exit(1 if problems else 0)


def gc(
    older_than: Annotated[str, typer.Option(help="Remove what has not been used for this long.")] = "30d",
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would go.")] = False,
) -> None:
    """Remove old logs and cached files. Results are kept."""
    from farm.cli.output import say
    from farm.model.values import read_duration
    from farm.report.wording import size
    from workers.gc import collect_garbage

    farm, seconds = open_farm(), read_duration("--older-than", older_than)
    for freed in collect_garbage(farm.settings, seconds, dry_run=dry_run):
        say(f"{'would free' if dry_run else 'freed'} {size(freed.bytes)}: {freed.what}")


def move_store(
    source: Annotated[
        Path | None, typer.Argument(help="An embedded store. Default: $FARM_HOME/farm.db")
    ] = None,
) -> None:
    """Copy an embedded store into the database of FARM_DATABASE_URL."""
    from farm.cli.output import say
    from farm.report.wording import counted
    from farm.store.database import open_database
    from farm.store.maintenance import copy_store

    farm = open_farm()
    path = source or farm.settings.home / "farm.db"
    if farm.database.is_sqlite:
        raise UserError("set FARM_DATABASE_URL to the PostgreSQL database that is to receive the store.")
    if not path.is_file():
        raise UserError(f"{path}: no embedded store is there. Name its farm.db.")
    moved = copy_store(open_database(f"sqlite:///{path}"), farm.database)
    say(f"Copied {counted(moved, 'run')} to {farm.database.address}. {path} is unchanged.")
