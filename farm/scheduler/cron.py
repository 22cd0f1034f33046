"""When a cron line next comes due in its time zone."""

from datetime import datetime
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError

from farm.model.errors import UserError, did_you_mean


def zone_named(name: str) -> str:
    """The zone's own spelling."""
    zones = {zone.lower(): zone for zone in available_timezones()}
    if name.strip().lower() not in zones:
        hint = did_you_mean(name, zones.values()) or " Write it like Asia/Shanghai or UTC."
        raise UserError(f"'{name}' is no time zone.{hint}")
    return zones[name.strip().lower()]


def next_slot(cron: str, time_zone: str, after: float) -> float:
    """A time that the clocks skip comes due right after the jump, and one that they repeat only once."""
    try:
        # The library would take a sixth field for seconds.
        if len(cron.split()) != 5:
            raise CronSimError("It needs five fields")
        slots = CronSim(cron, datetime.fromtimestamp(after, ZoneInfo(time_zone)))
        return next(at for slot in slots if (at := slot.timestamp()) > after)
    except (CronSimError, StopIteration) as error:
        problem = str(error) or "It never comes due"
        raise UserError(
            f"'{cron}' is no cron line: {problem}. For 02:30 each night, write '30 2 * * *'."
        ) from None
