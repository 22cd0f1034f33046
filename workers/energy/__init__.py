"""Reads a device's power while its engine decodes."""

from typing import TYPE_CHECKING

from farm.model.energy import EnergyRecord
from farm.sdk.kind import RunningAttempt

if TYPE_CHECKING:
    from workers.attempt.assignment import Progress
    from workers.devices.connection import Connection


def measure_energy(attempt: RunningAttempt, connection: "Connection", progress: "Progress") -> EnergyRecord:
    raise NotImplementedError
