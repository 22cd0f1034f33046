"""Finds platforms through their entry points, the built-in ones like anyone else's."""

from functools import cache
from importlib.metadata import entry_points

from farm.model.errors import UserError
from workers.platforms.protocol import Platform


@cache
def find_platform(name: str) -> type[Platform]:
    known = entry_points(group="farm.platforms")
    if name not in known.names:
        raise UserError(f"unknown platform '{name}'. Choose one of: {', '.join(sorted(known.names))}.")
    platform: type[Platform] = known[name].load()
    return platform
