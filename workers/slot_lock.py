"""The lock that each slot holds on the device itself, against other stores and frozen workers.

A lock is live only while its holder runs: a script on the device, which dies with our connection.
Under `locks/` in farm's folder:

    SLOT/holder       owner, token, and the id and pid of the holder
    SLOT/OWNER.token  the newest token that the owner has shown here
    SLOT/ID.steps     the ids of the steps run under that holder; removed at release
    SLOT/teardown     a script that is still to be run here; its work folder is kept until it has
    ID.claim          someone is taking slots just now
"""

import contextlib
import random
import shlex
import threading
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass
from urllib.parse import quote, unquote

from farm.model.errors import DeviceBusyError, DeviceError, FarmError
from workers.transports.process_tree import ALIVE_FUNCTION, GRACE_SECONDS, ID_VARIABLE, KILL_FUNCTIONS
from workers.transports.protocol import Transport

SUPERSEDED_STATUS = 75
SUPERSEDED_MARK = "farm: this attempt no longer holds the lock on its slot"

_TAKE_SECONDS = 30
_REACH_SECONDS = 2
_RELEASE_SECONDS = _REACH_SECONDS + GRACE_SECONDS + 1

# Whoever makes a claim and then sees no other live one is alone. That needs no flock, which macOS
# lacks, and a claim left by the dead is safe to remove because no name is used twice.
# An engine may have filled the disk, so a write that fails is tried again after making room.
# The holder is written before the steps are read, and a guard does the reverse, so no step slips by.
_TAKE = f"""
id=${ID_VARIABLE}
[ -d "$locks" ] || mkdir -p "$locks" || exit
cd "$locks" || exit
alone() {{
    for claim in *.claim; do
        [ "$claim" != $id.claim ] && read -r pid 2>/dev/null <"$claim" || continue
        farm_alive "$pid" "${{claim%.claim}}" && return 1
        rm -f "$claim"
    done
    return 0
}}
refuse() {{ rm -f $id.claim; echo "$*"; exit; }}
write() {{ echo $2 >$1 || {{ (cd .. && empty_idle_work); echo $2 >$1; }} || refuse unwritable; }}
until write $id.claim $PPID; alone; do rm -f $id.claim; sleep $pause; done
for slot in $slots; do
    [ -d $slot ] || mkdir $slot || {{ (cd .. && empty_idle_work); mkdir $slot; }} || refuse unwritable
    newest=0
    read -r newest 2>/dev/null <$slot/$owner.token
    [ "${{newest:-0}}" -le $token ] || refuse stale $slot $newest
    read -r its_owner its_token its_id its_pid 2>/dev/null <$slot/holder || continue
    [ "$its_owner" = $owner ] && [ "$its_token" -lt $token ] && continue
    [ -f "$slot/$its_id.steps" ] && farm_alive "$its_pid" "$its_id" && refuse busy $slot "$its_owner"
done
left=
for slot in $slots; do
    write $slot/$owner.token $token
    write $slot/holder "$owner $token $id $PPID"
    for file in $slot/*.steps; do [ -f "$file" ] && left="$left $file"; done
    write $slot/$id.steps
done
kill_steps $left
rm -f $left $id.claim
pending=
for slot in $slots; do
    if [ -f $slot/teardown ]; then pending=$slot; else empty_work ../work/$slot; fi
done
echo held $id $PPID $$ $pending
exec sleep 99999999
"""

_KILL_STEPS = f"""
kill_steps() {{
    steps=
    for file; do
        while read -r step; do [ "$step" = ${ID_VARIABLE} ] || steps="$steps${{step:+|$step}}"; done <"$file"
    done
    [ -z "$steps" ] || farm_kill "${{steps#?}}"
}}
"""

