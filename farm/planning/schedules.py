"""A job as a schedule keeps it."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from tzlocal import get_localzone_name

from farm.config.document import Document
from farm.config.job import looks_secret
from farm.config.yaml_tree import read_bytes
from farm.model.errors import UserError
from farm.model.values import read_duration
from farm.planning.job_file import JobFile, read_job
from farm.scheduler.cron import next_slot, zone_named
from farm.store.schedules import Schedule

_DEFAULT_DEADLINE = 12 * 3600


@dataclass(frozen=True)
class ScheduleOptions:
    cron: str
    time_zone: str | None = None
    deadline: str | None = None


def new_schedule(
    file: JobFile,
    name: str | None,
    variables: Mapping[str, str],
    timing: ScheduleOptions,
    *,
    newest: bool,
    now: float,
) -> Schedule:
    path = file.document.path.absolute()
    text = read_bytes(path)
    for variable, value in variables.items():
        if looks_secret(variable, value) or variable in file.document.secrets:
            raise UserError(
                f"--set {variable} looks like a secret, and a schedule is stored. "
                "Put it in the scheduler's environment instead."
            )
    cron, zone = " ".join(timing.cron.split()), zone_named(timing.time_zone or get_localzone_name() or "UTC")
    deadline = read_duration("--deadline", timing.deadline) if timing.deadline else file.job.deadline
    return Schedule(
        name=(name or "").strip() or file.name,
        cron=cron,
        time_zone=zone,
        job=str(path),
        # A URL written into the file may hold a credential. Then only the file itself will do.
        job_text=b"" if looks_secret("", text.decode(errors="replace").replace("\0", "")) else text,
        variables=dict(variables),
        deadline=deadline or _DEFAULT_DEADLINE,
        newest=newest,
        next_at=next_slot(cron, zone, now),
    )


def scheduled_job(schedule: Schedule) -> JobFile:
    """The file as it is now; on a host that lacks it, as it was when the schedule was added."""
    path = Path(schedule.job)
    text = read_bytes(path) if path.exists() or not schedule.job_text else schedule.job_text
    return read_job(Document.from_bytes(path, text, schedule.variables))
