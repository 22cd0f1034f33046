"""What a build is called: its commit or its version."""

import re
from functools import lru_cache
from urllib.parse import unquote

_NAME = re.compile(r"\w[\w.+/-]{0,99}", re.ASCII)
_PLACEHOLDER = re.compile(r"(?i)unknown|none|null|n/a|undefined|unset|dev|head|latest|[bv]?[0.]+(-unknown)?")
_COMMIT = re.compile(r"[0-9a-fA-F]{7,64}")
_IN_A_SOURCE = (
    r"^conda:[\w.-]+==([\w.+]+)",
    r"^/.*@([0-9a-f]{40,64})$",  # a bisection's commit
    r"://.*/releases/(?:download/)?([^/]*[0-9][^/]*)/",
    r"[/_-](b[0-9]{3,6}|v[0-9]+\.[0-9]+\.[0-9]+)(?:[_-][^/]*)?\.(?:zip|tgz|tar(?:\.\w+)?)$",
    r"://[^/]+(?:/.*)?/(b[0-9]{3,6}|v[0-9]+\.[0-9]+\.[0-9]+)/",
)
_SHOWN = 12


def telling_name(printed: str | None) -> str | None:
    """None for what a program prints when it was built without its repository."""
    name = (printed or "").strip()
    return name if _NAME.fullmatch(name) and not _PLACEHOLDER.fullmatch(name) else None


@lru_cache(maxsize=256)
def name_in_source(origin: str) -> str | None:
    found = (re.search(pattern, unquote(origin)) for pattern in _IN_A_SOURCE)
    return next((telling_name(each[1]) for each in found if each), None)


def shortened(name: str) -> str:
    """A whole commit or hash is cut. Any other name stays as it is."""
    return name[:_SHOWN] if len(name) >= 32 and _COMMIT.fullmatch(name) else name


def are_alike(one: str, other: str) -> bool:
    """A commit may be written at any length."""
    short, long = sorted((one.lower(), other.lower()), key=len)
    return short == long or (long.startswith(short) and all(map(_COMMIT.fullmatch, (short, long))))
