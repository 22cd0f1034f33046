"""From an inventory entry to its transport."""

from farm.config.settings import load_settings
from farm.model.device import Device
from workers.transports.protocol import Transport

# However short the lease, a busy device needs time to answer.
_LEAST_PATIENCE = 5.0


def connect(device: Device) -> Transport:
    """Touches nothing yet: the first call on the transport connects."""
    if device.transport == "adb":
        from workers.transports.adb import AdbTransport

        return AdbTransport(device.serial or "", device.adb_server, _patience())
    if device.transport == "ssh":
        from workers.transports.ssh import SshTransport

        return SshTransport(device, _patience())
    from workers.transports.local import LocalTransport

    return LocalTransport()


def _patience() -> float:
    return max(load_settings().lease, _LEAST_PATIENCE)
