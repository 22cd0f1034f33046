"""Runs, tasks and attempts are written r12, t345 and a678, so that one is never taken for another."""

import re
from typing import Literal

from farm.model.errors import UserError

IdKind = Literal["run", "task", "attempt"]


def show_id(kind: IdKind, number: int) -> str:
    return f"{kind[0]}{number}"


def is_id(kind: IdKind, text: str) -> bool:
    return re.fullmatch(rf"{kind[0]}[0-9]{{1,18}}", text.strip().lower()) is not None


def is_run_name(text: str) -> bool:
    return is_id("run", text) or text.strip().lower() in ("last", "latest", "mine")


def read_id(kind: IdKind, text: str) -> int:
    match = re.fullmatch(rf"{kind[0]}?([0-9]{{1,18}})", text.strip().lower())
    if match is None:
        where = "`farm runs`" if kind == "run" else "`farm results`"
        raise UserError(f"'{text}' is no {kind} id. One looks like {kind[0]}12, and {where} lists them.")
    return int(match[1])
