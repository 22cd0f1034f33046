"""The key that a new SSH host offers, for a person to confirm."""

from contextlib import ExitStack

from farm.model.device import Device
from workers.transports.known_hosts import OfferedKey, UnknownKeyError
from workers.transports.ssh_config import find_route
from workers.transports.ssh_login import log_in


def unknown_key(entry: Device) -> OfferedKey | None:
    """Logs in, up to the first host on the way that is unknown. A changed or revoked key is an error."""
    route = find_route(entry)
    try:
        with ExitStack() as resources:
            log_in(route, resources)
    except UnknownKeyError as refusal:
        return refusal.offered
    return None
