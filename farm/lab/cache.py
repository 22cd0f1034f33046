"""Where the lab keeps what it downloads and builds."""

import os
from pathlib import Path


def _folder() -> Path:
    if chosen := os.environ.get("FARM_LAB_CACHE"):
        return Path(chosen).expanduser().absolute()
    checkout = Path(__file__).resolve().parents[2]
    if (checkout / "pyproject.toml").is_file():
        return checkout / ".cache" / "lab"
    return Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser().absolute() / "farm" / "lab"


CACHE = _folder()
