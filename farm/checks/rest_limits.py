"""How warm a device is, by its own platform's idea of cool and of hot."""

import math
from collections.abc import Mapping
from functools import cache
from typing import Literal

from farm.config.plugins import load_plugin
from farm.model.errors import UserError
from farm.model.heat import RestLimits

Warmth = Literal["warm", "hot"]


@cache
def rest_limits(platform: str) -> RestLimits:
    """A platform that is not installed here, or that a log does not name, has none."""
    try:
        limits = getattr(load_plugin("platform", platform), "rest_limits", None)
    except UserError:
        limits = None
    return limits if isinstance(limits, RestLimits) else RestLimits(cool={}, hot={})


def warmth(platform: str, temperatures: Mapping[str, float]) -> dict[str, Warmth]:
    """By sensor. Those that are cool are left out."""
    if not temperatures:
        return {}
    limits = rest_limits(platform)
    return {
        sensor: "hot" if degrees > limits.hot.get(sensor, math.inf) else "warm"
        for sensor, degrees in temperatures.items()
        if degrees > limits.cool.get(sensor, math.inf)
    }
