"""Jobs that run on a cron line."""

from collections.abc import Mapping, Sequence

from farm.model.errors import UserError
from farm.model.plan import Plan
from farm.planning.job_file import JobFile
from farm.planning.schedules import ScheduleOptions, new_schedule, scheduled_job
from farm.report.schedules import ScheduleState, schedule_states
from farm.scheduler.schedules import as_scheduled, why_not_now
from farm.service import Requests
from farm.service.routes import route
from farm.store import schedules, workers
from farm.store.schedules import Schedule


class Schedules(Requests):
    def add(
        self,
        file: JobFile,
        name: str | None,
        variables: Mapping[str, str],
        timing: ScheduleOptions,
        *,
        newest: bool,
        replace: bool,
    ) -> tuple[Schedule, bool]:
        """Also returns whether a scheduler is there to fire it."""
        with self._database.write() as tx:
            added = new_schedule(file, name, variables, timing, newest=newest, now=tx.now)
            if not replace and any(each.name == added.name for each in schedules.every(tx)):
                raise UserError(
                    f"there is already a schedule '{added.name}'. Pass --replace, or another --name."
                )
            schedules.save(tx, added)
            return added, any(each.alive and each.role == "scheduler" for each in workers.every(tx))

    @route("GET", "/schedules")
    def states(self) -> Sequence[ScheduleState]:
        with self._database.read() as tx:
            return schedule_states(tx)

    def remove(self, name: str) -> None:
        with self._database.write() as tx:
            schedules.remove(tx, schedules.get(tx, name).name)

    def run_now(self, name: str) -> str:
        with self._database.read() as tx:
            due, obstacle = schedules.get(tx, name), why_not_now(tx, name)
        if obstacle:
            raise UserError(f"{name} cannot run now: {obstacle}. Wait for it, or use `farm cancel`.")
        return self._service.jobs.enqueue(as_scheduled(self.plan(due), due), schedule=name)

    def plan(self, due: Schedule) -> Plan:
        file = scheduled_job(due)
        return self._service.jobs.plan(file, refresh=due.newest, purpose="schedule", within=due.deadline)
