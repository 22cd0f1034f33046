"""Finds engines through their entry points, the built-in ones like anyone else's."""

from functools import cache
from importlib.metadata import entry_points

from farm.model.errors import UserError
from farm.sdk.engine import Engine


@cache
def engine_kinds() -> tuple[str, ...]:
    return tuple(sorted(entry_points(group="farm.engines").names))


@cache
def find_engine(kind: str) -> Engine:
    if kind not in engine_kinds():
        raise UserError(f"unknown engine '{kind}'. Choose one of: {', '.join(engine_kinds())}.")
    engine: Engine = entry_points(group="farm.engines")[kind].load()()
    return engine
