import threading
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from farm.model.errors import UserError
from farm.scheduler.cron import next_slot
from farm.scheduler.schedules import Firings, claim_due, why_not_now
from farm.store import runs, schedules
from farm.store.schedules import Schedule
from tests.jobs import eventually
from tests.scheduler.stage import LEASE, spec

DAY = 86400
BERLIN = ZoneInfo("Europe/Berlin")


@pytest.fixture
def night(stage):
    stage.add_device("phone")
    schedule = Schedule(
        "night",
        "0 2 * * *",
        "UTC",
        "job.yaml",
        b"",
        {},
        3600,
        False,
        next_slot("0 2 * * *", "UTC", stage.now),
    )
    stage.change(schedules.save, schedule)
    return schedule


def fire(stage, plan=None):
    """One step of a scheduler that has just started. Returns how many runs there are then."""
    Firings(stage.database, plan or (lambda _: stage.plan(spec())), lease_seconds=LEASE).step()
    eventually(lambda: not stage.change(schedules.in_planning))
    return len(stage.change(lambda tx: runs.newest(tx, limit=99)))


def finish_run(stage):
    stage.finish(stage.step()[0])


def test_a_slot_fires_once_across_restarts_and_a_clock_that_is_set_back(stage, night):
    assert fire(stage) == 0
    stage.now = night.next_at + 5
    assert (fire(stage), fire(stage)) == (1, 1)
    finish_run(stage)
    stage.now = night.next_at - 600
    assert fire(stage) == 1
    stage.now = night.next_at + 5
    assert fire(stage) == 1
    stage.now += DAY
    assert fire(stage) == 2


def test_missed_slots_catch_up_once(stage, night):
    stage.now = night.next_at + 5.5 * DAY
    assert fire(stage) == 1
    finish_run(stage)
    assert fire(stage) == 1


def test_a_clock_that_was_far_ahead_does_not_stall_the_schedule(stage, night):
    stage.now = night.next_at + 400 * DAY
    fire(stage)
    finish_run(stage)
    stage.now = night.next_at + 600
    fire(stage)
    stage.now += DAY
    assert fire(stage) == 2


def test_runs_do_not_pile_up(stage, night):
    stage.now = night.next_at
    fire(stage)
    stage.now += DAY
    assert fire(stage) == 1
    assert stage.change(schedules.last_firing, "night").detail == "its run r1 has not ended"


def test_a_slot_whose_scheduler_died_while_planning_is_taken_over(stage, night):
    stage.now = night.next_at
    assert len(stage.change(lambda tx: list(claim_due(tx)))) == 1
    stage.now += LEASE + 1
    assert fire(stage) == 1


def test_a_scheduler_that_thaws_after_being_taken_over_starts_no_second_run(stage, night):
    stage.now = night.next_at
    thaw, threads = threading.Event(), []

    def frozen_plan(_):
        threads.append(threading.current_thread())
        thaw.wait()
        return stage.plan(spec())

    Firings(stage.database, frozen_plan, lease_seconds=LEASE).step()
    stage.now += LEASE + 1
    assert fire(stage) == 1
    thaw.set()
    eventually(lambda: threads)[0].join()
    assert fire(stage) == 1


def test_a_job_that_cannot_be_planned_leaves_its_reason(stage, night):
    def broken(_):
        raise UserError("job.yaml:3: no such build")

    stage.now = night.next_at
    assert fire(stage, broken) == 0
    assert stage.change(schedules.last_firing, "night").detail == "job.yaml:3: no such build"


@pytest.mark.parametrize(
    "eve", [datetime(2027, 3, 27, 12, tzinfo=BERLIN), datetime(2027, 10, 30, 12, tzinfo=BERLIN)]
)
def test_a_time_that_summer_time_skips_or_repeats_comes_due_once_that_night(eve):
    minutes = range(int(eve.timestamp()), int(eve.timestamp()) + DAY, 600)
    slots = {next_slot("30 2 * * *", "Europe/Berlin", at) for at in minutes}
    assert sorted((datetime.fromtimestamp(at, BERLIN).date() - eve.date()).days for at in slots) == [1, 2]


@pytest.mark.parametrize("cron", ["nightly", "61 2 * * *", "0 2 30 2 *", "* * * * * *", ""])
def test_a_bad_cron_line_is_refused_with_an_example(cron):
    with pytest.raises(UserError, match=r"30 2 \* \* \*"):
        next_slot(cron, "UTC", 0)


def test_a_slot_whose_planning_hangs_fails_after_the_deadline_and_frees_its_schedule(stage, night):
    release = threading.Event()
    firings = Firings(stage.database, lambda _: release.wait() and stage.plan(spec()), lease_seconds=LEASE)
    stage.now = night.next_at
    firings.step()
    assert stage.change(why_not_now, "night") == "its last slot is still being prepared"
    stage.now += night.deadline + 60
    firings.step()
    assert stage.change(why_not_now, "night") is None
    release.set()
