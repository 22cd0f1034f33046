"""The CANN environment, which a shell that ssh starts for one command does not have."""

import re
import shlex

from farm.model.device import Device
from farm.model.errors import UserError
from workers.platforms.identity import path_word
from workers.platforms.probe import Sections, first_match

_USUAL_PLACES = " ".join(
    f"{root}/{toolkit}/set_env.sh"
    for root in ("/usr/local/Ascend", '"$HOME"/Ascend')
    for toolkit in ("ascend-toolkit", "cann")
)
# set_env.sh needs bash and a step's shell may be dash, so bash runs it once and the outcome is kept.
_CAPTURE = """for f in {places}; do [ -r "$f" ] && break; f=; done
[ -n "$f" ] && bash -c 'env -0; printf "\\0"; f=$1; set --; . "$f" >&2; env -0' bash "$f" </dev/null"""
_VERSIONS = """for d in "${f%/*}/latest" "${f%/*}" "$ASCEND_HOME_PATH"; do
  cat "$d"/*-linux/ascend_toolkit_install.info "$d/version.cfg"
done"""
_SHELLS_OWN = {"_", "PWD", "OLDPWD", "SHLVL"}


def cann_commands(device: Device) -> dict[str, str]:
    places = path_word(device.cann_env) if device.cann_env else _USUAL_PLACES
    return {"environment": _CAPTURE.format(places=places), "toolkit": _VERSIONS, "set_env": 'echo "$f"'}


def exports(device: Device, answers: Sections) -> str:
    """Shell lines that set what set_env.sh sets. None are needed where a container's image has set it all."""
    if device.cann_env and not answers["set_env"]:
        raise UserError(
            f"'cann_env' names {device.cann_env}, which cannot be read on the server. "
            "Give the path of CANN's set_env.sh there."
        )
    before, _, after = answers["environment"].partition("\0\0")
    if answers["set_env"] and not after:
        raise UserError(f"bash could not source {answers['set_env']} on the server. Try it there by hand.")
    unchanged = set(before.split("\0"))
    changes = (entry.partition("=") for entry in after.split("\0") if entry not in unchanged)
    return "".join(
        f"export {name}={shlex.quote(_without_empty_entries(name, value))}\n"
        for name, _, value in sorted(changes)
        if re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name) and name not in _SHELLS_OWN
    )


def _without_empty_entries(name: str, value: str) -> str:
    """Adding to an unset path leaves an empty entry, which would mean the step's working folder."""
    return ":".join(filter(None, value.split(":"))) if name.endswith("PATH") else value


def toolkit_version(text: str) -> str | None:
    return first_match(r"^version=(.*)", text) or first_match(r"^toolkit_running_version=\[.*:(.*)\]", text)
