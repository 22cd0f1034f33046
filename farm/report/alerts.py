"""When a scheduled run has ended: raise its alerts, once, and post them."""

import structlog

from farm.model.errors import ServiceError, UserError
from farm.model.ids import show_id
from farm.report.outcome import read_run
from farm.store import alerts, runs
from farm.store.database import Database
from farm.store.runs import RunRecord

GIVE_UP_AFTER = 6 * 3600

_SHORTEST_PAUSE = 60
_LONGEST_PAUSE = 1800

log = structlog.get_logger()


def report_finished_runs(database: Database, webhook_url: str | None) -> None:
    """One query when there is nothing to do. Several schedulers may call it at once."""
    with database.read() as tx:
        due = [runs.get(tx, run_id) for run_id in alerts.runs_to_report(tx)]
    for run in due:
        if _raise_alerts(database, run) and (not webhook_url or _post(database, run, webhook_url)):
            with database.write() as tx:
                alerts.end_report(tx, run.id)


def _raise_alerts(database: Database, run: RunRecord) -> bool:
    """False if another scheduler has taken the run."""
    from farm.report.history.new_alerts import new_alerts

    new = new_alerts(database, run) if run.report_retry_at is None else []
    with database.write() as tx:
        # Pausing for as long as has passed doubles the pause with each try.
        pause = min(max(tx.now - (run.ended_at or 0), _SHORTEST_PAUSE), _LONGEST_PAUSE)
        if not alerts.claim_report(tx, run.id, pause):
            return False
        alerts.add(tx, new, by_run=run.id)
    for alert in new:
        log.warning("alert", run=show_id("run", run.id), kind=alert.kind, message=alert.message)
    return True


def _post(database: Database, run: RunRecord, webhook_url: str) -> bool:
    """False if it should be tried again."""
    from farm.report.webhook import Webhook

    with database.read() as tx:
        raised, summary = alerts.raised_by(tx, [run.id]), read_run(tx, run)
        is_last_try = tx.now - (run.ended_at or 0) >= GIVE_UP_AFTER
    try:
        if raised:
            Webhook(webhook_url).post(summary, raised)
    except (ServiceError, UserError) as error:
        log.warning("webhook failed", run=summary.id, reason=str(error), tries_again=not is_last_try)
        return is_last_try
    return True
