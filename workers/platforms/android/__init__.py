"""A phone that is not rooted, on which any sensor may be missing or lie."""

import math
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

from farm.model.device import Device, DeviceFacts
from farm.model.errors import DeviceError
from farm.model.heat import Reading, RestLimits
from workers.platforms.android import power, screen
from workers.platforms.android.properties import parse_properties, phone_facts
from workers.platforms.android.sensors import DISCOVERY, POWER, PhoneSensors, choose_sensors
from workers.platforms.identity import basic_facts, identity_commands, path_word
from workers.platforms.power import PowerSensor
from workers.platforms.probe import LOG_LIMIT, probe
from workers.platforms.sampler import sampler_script, sampling
from workers.platforms.sysfs import BOOT_ID
from workers.transports.protocol import DISPOSABLE, Transport

FOLDER = "/data/local/tmp/farm"
BOOT_SECONDS = 180

_BRIEF_SAMPLES = 2
_JUST_NOW_SECONDS = 0.2

# The phone takes an age from its own clock, and Unix time has no zone, so neither need match the worker's.
# mksh's own arithmetic has 32 bits, which a clock set past 2038 overflows.
_LOGCAT = """now=${{EPOCHREALTIME:-$(date +%s).000}}
from=$((${{now%.*}} - {age}))
[ $from -gt 0 ] || from=$(expr ${{now%.*}} - {age})
logcat -d -v threadtime -b main -b system -b crash -T "$from.${{now#*.}}" 2>/dev/null
"""


class Android:
    rest_limits = RestLimits(
        cool={"chip": 45, "skin": 35, "battery": 36}, hot={"chip": 60, "skin": 40, "battery": 42}
    )

    def __init__(self, device: Device, transport: Transport) -> None:
        self._device = device
        self._transport = transport
        self._folder = path_word(device.folder or FOLDER)
        self._sensors: PhoneSensors | None = None
        self._latest: Reading | None = None
        self._prepared: str | None = None
        """What the phone said of its screen after `prepare`."""
        self._power_after_step: tuple[float, str] = (0, "")
        """When logcat was last read, and what the phone said of its sleep in the same round trip."""

    def identify(self) -> DeviceFacts:
        answers = probe(self._transport, identity_commands(self._folder) | {"properties": "getprop"})
        return phone_facts(basic_facts(self._device, answers), parse_properties(answers["properties"]))

    def boot_id(self) -> str | None:
        return probe(self._transport, {"boot": BOOT_ID})["boot"] or None

    def read(self, slots: Sequence[str]) -> Reading:
        awake = {"awake": screen.is_kept_awake(self._folder)}
        sensors = self._sensors or self._discover()
        answers = probe(self._transport, sensors.all_commands | awake)
        if sensors.are_stale(answers):
            sensors = self._discover()
            answers = probe(self._transport, sensors.all_commands | awake)
            self._prepared = None
        if answers["awake"] != self._prepared:  # Another farm that shares the phone may have restored it.
            self._prepared = None
        reading = self._latest = sensors.reading(answers, time.time())
        if reading.is_asleep and self._prepared is not None:
            probe(self._transport, {"screen": screen.WAKE})
        return reading

    @contextmanager
    def watch(self, slots: Sequence[str], pid_file: str, record: Callable[[Reading], None]) -> Iterator[None]:
        sensors = self._sensors or self._discover()
        script = DISPOSABLE + sampler_script(pid_file, sensors.fast_commands, sensors.slow_commands)
        last: deque[Reading] = deque(maxlen=_BRIEF_SAMPLES + 1)

        def keep(reading: Reading) -> None:
            last.append(reading)
            record(reading)

        with sampling(self._transport, script, sensors.sample, keep):
            yield
        # Its sleep is sampled seldom. Only a brief run on a charger is spared one more question.
        if len(last) > (_BRIEF_SAMPLES if self._latest and self._latest.plugged else 0):
            with suppress(DeviceError):
                at, said = self._power_after_step
                is_fresh = said and time.time() - at < _JUST_NOW_SECONDS
                now = sensors.sample(
                    {"power": said} if is_fresh else probe(self._transport, POWER), time.time()
                )
                state = now.model_dump(include={"wakefulness", "last_sleep_ms"})
                if now.wakefulness and state != last[-1].model_dump(include=set(state)):
                    record(last[-1].model_copy(update=state | {"at": now.at}))

    def power_sensor(self, slots: Sequence[str]) -> PowerSensor | None:
        return power.find_sensor(self._transport)

    def beside_a_meter(self, slots: Sequence[str]) -> PowerSensor | None:
        return power.charging_sensor()

    def preamble(self, slots: Sequence[str]) -> str:
        # adbd shields its children from the kernel's killer, so too large a model could kill the phone.
        return "{ echo 1000 >/proc/self/oom_score_adj; } 2>/dev/null || :\n"

    def prepare(self) -> None:
        if self._prepared is None:
            commands = {
                "screen": screen.keep_awake(self._folder),
                "awake": screen.is_kept_awake(self._folder),
            }
            self._prepared = probe(self._transport, commands)["awake"]

    def restore(self) -> None:
        self._prepared = None
        probe(self._transport, {"screen": screen.put_back(self._folder)})

    def system_log(self, since: float) -> bytes:
        # A tenth of a second more, for the command's way to the phone.
        age = max(math.ceil(time.time() - since + 0.1), 1)
        done = self._transport.run(
            f"{{ {screen.STATE}; }} >&2 2>/dev/null &\n{_LOGCAT.format(age=age)}wait", limit=LOG_LIMIT
        )
        self._power_after_step = time.time(), done.stderr.decode(errors="replace")
        return done.stdout

    def recover(self, *, reboot: bool) -> None:
        """The transport connects again by itself. Raises DeviceError if the phone stays away."""
        before = self.boot_id()
        if not reboot:
            return
        with suppress(DeviceError):
            if self._transport.run("reboot").exit_status in (1, 126, 127):
                return
        deadline = time.monotonic() + BOOT_SECONDS
        while not self._has_booted_since(before):
            if time.monotonic() > deadline:
                raise DeviceError(f"the phone has not come back {BOOT_SECONDS} s after a reboot.")
            time.sleep(0.5)

    def _has_booted_since(self, boot_id: str | None) -> bool:
        try:
            answers = probe(
                self._transport, {"boot": BOOT_ID, "done": "getprop sys.boot_completed || echo 1"}
            )
        except DeviceError:
            return False
        return answers["boot"] != boot_id and answers["done"] == "1"

    def _discover(self) -> PhoneSensors:
        self._sensors = choose_sensors(probe(self._transport, DISCOVERY))
        return self._sensors
