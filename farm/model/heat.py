"""Sensor readings, and what farm learns from them about a device."""

from typing import Literal

from farm.model.values import Frozen

Processor = Literal["cpu", "gpu", "npu"]


class Clock(Frozen):
    """One CPU cluster, GPU or NPU. Whatever cannot be read is None, never zero."""

    name: str
    processor: Processor
    top_mhz: float | None = None
    """The hardware's top, or an NPU's rated clock."""
    cap_mhz: float | None = None
    current_mhz: float | None = None
    load: float | None = None
    """From 0 to 1."""
    cores: int | None = None


class Reading(Frozen):
    at: float
    """Unix time on the worker's clock."""
    chip_c: float | None = None
    """The hottest live CPU, GPU or NPU sensor."""
    npus: dict[str, tuple[float, float]] = {}
    """On a server, each NPU's own temperature and the time at which it was read, by slot."""
    skin_c: float | None = None
    battery_c: float | None = None
    status: int | None = None
    """Android's thermal status, 0 to 6. None where it is absent or overridden."""
    clocks: tuple[Clock, ...] = ()
    battery_percent: float | None = None
    plugged: bool | None = None
    power_saver: bool | None = None
    wakefulness: str | None = None
    """Android's word: `Awake`, `Dreaming` (a screen saver), `Dozing` or `Asleep`."""
    last_sleep_ms: int | None = None
    """When the phone last went to sleep, on its own clock."""
    engine_peak_bytes: int | None = None
    covers_tree: bool = False
    """That peak is of the engine's whole process tree. An earlier farm sampled only its first process."""
    engine_device_bytes: int | None = None
    """What its processes hold on the leased NPUs."""
    strangers: tuple[str, ...] = ()
    """Other people's processes on the leased NPUs."""
    fault: str | None = None
    """The device's own word that it is unfit, such as an NPU's `Critical` health."""

    @property
    def temperatures(self) -> dict[str, float]:
        sensors = {"chip": self.chip_c, "skin": self.skin_c, "battery": self.battery_c}
        return {name: value for name, value in sensors.items() if value is not None}

    @property
    def body_c(self) -> float | None:
        return self.battery_c if self.skin_c is None else self.skin_c

    @property
    def is_asleep(self) -> bool:
        return self.wakefulness in ("Dozing", "Asleep")

    @property
    def caps(self) -> dict[str, float]:
        return {clock.name: clock.cap_mhz for clock in self.clocks if clock.cap_mhz}


class RestLimits(Frozen):
    """A platform's temperatures by sensor (`chip`, `skin`, `battery`), for a device under no load."""

    cool: dict[str, float]
    """At or below these, an uncapped device may start at once."""
    hot: dict[str, float]
    """Above these it is not at rest, however steady it reads."""


class IdleState(Frozen):
    """How a slot reads when it has fully rested."""

    temperatures: dict[str, float] = {}
    caps: dict[str, float] = {}


class HeatRecord(Frozen):
    """What one attempt's heat means for the attempts after it."""

    start: dict[str, float] = {}
    rested: bool = False
    floors: dict[str, float] = {}
    """The lowest that each working clock was held to, in MHz. Empty when none was held back."""
    speeds: dict[str, float] = {}
    from_cold: bool = False
    """This attempt proved that the device is held to these floors even from a rested start."""


class WarmStart(Frozen):
    """The temperatures from which a slot's last throttled attempt began."""

    temperatures: dict[str, float]
    at: float


class Warming(Frozen):
    """How one benchmark warmed its phone. The body is the skin, or else the battery."""

    work: str
    """A hash of what it ran, but for its parameters."""
    sizes: dict[str, int] = {}
    params: dict[str, str] = {}
    """A hash of each other parameter's value."""
    seconds: float
    curve: tuple[tuple[float, float, float], ...]
    """Seconds, chip and body: at its start, and then for as long as nothing held it back."""
    held_at: float | None = None
    """The chip's temperature when something first did."""
    capped_at: float | None = None
    """Its temperature at the first cap, even one too slight for the verdict `throttled`."""
    slowed_unseen: bool = False
    """Its repeats became slower, though no sensor showed why."""


class HeatHistory(Frozen):
    """What was known before an attempt began."""

    idle: IdleState | None = None
    cold_floors: dict[str, float] = {}
    too_warm: dict[str, float] = {}
    """A start that has lately proved too warm on this slot, for this task or another."""
    throttled: tuple[HeatRecord, ...] = ()
    """This task's earlier throttled attempts on this slot, oldest first."""


class GateRecord(Frozen):
    """How the wait before an attempt ended."""

    reading: Reading
    waited: float = 0
    rested: bool = False
    idle: IdleState | None = None
    unmet: tuple[str, ...] = ()
    """What still held the device back when the wait was given up."""
    forecast_c: float | None = None
    """The chip's expected peak, if that is what let the attempt start."""
