from farm.model.plan import PlannedTask
from farm.model.task import ThermalPolicy
from farm.report.queue import waiting_tasks
from farm.store import attempts, devices, runs, workers
from tests.scheduler.stage import LEASE, judged, spec

THROTTLED = judged("throttled", retry="heat")
LOST = judged("lost", "device-lost", "lost")


def test_every_free_slot_gets_a_task_and_no_slot_gets_two(stage):
    stage.add_device("phone")
    stage.add_device("atlas", ("npu0", "npu1"))
    stage.submit(*[spec()] * 5)
    sent = stage.step()
    assert sorted((each.device, *each.slots) for each in sent) == [
        ("atlas", "npu0"),
        ("atlas", "npu1"),
        ("phone", "main"),
    ]
    assert stage.step() == []
    [following] = stage.finish(sent[0])
    assert (following.device, following.slots) == (sent[0].device, sent[0].slots)
    assert following.token > sent[0].token


def test_a_higher_priority_goes_first_and_equals_go_by_age(stage):
    stage.add_device("phone")
    nightly, first, second = (stage.submit(spec(), priority=priority) for priority in (-10, 0, 0))
    order, sent = [], stage.step()
    while sent:
        order.append(sent[0].run_id)
        sent = stage.finish(sent[0])
    assert order == [first, second, nightly]


def test_the_device_that_holds_the_model_is_preferred_and_then_the_one_that_has_rested_longest(stage):
    for name in "abc":
        stage.add_device(name)
    stage.submit(spec("x"), spec("y"), spec("z"))
    x, y, z = stage.step()
    for attempt in (z, x, y):
        stage.finish(attempt)
    stage.submit(spec("y"), spec("new"))
    assert [each.device for each in stage.step()] == [y.device, z.device]


def test_a_task_for_two_npus_is_not_starved_by_those_for_one(stage):
    stage.add_device("atlas", ("npu0", "npu1"))
    stage.submit(spec(), spec(), spec(params={"npus": 2}), spec(), spec())
    one, other = stage.step()
    assert stage.finish(one) == []
    [wide] = stage.finish(other)
    assert wide.slots == ("npu0", "npu1")


def test_heat_is_retried_within_its_budget_and_a_failure_is_not(stage):
    stage.add_device("phone")
    run = stage.submit(spec(thermal=ThermalPolicy(retries=2)), spec())
    [attempt] = stage.step()
    for _ in range(3):
        [attempt] = stage.finish(attempt, THROTTLED)
    assert stage.finish(attempt, judged("failed")) == []
    assert stage.outcomes(run) == [("throttled", 3), ("failed", 1)]


def test_a_throttled_task_moves_to_an_identical_device(stage):
    stage.add_device("a")
    stage.add_device("b")
    stage.submit(spec())
    [first] = stage.step()
    [second] = stage.finish(first, THROTTLED)
    assert second.device != first.device


def test_a_silent_worker_loses_its_lease_and_its_late_result_counts_for_nothing(stage):
    stage.add_device("phone")
    run = stage.submit(spec())
    [frozen] = stage.step()
    [second] = stage.wait(LEASE + 2)
    assert not stage.deliver(frozen, judged("failed"))
    stage.finish(second)
    assert stage.outcomes(run) == [("ok", 2)]


def test_a_late_result_counts_if_the_task_has_not_been_leased_again(stage):
    stage.add_device("phone")
    run = stage.submit(spec())
    [slow] = stage.step()
    stage.change(devices.set_health, "phone", "offline")
    assert stage.wait(LEASE + 2) == []
    stage.finish(slow)
    assert stage.outcomes(run) == [("ok", 1)]


def test_a_worker_whose_lease_has_run_out_gets_nothing_until_it_is_heard_again(stage):
    stage.add_device("phone")
    stage.submit(spec())
    stage.wait(LEASE + 1)
    stage.now += 1
    assert stage.scheduler.step() == []
    assert [each.number for each in stage.step()] == [2]


def test_an_unclaimed_attempt_is_sent_again_and_can_be_claimed_and_delivered_only_once(stage):
    stage.add_device("phone")
    run = stage.submit(spec())
    [unheard] = stage.step(claim=False)
    [again] = stage.wait(5)
    assert again.id == unheard.id
    assert stage.change(attempts.claim, again.id, "w") is None
    stage.finish(again)
    assert not stage.deliver(again, judged("failed"))
    assert stage.outcomes(run) == [("ok", 1)]


def test_a_device_that_keeps_losing_attempts_is_quarantined_and_its_task_moves_on(stage):
    stage.add_device("flaky")
    stage.add_device("sound")
    stage.change(devices.disable, "sound", "for now")
    stage.submit(spec())
    for _ in range(3):
        stage.change(devices.set_health, "flaky", "online")
        stage.finish(stage.step()[0], LOST)
    assert stage.device("flaky").health == "quarantined"
    stage.change(devices.disable, "sound", None)
    assert [each.device for each in stage.step()] == ["sound"]


def test_a_good_attempt_ends_a_row_of_losses_even_if_the_next_loss_is_settled_with_it(stage):
    stage.add_device("atlas", ("npu0", "npu1"))
    stage.submit(spec(), spec())
    good, lost = sorted(stage.step(), key=lambda attempt: attempt.id)
    for _ in range(2):
        stage.change(devices.count_loss, "atlas")
    stage.deliver(good)
    stage.finish(lost, LOST)
    assert stage.device("atlas").health == "offline"
    assert stage.change(devices.count_loss, "atlas") == 2


def test_a_broken_model_never_quarantines_a_device(stage):
    stage.add_device("phone")
    stage.submit(*[spec()] * 6)
    sent = stage.step()
    while sent:
        sent = stage.finish(sent[0], judged("failed"))
    assert stage.device("phone").health == "online"


def test_a_busy_device_costs_no_attempt(stage):
    stage.add_device("phone")
    run = stage.submit(spec())
    stage.finish(stage.step()[0], judged("lost", "device-busy", "lost"))
    stage.finish(stage.wait(2)[0])
    assert stage.outcomes(run) == [("ok", 1)]


def test_the_benchmark_of_a_wrong_model_is_wrong_without_running(stage):
    stage.add_device("phone")
    run = stage.submit(spec(kind="correctness"), PlannedTask(spec(), 0, waits_for=(0,)))
    assert stage.finish(stage.step()[0], judged("wrong")) == []
    assert stage.outcomes(run) == [("wrong", 1), ("wrong", 0)]


def test_a_deadline_ends_a_run_that_waits_for_a_reserved_device_and_the_queue_says_why(stage):
    stage.add_device("phone")
    stage.change(devices.reserve, "phone", "mei", stage.now + 3600)
    run = stage.submit(spec(), deadline=5)
    stage.step()
    stage.change(workers.check_in, "s", "scheduler")
    assert "phone is reserved by mei" in stage.change(waiting_tasks)[0].reason
    assert stage.wait(6) == []
    assert stage.outcomes(run) == [("lost", 0)]
    assert stage.change(runs.unfinished) == []


def test_cancelling_ends_what_waits_and_tells_what_runs_to_stop(stage):
    stage.add_device("phone")
    run = stage.submit(spec(), spec())
    [running] = stage.step()
    stage.change(runs.cancel, run)
    assert stage.change(attempts.heartbeat, {running.id: ()}) == {running.id: "cancelled"}
    assert stage.finish(running, THROTTLED) == []
    assert stage.outcomes(run) == [("cancelled", 1), ("cancelled", 0)]
