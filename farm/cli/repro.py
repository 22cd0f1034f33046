"""Repeating a task without farm."""

from farm.cli.formats import print_text
from farm.cli.options import TaskName, open_farm
from farm.model.errors import UserError


def repro(task: TaskName) -> None:
    """Print the plain adb, ssh or sh commands that repeat a task."""
    from farm.artifacts.cache import Cache
    from farm.report.task import task_detail
    from farm.store import devices
    from workers.repro import repro_script

    farm = open_farm()
    with farm.database.read() as tx:
        detail = task_detail(tx, task)
        ran = [each for each in detail.attempts if each.evidence and each.evidence.steps]
        device = devices.find(tx, ran[-1].record.device_id or "") if ran else None
    if source := detail.result.source:
        raise UserError(f"{detail.result.task} was imported from {source}, so its commands are not known.")
    if device is None:
        raise UserError(
            f"{task} has no commands to repeat: its engine has not run, or `farm gc` has removed the "
            f"evidence. See `farm show {task}`."
        )
    print_text([repro_script(detail.result, ran[-1], device.entry, Cache(farm.settings.cache))])
