"""What a phone's gauge, rails and RAPL counters say of its draw."""

import base64

from farm.lab.power import Power, Supply

VOLTS = 4.21
CHARGER_WATTS = 7.5
_MICROAMPERE_HOURS = 4_200_000
_RAILS = {"[S2M_VDD_CPUCL2]:CPU(BIG)": 0.6, "[S7M_VDD_TPU]:TPU": 0.1, "[VSYS_PWR_DISPLAY]:Display": 0.3}
# With the share of the draw that each counts. The packages together are the whole.
_ZONES = {"0": ("package-0", 0.7), "0:0": ("core", 0.5), "1": ("package-1", 0.3), "2": ("psys", 1.3)}
_RAPL_RANGE = 20_000_000  # µJ; so small that it wraps every few seconds


def power_files(power: Power, supply: Supply, plugged: bool, battery: str) -> dict[str, str]:
    """`battery` is the battery service's dump, to which the gauge adds its lines."""
    watts = supply.sensed_watts - CHARGER_WATTS * plugged
    current = round(power.discharging * watts / VOLTS * power.per_ampere)
    battery += f"\n  Charge counter: {round(_MICROAMPERE_HOURS - supply.sensed_joules / VOLTS / 0.0036)}"
    files = {}
    match power.gauge:
        case "service":
            files["lab/current_now"] = str(current)
        case "kernel":
            files["sys/class/power_supply/battery/current_now"] = str(current)
        case "samsung":
            battery += f"\n  current now: {current}"
        case "oplus":
            own = f"  Charger voltage : 0\n  Battery current : {current}"
            battery = f"Current OPLUS Battery Service state:\n{own}\n{battery}"
    files["lab/dumpsys/battery"] = battery
    microjoules = supply.sensed_joules * 1e6 + 1e9
    if power.rails == "dumpsys":
        files["lab/dumpsys/android.hardware.power.stats.IPowerStats/default"] = _power_stats(microjoules)
    elif power.rails == "perfetto":
        files["lab/trace"] = base64.b64encode(_trace(microjoules)).decode()
    for zone, (name, share) in _ZONES.items() if power.rapl else ():
        own_files = {"name": name, "max_energy_range_uj": _RAPL_RANGE}
        own_files["energy_uj"] = round(microjoules * share) % _RAPL_RANGE
        files |= {f"sys/class/powercap/intel-rapl:{zone}/{key}": str(text) for key, text in own_files.items()}
    return files


def _power_stats(microjoules: float) -> str:
    rails = (f"  {name:>32}   {microjoules * share / 1000:14.2f} mWs" for name, share in _RAILS.items())
    return "\n".join(
        [
            "============= PowerStats HAL 2.0 energy consumers ==============",
            f"{'TPU':12} : {microjoules / 10_000:14.2f} mWs",
            "========== End of PowerStats HAL 2.0 energy consumers ==========\n",
            "============= PowerStats HAL 2.0 energy meter ==============",
            f"  {'Channel':>32}   {'Cumulative Energy':>18}",
            *rails,
            "========== End of PowerStats HAL 2.0 energy meter ==========",
        ]
    )


def _trace(microjoules: float) -> bytes:
    """Two packets in Perfetto's protobuf format: the rails' names, and their readings."""
    names = (_field(1, _field(1, at) + _field(2, name.encode())) for at, name in enumerate(_RAILS))
    readings = (
        _field(2, _field(1, at) + _field(2, 1000) + _field(3, round(microjoules * share)))
        for at, share in enumerate(_RAILS.values())
    )
    return b"".join(_field(1, _field(8, 10**9) + _field(40, b"".join(each))) for each in (names, readings))


def _field(number: int, value: int | bytes) -> bytes:
    if isinstance(value, int):
        return _varint(number << 3) + _varint(value)
    return _varint(number << 3 | 2) + _varint(len(value)) + value


def _varint(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + _varint(value >> 7)
