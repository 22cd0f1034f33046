import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress

import pytest

from farm.model.errors import DeviceBusyError, DeviceError
from tests.transports.targets import AWKWARD, eventually, remote, shared_lab, target, transport
from workers.slot_lock import SUPERSEDED_MARK, SUPERSEDED_STATUS, hold_slots
from workers.transports.protocol import ConnectionLostError, never

__all__ = ["shared_lab", "target", "transport"]


@pytest.fixture
def folder(target):
    return f"{target.folder}/{AWKWARD}"


@pytest.fixture
def hold(transport, folder):
    return lambda owner, token, slots=("main",): hold_slots(transport, folder, slots, owner, token)


def is_ours(transport, lock):
    done = transport.run(f"set -eu\n{lock.guard}echo ran")
    outcome = (done.exit_status, done.stdout, done.stderr.decode())
    assert outcome in [(0, b"ran\n", ""), (SUPERSEDED_STATUS, b"", f"{SUPERSEDED_MARK}\n")]
    return done.exit_status == 0


def can_take(hold, owner):
    with suppress(DeviceBusyError), hold(owner, 1):
        return True
    return False


def leave_daemon(target):
    """A script that ends normally, once a sleeper has got out of its session."""
    return (
        f"cd {target.folder}; setsid sh -c ': >out; exec {target.sleep}' >/dev/null 2>&1 &\n"
        "until [ -e out ]; do sleep 0.01; done"
    )


def test_another_owner_waits_until_the_release(transport, hold):
    with hold(AWKWARD, 7) as lock:
        with pytest.raises(DeviceBusyError) as busy, hold("other", 8):
            pass
        assert AWKWARD in str(busy.value)
        assert is_ours(transport, lock)
    assert not is_ours(transport, lock)
    assert can_take(hold, "other")


def test_slots_are_taken_all_or_none(transport, hold):
    with hold("a", 1, ["npu1"]):
        with pytest.raises(DeviceBusyError, match="npu1"), hold("b", 9, ["npu0", "npu1"]):
            pass
        with hold("b", 1, ["npu0", "npu2"]) as lock:
            assert is_ours(transport, lock)


def test_of_many_contenders_exactly_one_wins(hold):
    all_tried = threading.Barrier(5, timeout=60)

    def contend(owner):
        with ExitStack() as stack:
            stack.callback(all_tried.wait)
            with suppress(DeviceBusyError), hold(owner, 1, ["npu0", "npu1"]):
                stack.close()
                return True
        return False

    with ThreadPoolExecutor(5) as pool:
        assert sum(pool.map(contend, "abcde")) == 1


def test_a_newer_token_kills_what_the_older_left_in_that_slot_alone(transport, target, hold):
    with ThreadPoolExecutor() as pool, hold("a", 1, ["npu1"]) as neighbour, ExitStack() as frozen:
        old = frozen.enter_context(hold("a", 2, ["npu0"]))
        with closing(transport.lines(f"{neighbour.guard}echo up; {target.sleep}", stop=never)) as beside:
            next(beside)
            step = pool.submit(transport.run, old.guard + target.tree)
            eventually(lambda: target.sleepers() == 7)
            with hold("a", 3, ["npu0"]) as new:
                assert isinstance(step.exception(), ConnectionLostError)
                eventually(lambda: target.sleepers() <= 1)
                assert not is_ours(transport, old)
                frozen.close()
                assert is_ours(transport, new)
                assert is_ours(transport, neighbour)
                assert target.sleepers() == 1


def test_an_older_token_is_refused_even_after_the_release(hold):
    with hold("a", 2**31 - 1):
        pass
    assert can_take(hold, "b")
    with pytest.raises(DeviceError, match="leased again") as refusal, hold("a", 5):
        pass
    assert not isinstance(refusal.value, DeviceBusyError)


def test_the_release_kills_what_a_step_left_behind(transport, target, hold):
    with hold("a", 1) as lock:
        transport.run(lock.guard + leave_daemon(target))
        eventually(target.sleepers)
    eventually(lambda: not target.sleepers())
    if target.handle:
        eventually(lambda: not target.handle.processes())


def test_a_child_that_shares_nothing_dies_and_a_stranger_in_its_folder_lives(transport, target, hold):
    hide = f"cd /; setsid /usr/bin/env -i {target.sleep} </dev/null >/dev/null 2>&1 &"
    with closing(transport.lines(f"cd {target.folder}; echo up; {target.sleep}", stop=never)) as stranger:
        next(stranger)
        with hold("a", 1) as lock:
            wait = f"cd {target.folder}; until [ -e seen ]; do sleep 0.02; done"
            done = transport.run(
                f"{lock.guard}({hide})\n{wait}",
                stop=lambda: target.sleepers() == 2 and (target.seen_from_here / "seen").touch(),
            )
            assert (done.exit_status, target.sleepers()) == (0, 2)
        eventually(lambda: target.sleepers() <= 1)
        assert target.sleepers() == 1


def test_taking_a_slot_empties_its_work_folder_alone(target, hold):
    work = target.seen_from_here / AWKWARD / "work"
    for slot in ("npu0", "npu1"):
        (work / slot / "sealed").mkdir(parents=True)
        (work / slot / "sealed/file").touch()
    (work / "npu0/sealed").chmod(0o500)
    with hold("a", 1, ["npu0"]):
        assert [path.name for path in work.iterdir()] == ["npu1"]


def test_a_killed_holder_frees_the_lock_and_its_leftovers_die(target, folder, hold):
    code = f"""
from workers.slot_lock import hold_slots
with hold_slots(transport, {folder!r}, ["main"], "a", 1) as lock:
    transport.run(lock.guard + {leave_daemon(target)!r})
    transport.run(lock.guard + {target.sleep!r})
"""
    with target.other_process(code) as holder:
        eventually(lambda: target.sleepers() == 2)
        assert not can_take(hold, "b")
        holder.kill()
    eventually(lambda: can_take(hold, "b"))
    eventually(lambda: not target.sleepers())


@remote
def test_a_cut_link_frees_the_lock_and_the_release_does_not_raise(target, hold):
    with ExitStack() as held:
        held.enter_context(hold("a", 1))
        with target.cut_off():
            eventually(lambda: not target.handle.processes())
            held.close()
    assert can_take(hold, "b")


def test_records_from_before_a_reboot_hold_nothing_though_their_pid_is_in_use(target, hold):
    slot = target.seen_from_here / AWKWARD / "locks/main"
    slot.mkdir(parents=True)
    (slot / "holder").write_text("a 1 0123abcd 1\n")
    (slot / "0123abcd.steps").write_text("4567abcd\n")
    (slot.parent / "89abcdef.claim").write_text("1\n")
    assert can_take(hold, "b")
    assert sorted(path.name for path in slot.parent.rglob("*")) == ["b.token", "holder", "main"]


def test_a_folder_that_cannot_be_made_is_named(target, hold):
    (target.seen_from_here / AWKWARD).touch()
    with pytest.raises(DeviceError, match=r"cannot take the lock.*Not a directory"), hold("a", 1):
        pass
