import pytest

from farm.model.device import DeviceFacts
from workers.platforms.android.dumpsys import ThermalService, parse_battery, parse_thermal_service
from workers.platforms.android.properties import parse_properties, phone_facts, soc_of
from workers.platforms.battery import Battery

THERMAL = """IsStatusOverride: false
Thermal Status: 2
Cached temperatures:
\tTemperature{mValue=88.0, mType=0, mName=CPU0, mStatus=0}
\tTemperature{mValue=47.0, mType=3, mName=skin, mStatus=3}
HAL Ready: true
HAL connection:
\tThermalHAL 2.0 connected: yes
Current temperatures from HAL:
\tTemperature{mValue=90.0, mType=8, mName=socd, mStatus=5}
\tTemperature{mValue=99.0, mType=7, mName=ocp_cpu1, mStatus=0}
\tTemperature{mValue=NaN, mType=1, mName=GPU, mStatus=0}
\tTemperature{mValue=41.100002, mType=13, mName=AP, mStatus=0}
\tTemperature{mValue=0.0, mType=2, mName=SUBBAT, mStatus=0}
\tTemperature{mValue=33.5, mType=3, mName=SKIN, mStatus=0}
Current cooling devices from HAL:
\tCoolingDevice{mValue=60, mType=0, mName=fan}"""
BATTERY = """Current OPLUS Battery Service state:
  level: 5
  PhoneTemp: 450
Current Battery Service state:
  AC powered: false
  USB powered: true
  Capacity level: 3
  status: 4
  level: 61
  scale: 100
  temperature: 312
  history level:12 temperature:440
  level: 9"""


def test_only_current_temperatures_of_a_temperatures_type_count():
    assert parse_thermal_service(THERMAL) == ThermalService(True, 2, 41.1, 33.5, None)


@pytest.mark.parametrize(
    "text",
    [
        THERMAL.replace("Override: false", "Override: true"),
        THERMAL.replace("Ready: true", "Ready: false"),
        THERMAL.replace("Status: 2", "Status: -2147483648"),
        THERMAL.replace("Status: 2", "Status: 0").replace("HAL 2.0", "HAL 1.0"),
        "Can't find service: thermalservice",
    ],
)
def test_a_status_that_means_nothing_is_missing(text):
    assert parse_thermal_service(text).status is None


def test_a_vendors_battery_lines_are_passed_over():
    assert parse_battery(BATTERY) == Battery(31.2, 61, True)


def test_a_frozen_battery_is_missing():
    frozen = BATTERY.replace("  AC", "  (UPDATES STOPPED -- use 'reset' to restart)\n  AC")
    assert parse_battery(frozen) is None


@pytest.mark.parametrize(
    ("model", "board", "soc"),
    [("", "sun", "SM8750"), ("MT6789V/CD", "", "MT6789"), ("unknown", "zuma", "Tensor G3"), ("", "", None)],
)
def test_a_soc_has_one_spelling(model, board, soc):
    assert soc_of({"ro.soc.model": model, "ro.board.platform": board, "ro.hardware": "qcom"}) == soc


@pytest.mark.parametrize(("serial", "expected"), [("7f3a", "7f3a"), ("0123456789ABCDEF", None), ("", None)])
def test_a_shared_serial_identifies_no_phone(serial, expected):
    properties = parse_properties(f"[ro.product.model]: [A [5G]]\n[ro.serialno]: [{serial}]")
    facts = phone_facts(DeviceFacts(platform="android"), properties)
    assert (facts.model, facts.hardware_id, facts.simulated) == ("A [5G]", expected, False)
