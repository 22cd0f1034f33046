"""A phone's identity, from `getprop`."""

import re
from collections.abc import Mapping

from farm.model.device import DeviceFacts

_MARKETING_NAMES = (
    "ro.product.marketname",
    "ro.vendor.oplus.market.name",
    "ro.vivo.market.name",
    "ro.config.marketing_name",
)
_SOC_NAMES = {
    "lahaina": "SM8350",
    "taro": "SM8450",
    "kalama": "SM8550",
    "pineapple": "SM8650",
    "sun": "SM8750",
    "tensor g2": "GS201",
    "zuma": "Tensor G3",
    "zumapro": "Tensor G4",
    "exynos 2400": "s5e9945",
}
_NO_SOC = {"", "unknown", "qcom"}
_SHARED_SERIAL = re.compile(r"0?123456789(0|abcdef0?|0abcdef)?|(.)\2*|unknown|null|emulator.*", re.IGNORECASE)


def parse_properties(text: str) -> dict[str, str]:
    pairs = re.findall(r"^\[([^]\n]+)\]: \[(.*)\]\r?$", text, re.MULTILINE)
    return {key: value.strip() for key, value in pairs}


def soc_of(properties: Mapping[str, str]) -> str | None:
    """One spelling for each chip: `SM8750`, `MT6989`, `GS201`, `Tensor G4`, `s5e9945`."""
    names = (properties.get(key, "") for key in ("ro.soc.model", "ro.board.platform", "ro.hardware"))
    name = next((name for name in names if name.lower() not in _NO_SOC), None)
    if name is None:
        return None
    if part := re.match(r"(sm|sdm|msm|mt|gs)[0-9]{3,4}", name, re.IGNORECASE):
        return part[0].upper()
    if name.lower().startswith("s5e"):
        return name.lower()
    if name.lower().startswith("tensor"):
        name = name.title()
    return _SOC_NAMES.get(name.lower(), name)


def phone_facts(facts: DeviceFacts, properties: Mapping[str, str]) -> DeviceFacts:
    names = (properties.get(key) for key in (*_MARKETING_NAMES, "ro.product.model"))
    serial = properties.get("ro.serialno")
    return facts.model_copy(
        update={
            "system": "android",
            "model": next(filter(None, names), None),
            "soc": soc_of(properties),
            "os": properties.get("ro.build.fingerprint") or None,
            "hardware_id": serial if serial and not _SHARED_SERIAL.fullmatch(serial) else None,
            "simulated": facts.simulated or properties.get("ro.farm.simulated") == "1",
        }
    )
