"""What a phone's /sys and dumpsys say, given its profile and its temperatures."""

from farm.lab.profiles import Cluster, Profile
from farm.lab.thermal import Thermal

SKIN_THRESHOLDS = (39.0, 43.0, 45.0, 46.5, 52.0, 60.0)
IDLE_KHZ = 384000
CPU = "sys/devices/system/cpu"


def fixed_files(profile: Profile, host_cores: int) -> dict[str, str]:
    cores = profile.clusters[-1].cpus.stop
    files = {f"{CPU}/{name}": f"0-{cores - 1}" for name in ("online", "possible", "present")}
    # llama.cpp counts these to choose its threads, and more threads than real cores would only spin.
    for core in range(min(cores, host_cores)):
        files[f"{CPU}/cpu{core}/topology/thread_siblings"] = f"{1 << core:02x}"
    for cluster in profile.clusters:
        files[f"{policy(cluster)}/related_cpus"] = " ".join(map(str, cluster.cpus))
        files[f"{policy(cluster)}/cpuinfo_max_freq"] = str(cluster.top_khz)
        files[f"{policy(cluster)}/cpuinfo_min_freq"] = str(IDLE_KHZ)
        files[f"{policy(cluster)}/scaling_governor"] = "schedutil"
    for number, zone in enumerate(profile.zones):
        files[f"sys/class/thermal/thermal_zone{number}/type"] = zone.name
        if not isinstance(zone.source, str):
            files[f"sys/class/thermal/thermal_zone{number}/temp"] = str(zone.source or 0)
    return files


def unreadable_paths(profile: Profile) -> list[str]:
    if not profile.sensors_readable:
        return ["sys/class/thermal", f"{CPU}/cpufreq"]
    return [
        f"sys/class/thermal/thermal_zone{number}/temp"
        for number, zone in enumerate(profile.zones)
        if zone.source is None
    ]


def changing_files(
    profile: Profile, thermal: Thermal, loaded: bool, battery_level: int, plugged: bool
) -> dict[str, str]:
    nodes = {
        "chip": round(thermal.chip, 1),
        "gpu": round((thermal.chip + thermal.body) / 2, 1),
        "body": round(thermal.body, 1),
        "battery": round((thermal.body + thermal.physics.ambient) / 2, 1),
    }
    files = {
        f"sys/class/thermal/thermal_zone{number}/temp": str(round(nodes[zone.source] * zone.per_degree))
        for number, zone in enumerate(profile.zones)
        if isinstance(zone.source, str)
    }
    for cluster in profile.clusters:
        cap = round(cluster.top_khz * profile.idle_cap * thermal.cap)
        files[f"{policy(cluster)}/scaling_max_freq"] = str(cap)
        files[f"{policy(cluster)}/scaling_cur_freq"] = str(cap if loaded else IDLE_KHZ)
    files["lab/dumpsys/battery"] = _battery(
        battery_level, nodes["battery"] * profile.sensors_readable, plugged
    )
    files["lab/plugged"] = str(plugged).lower()
    if profile.thermal_service != "absent":
        files["lab/dumpsys/thermalservice"] = _thermal_service(nodes, profile.thermal_service == "live")
    return files


def policy(cluster: Cluster) -> str:
    return f"{CPU}/cpufreq/policy{cluster.cpus.start}"


def _battery(level: int, degrees: float, plugged: bool) -> str:
    return f"""Current Battery Service state:
  AC powered: false
  USB powered: {str(plugged).lower()}
  Wireless powered: false
  status: {2 if plugged else 3}
  health: 2
  present: true
  level: {level}
  scale: 100
  voltage: 4210
  temperature: {round(degrees * 10)}
  technology: Li-ion"""


def _thermal_service(nodes: dict[str, float], live: bool) -> str:
    if not live:
        return (
            "IsStatusOverride: false\nThermal Status: 0\nCached temperatures:\nHAL Ready: true\n"
            "HAL connection:\n\tThermalHAL 1.0 connected: yes\n"
            "Current temperatures from HAL:\nCurrent cooling devices from HAL:"
        )
    status = sum(nodes["body"] >= threshold for threshold in SKIN_THRESHOLDS)
    hot, cold = ", ".join(["NaN", *map(str, SKIN_THRESHOLDS)]), ", ".join(["NaN"] * 7)
    # The cached values are stale on purpose, as on a real phone.
    return f"""IsStatusOverride: false
Thermal Status: {status}
Cached temperatures:
\tTemperature{{mValue=74.8, mType=0, mName=CPU6, mStatus=0}}
\tTemperature{{mValue=38.6, mType=3, mName=skin, mStatus=0}}
HAL Ready: true
HAL connection:
\tThermalHAL AIDL 2  connected: yes
Current temperatures from HAL:
\tTemperature{{mValue=22.0, mType=8, mName=socd, mStatus=0}}
\tTemperature{{mValue={nodes["chip"]}, mType=0, mName=CPU6, mStatus=0}}
\tTemperature{{mValue={nodes["gpu"]}, mType=1, mName=GPU0, mStatus=0}}
\tTemperature{{mValue={nodes["battery"]}, mType=2, mName=battery, mStatus=0}}
\tTemperature{{mValue={nodes["body"]}, mType=3, mName=skin, mStatus={status}}}
Current cooling devices from HAL:
Temperature static thresholds from HAL:
\tTemperatureThreshold{{mType=3, mName=skin, mHotThrottlingThresholds=[{hot}], \
mColdThrottlingThresholds=[{cold}]}}"""