# empty_idle_work, in farm's folder: empties the work folders of the slots that nobody holds. While a lock is
# being taken, neither the taker nor its owner's older token holds the slots that are asked for.
# A tear-down that is still to come keeps the small files, in which its set-up may have noted what to restore.
_EMPTY_WORK = """
empty_work() { [ ! -e "$1" ] || rm -rf "$1" || { chmod -R u+rwx "$1"; rm -rf "$1"; }; } 2>/dev/null
is_held() {
    read -r its_owner its_token its_id its_pid 2>/dev/null <"locks/$1/holder" || return
    [ "$its_id" != "$id" ] || return
    case " $slots " in *" $1 "*) [ "$its_owner" = $owner ] && [ "$its_token" -lt $token ] && return 1; esac
    [ -f "locks/$1/$its_id.steps" ] && farm_alive "$its_pid" "$its_id"
}
empty_idle_work() {
    for work in work/*; do
        [ -d "$work" ] && ! is_held "${work#work/}" || continue
        kill_steps "locks/${work#work/}"/*.steps 2>/dev/null
        is_held "${work#work/}" && continue
        if [ -f "locks/${work#work/}/teardown" ]; then find "$work" -type f -size +64k -exec rm -f {} +
        else empty_work "$work"; fi
    done
}
"""

_FUNCTIONS = KILL_FUNCTIONS + ALIVE_FUNCTION + _KILL_STEPS

EMPTY_IDLE_WORK = f"id= slots={_FUNCTIONS}{_EMPTY_WORK}empty_idle_work"
"""A script for farm's folder that frees the space that earlier attempts have left in use."""


@dataclass(frozen=True)
class SlotLock:
    guard: str
    """Shell text for the top of each step's script.

    Unless the lock is still ours, it prints SUPERSEDED_MARK on stderr and exits with SUPERSEDED_STATUS.
    It also records the step, for a successor to kill.
    """
    teardown_files: Sequence[str]
    """For each slot, where to leave a script that its next holder must run first."""
    has_teardown: bool
    """An earlier holder left one. `empty_folders` must follow it."""
    empty_folders: str
    renew: str
    """Shell text that leaves the slots as taking the lock again would, or else exits with an error."""


@dataclass(frozen=True)
class _Holder:
    id: str
    wrapper_pid: str
    script_pid: str
    has_teardown: bool


def await_release(release: threading.Thread) -> None:
    release.join(_RELEASE_SECONDS)


def _await_briefly(release: threading.Thread) -> None:
    release.join(_REACH_SECONDS)


@contextlib.contextmanager
def hold_slots(
    transport: Transport,
    folder: str,
    slots: Sequence[str],
    owner: str,
    token: int,
    on_release: Callable[[threading.Thread], None] = await_release,
) -> Iterator[SlotLock]:
    """Takes all the slots or none, kills what their last holders left running, and empties their folders.

    Raises DeviceBusyError if another holds one, and DeviceError if the owner has shown a newer token.
    `on_release` need not wait for the release: the owner's next token takes over from this one.
    """
    locks, names = f"{folder}/locks", [_word(slot) for slot in slots]
    deadline = time.monotonic() + _TAKE_SECONDS
    answers = transport.lines(
        _take_script(locks, names, owner, token), stop=lambda: time.monotonic() > deadline
    )
    try:
        holder = _await_holder(answers, locks, owner, token)
    except BaseException:
        answers.close()
        raise
    slot_folders = [f"{locks}/{name}" for name in names]
    try:
        teardown_files = [f"{each}/teardown" for each in slot_folders]
        emptying = _EMPTY_WORK + "".join(
            f"empty_work {shlex.quote(work_folder(folder, slot))}\n" for slot in slots
        )
        guard = _guard(slot_folders, holder)
        renew = guard + _forget_steps(slot_folders, holder) + emptying
        yield SlotLock(guard, teardown_files, holder.has_teardown, emptying, renew)
    except DeviceError:
        on_release = _await_briefly  # The device may be out of reach.
        raise
    finally:
        deadline = time.monotonic() + _RELEASE_SECONDS
        # On a thread, because reaching a device that has gone may take long.
        release = threading.Thread(
            target=_release, args=(transport, slot_folders, holder, answers), name="farm-release", daemon=True
        )
        release.start()
        on_release(release)


