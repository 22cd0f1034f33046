"""Readings of the inventory's `power_meter`, a command that runs on the worker's own computer."""

import re
import shlex
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from statistics import fmean

from farm.model.device import Device
from farm.model.energy import PowerSample
from farm.model.errors import FarmError
from workers.transports.protocol import connect

_WATTS = re.compile(rb"\s*([0-9]{1,9}(?:\.[0-9]*)?(?:[eE][-+]?[0-9]{1,2})?) ?W?\s*")
_ENDED = b"::farm status "


@contextmanager
def metering(command: str, period: float, record: Callable[[PowerSample], None]) -> Iterator[None]:
    """A command that ends is run again. Its other output is never kept, since it may hold a secret."""
    script = (
        f"while :; do sh -c {shlex.quote(command)} 2>/dev/null </dev/null; "
        f"printf '\\n{_ENDED.decode()}%s\\n' $?; sleep {period:.2f} || sleep 1 || exit; done"
    )
    ended = threading.Event()

    def follow() -> None:
        watts: list[float] = []
        due, has_read = 0.0, False
        try:
            with (
                closing(connect(Device(transport="local"))) as host,
                closing(host.lines(script, stop=ended.is_set)) as lines,
            ):
                for line in lines:
                    now = time.time()
                    # No running device draws nothing, but many scripts print 0 when a reading fails.
                    if (found := _WATTS.fullmatch(line)) and float(found[1]):
                        watts.append(float(found[1]))
                        has_read = True
                    elif line.startswith(_ENDED) and not has_read:
                        status = line.removeprefix(_ENDED).strip()[:3].decode(errors="replace")
                        record(PowerSample(at=now, detail=f"it exited with {status}"))
                    if watts and now >= due:
                        # A blend of a slow meter's old and new value would pass for one more refresh.
                        value = fmean(watts) if len(set(watts)) > 2 else watts[-1]
                        record(PowerSample(at=now, values=(value,)))
                        watts, due = [], now + period
        except FarmError as error:
            record(PowerSample(at=time.time(), detail=str(error)))

    reader = threading.Thread(target=follow, name="power-meter", daemon=True)
    reader.start()
    try:
        yield
    finally:
        ended.set()
        reader.join()  # The next task may need the meter's port.
