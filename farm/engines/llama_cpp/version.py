"""The commit that llama.cpp's programs print, each in its own way."""

import re
from collections.abc import Sequence

from farm.engines.llama_cpp.clues import CluedPattern
from farm.engines.llama_cpp.rows import Row

_COMMIT = r"(?P<commit>[0-9a-f]{7,40}|unknown)"
_NUMBER = r"(?P<number>[0-9]{1,6})"
_BANNERS = [
    CluedPattern(each, clues=("build" if each.startswith("build") else "version",))
    for each in (
        rf"build(?::| =)? {_NUMBER} \({_COMMIT}\)",
        rf"build: {_COMMIT} \({_NUMBER}\)",
        rf"build(?:_info)? {{0,20}}: b{_NUMBER}-{_COMMIT}\b",
        rf"version: {_NUMBER} \({_COMMIT}\)",
    )
]


def read_build_name(rows: Sequence[Row], log: str) -> str | None:
    """The number counts the commits of whatever clone was built, so it is only a last resort."""
    if rows and "build_commit" in rows[0].fields:
        commit, number = rows[0].fields["build_commit"], rows[0].count("build_number")
    elif found := next(filter(None, (each.search(log) for each in _BANNERS)), None):
        commit, number = found["commit"], int(found["number"])
    else:
        return None
    if re.fullmatch(r"(?!0+$)[0-9a-f]{7,40}", commit):
        return commit
    return f"b{number}" if number > 1 else None