def work_folder(folder: str, slot: str) -> str:
    """Named like the slot's lock, which is how other attempts know that it is in use."""
    return f"{folder}/work/{_word(slot)}"


def _word(name: str) -> str:
    """A name made safe as a shell word and as a file name."""
    return quote(name, safe="").replace(".", "%2E").replace("-", "%2D").replace("~", "%7E")


def _take_script(locks: str, slots: Sequence[str], owner: str, token: int) -> str:
    return (
        f"exec 2>&1; locks={shlex.quote(locks)} slots='{' '.join(slots)}' owner={_word(owner)} "
        f"token={token:d} pause={random.uniform(0.01, 0.1):.3f}{_FUNCTIONS}{_EMPTY_WORK}{_TAKE}"
    )


def _await_holder(answers: Iterator[bytes], locks: str, owner: str, token: int) -> _Holder:
    complaints = []
    for answer in answers:
        line = answer.decode(errors="replace")
        match line.split():
            case ["held", holder_id, wrapper_pid, script_pid, *pending]:
                return _Holder(holder_id, wrapper_pid, script_pid, bool(pending))
            case ["busy", slot, other]:
                raise DeviceBusyError(
                    f"slot {unquote(slot)} is in use by another farm, whose FARM_HOME or database differs "
                    f"(store {unquote(other)})"
                )
            case ["stale", slot, newest]:
                raise DeviceError(
                    f"slot {unquote(slot)} has been leased again: our token is {token}, and it has seen "
                    f"{newest}. If the store was restored from a backup, delete "
                    f"{locks}/{slot}/{_word(owner)}.token on the device."
                )
            case _:
                complaints.append(line)
    reason = complaints[0] if complaints else "the device did not answer"
    raise DeviceError(f"cannot take the lock in {locks}: {reason}")


def _guard(slot_folders: Sequence[str], holder: _Holder) -> str:
    # Only builtins: a step pays for no process.
    checks = "".join(
        f" && [ -f {folder}/{holder.id}.steps ] && echo ${ID_VARIABLE} >>{folder}/{holder.id}.steps"
        f' && read -r _ _ farm_holder _ <{folder}/holder && [ "$farm_holder" = {holder.id} ]'
        for folder in map(shlex.quote, slot_folders)
    )
    return (
        f"{{ kill -0 {holder.wrapper_pid}{checks}; }} 2>/dev/null"
        f" || {{ echo {shlex.quote(SUPERSEDED_MARK)} >&2; exit {SUPERSEDED_STATUS}; }}\n"
    )


def _forget_steps(slot_folders: Sequence[str], holder: _Holder) -> str:
    """Kills what earlier steps left. Its own step stays on the list throughout, for a successor to kill."""
    files = shlex.join(f"{folder}/{holder.id}.steps" for folder in slot_folders)
    return f"""{_FUNCTIONS}kill_steps {files}
for file in {files}; do
    [ ! -f "${{file%/*}}/teardown" ] && echo ${ID_VARIABLE} >"$file.new" &&
        mv -f "$file.new" "$file" || exit 1
done
"""


def _release(
    transport: Transport, slot_folders: Sequence[str], holder: _Holder, answers: Generator[bytes, None, None]
) -> None:
    """Touches only what bears our holder's id, so it cannot harm a successor."""
    files = shlex.join(f"{folder}/{holder.id}.steps" for folder in slot_folders)
    script = (
        f"{_FUNCTIONS}kill_steps {files}\nrm -f {files}\n"
        f"farm_alive {holder.wrapper_pid} {holder.id} && kill -s KILL {holder.script_pid}"
    )
    # If the device cannot be told, hanging up frees the lock.
    with contextlib.suppress(FarmError), contextlib.closing(answers):
        transport.run(script, timeout=_RELEASE_SECONDS)
        for _ in answers:
            pass
