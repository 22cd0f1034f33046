"""What `farm lab` starts, and the environment that it gives to the user's shell or command."""

import os
import shlex
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

from farm.config.settings import load_settings
from farm.lab import accelerator_build, foreground, standins, tools
from farm.lab.errors import LabError
from farm.lab.fleet import FARM, Fleet
from farm.lab.lab import Lab
from farm.lab.power import Power
from farm.lab.services import Postgres, Redis

WORKER = "local"
DEVICES_WELCOME = """\
This is the lab. Its devices are virtual, and their results are marked as simulated.
  phone-a, phone-b   Android phones on the real adbd; phone-a overheats during its first load
  atlas-1            an Ascend server with two NPUs, on the real sshd"""
ACCELERATOR_WELCOME = """\
Each has an accelerator for llama.cpp, RPC0, which really computes; one kernel of phone-b's is broken."""
FLEET_WELCOME = """\
PostgreSQL, Redis, a scheduler and the worker `{worker}` are running, and their store ends with them.
Their logs are in {root}. For another terminal: . {env_file}"""
_NO_ACCELERATORS = "This machine cannot host the accelerators: {}"
FIRST_STEPS = "Try `farm status`, or `farm init` and `farm submit jobs/smollm.yaml`. `exit` ends the lab."


def set_up() -> None:
    tools.require_namespaces()
    for program in tools.PROGRAMS:
        print(f"{program:13} {tools.find(program).path}")
    try:
        print(f"{'llama.cpp':13} {accelerator_build.build()}")
    except LabError as reason:
        print(_NO_ACCELERATORS.format(reason), file=sys.stderr)


def run(command: list[str], *, devices: bool, accelerator: bool, fleet: bool) -> int:
    """The exit status of the command, or else of a shell."""
    _leave_real_fleet()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="farm-shell-")))
        programs = [_write_launcher(folder / "bin")]
        env, welcome = dict[str, str](), []
        if devices:
            for name in ("ANDROID_SERIAL", "ANDROID_ADB_SERVER_HOST", "ANDROID_ADB_SERVER_ADDRESS"):
                os.environ.pop(name, None)
            lab = stack.enter_context(Lab())
            env |= _add_devices(lab)
            programs.append(tools.find("adb").path.parent)
            welcome.append(DEVICES_WELCOME)
            # Its build is most of what the lab would fetch, and few jobs need it.
            if (accelerator or accelerator_build.location().exists()) and _add_accelerators(lab):
                env["ACCELERATOR_BUILD"] = str(accelerator_build.location())
                welcome.append(ACCELERATOR_WELCOME)
        env["PATH"] = os.pathsep.join([*map(str, programs), os.environ.get("PATH", os.defpath)])
        if fleet:
            env = stack.enter_context(_local_fleet(folder, env)).env
            env_file = _write_variables(folder / "fleet.env", env)
            welcome.append(FLEET_WELCOME.format(worker=WORKER, root=folder, env_file=env_file))
        if command:
            return foreground.run(command, env)
        print(*welcome, FIRST_STEPS, sep="\n", file=sys.stderr)
        if fleet and not sys.stdin.isatty():
            return _stay_until_stopped()
        # An interactive shell ignores SIGTERM.
        return foreground.run([os.environ.get("SHELL") or "/bin/sh"], env, stop_signal=signal.SIGHUP)


def _leave_real_fleet() -> None:
    """Else a job that is submitted in the lab would run on that fleet's devices, or alert its team."""
    settings = load_settings()
    if settings.url or settings.is_fleet or settings.webhook_url:
        named = "fleet" if settings.url or settings.is_fleet else "webhook"
        print(f"Your settings name a {named}, which the lab does not use.", file=sys.stderr)
        for service in ("", "DATABASE_", "BROKER_", "ARTIFACT_", "WEBHOOK_"):
            os.environ.pop(f"FARM_{service}URL", None)
        os.environ.update(
            FARM_CONFIG=os.devnull, FARM_HOME=str(settings.home), FARM_INVENTORY=str(settings.inventory)
        )


def _write_launcher(folder: Path) -> Path:
    """A folder whose `farm` is this one, however it was installed or started."""
    folder.mkdir()
    (folder / "farm").write_text(f'#!/bin/sh\nexec {shlex.join(FARM)} "$@"\n')
    (folder / "farm").chmod(0o755)
    return folder


def _add_devices(lab: Lab) -> dict[str, str]:
    """The variables that lead farm, adb and the example jobs to them."""
    lab.add_phone("phone-a", tags=["flagship"], model="Lab Phone A").throttle_next_load()
    lab.add_phone("phone-b", tags=["flagship"], model="Lab Phone B", power=Power(rails="dumpsys"))
    lab.add_server("atlas-1", npus=2)
    inventory = lab.write_inventory(lab.root / "inventory.yaml")
    return {**lab.env, **standins.variables(lab.root / "standins"), "FARM_INVENTORY": str(inventory)}


def _add_accelerators(lab: Lab) -> bool:
    """Whether that worked. The rest of the lab is of use without them."""
    try:
        accelerators = {name: lab.add_accelerator(device) for name, device in lab.devices.items()}
    except LabError as reason:
        print(_NO_ACCELERATORS.format(reason), file=sys.stderr)
        return False
    accelerators["phone-b"].break_kernel("MUL_MAT", weights="q4_0")
    return True


@contextmanager
def _local_fleet(folder: Path, env: Mapping[str, str]) -> Iterator[Fleet]:
    with (
        Postgres() as postgres,
        Redis() as redis,
        Fleet(folder, postgres.create_database(), redis.url, {**env, "FARM_WORKER": WORKER}) as fleet,
    ):
        fleet.start("scheduler")
        fleet.start(WORKER)
        fleet.await_ready()
        sync = [*FARM, "inventory", "sync"]
        subprocess.run(sync, env={**os.environ, **fleet.env}, stdin=subprocess.DEVNULL, stdout=sys.stderr)
        yield fleet


def _write_variables(file: Path, env: Mapping[str, str]) -> Path:
    file.touch(mode=0o600)  # It holds the passwords.
    file.write_text("".join(f"export {name}={shlex.quote(value)}\n" for name, value in env.items()))
    return file


def _stay_until_stopped() -> int:
    """The command line turns SIGTERM and SIGHUP into KeyboardInterrupt too."""
    try:
        while True:
            signal.pause()
    except KeyboardInterrupt:
        return 0
