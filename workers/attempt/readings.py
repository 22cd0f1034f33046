"""What an attempt reads of its device: before it measures, while it waits for the cool, and meanwhile."""

import time
from collections.abc import Sequence

from farm.model.errors import DeviceBusyError, DeviceFaultError
from farm.model.heat import Reading
from workers.attempt.assignment import Progress
from workers.devices.connection import Connection

_MOST_SAMPLES = 4000
_FRESH_SECONDS = 0.2


class Readings:
    def __init__(self, connection: Connection, slots: Sequence[str], progress: Progress) -> None:
        self._connection = connection
        self._slots = slots
        self._progress = progress
        self.trace: list[Reading] = []
        self.has_background = False
        """From the start of a background step, the processes on the NPU are the attempt's own."""

    @property
    def summary(self) -> str:
        temperatures = self._progress.reading.temperatures.items() if self._progress.reading else ()
        return ", ".join(f"{name} {value:.1f} °C" for name, value in temperatures)

    def fresh(self) -> Reading:
        last = self._progress.reading
        return last if last and time.time() - last.at < _FRESH_SECONDS else self.read()

    def read(self) -> Reading:
        return self.accept(self._connection.platform.read(self._slots))

    def accept(self, reading: Reading) -> Reading:
        """Raises if it shows that the device is in use or faulty."""
        self._progress.reading = reading
        if reading.strangers and not self.has_background:
            raise DeviceBusyError(f"{', '.join(self._slots)} is in use by {', '.join(reading.strangers)}")
        if reading.fault:
            raise DeviceFaultError(reading.fault)
        return reading

    def sampled(self, reading: Reading) -> None:
        if len(self.trace) >= _MOST_SAMPLES:
            del self.trace[::2]
        self.trace.append(reading)
        # Samples leave the battery out, to be cheap.
        before = self._progress.reading
        charge = before.model_dump(include={"battery_percent", "plugged"}) if before else {}
        self._progress.reading = reading.model_copy(update=charge)
        self._progress.report("running", self.summary)
