"""Finds plug-ins through their entry points, the built-in ones like anyone else's."""

from functools import cache
from importlib.metadata import entry_points
from typing import Any, Literal

from farm.model.errors import UserError, did_you_mean

Group = Literal["engine", "kind", "transport", "platform"]

_installed = cache(entry_points)


@cache
def plugin_names(group: Group) -> list[str]:
    if names := sorted(_installed().select(group=f"farm.{group}s").names):
        return names
    raise UserError(
        f"not even farm's own {group}s are registered. Install farm again, as with `make install`."
    )


def check_plugin(group: Group, name: str) -> None:
    if name not in (names := plugin_names(group)):
        raise UserError(f"unknown {group} '{name}'.{did_you_mean(name, names)}")


@cache
def load_plugin(group: Group, name: str) -> Any:
    check_plugin(group, name)
    return _installed().select(group=f"farm.{group}s")[name].load()
