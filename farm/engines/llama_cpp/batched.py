"""The tables of llama-batched-bench and llama-sweep-bench. Each row times a prefill and then decoding."""

import re
from collections.abc import Mapping, Sequence

from farm.plugin import NUMBER, whole_number

HEADER = r"S_PP t/s *[|\t] *T_TG s"
_BAR, _SECONDS = r" *[|\t] *", r"[0-9]+\.[0-9]{3}"
ROW = rf"^[| ]*(?:[0-9]+{_BAR}){{3,4}}{_SECONDS}{_BAR}{NUMBER}{_BAR}{_SECONDS}{_BAR}|\"speed_pp\":"
SETTINGS = re.compile(r"n_kv_max = [0-9]+, n_batch = .*")

_TIMES = ("T_PP s", "S_PP t/s", "T_TG s", "S_TG t/s")
# Without its header, a row is known by its length.
_COLUMNS = {7: ("PP", "TG", "N_KV", *_TIMES), 10: ("PP", "TG", "B", "N_KV", *_TIMES, "T s", "S t/s")}
_IN_JSON = {"pp": "PP", "tg": "TG", "pl": "B", "n_kv": "N_KV", "speed_pp": "S_PP t/s", "speed_tg": "S_TG t/s"}
_ROW = re.compile(ROW)


def table_tests(text: str, cells: Sequence[str], names: Sequence[str]) -> list[dict[str, str]]:
    columns = names if "S_PP t/s" in names else _COLUMNS.get(len(cells), ())
    if len(columns) != len(cells) or not _ROW.search(text):
        return []
    return _tests(dict(zip(columns, cells, strict=True)))


def json_tests(fields: Mapping[str, str]) -> list[dict[str, str]]:
    settings = {name: fields[name] for name in ("n_threads", "n_gpu_layers") if name in fields}
    return [settings | test for test in _tests({_IN_JSON.get(name, name): v for name, v in fields.items()})]


def settings_in(log: str) -> dict[str, str]:
    found = SETTINGS.search(log)
    return dict(re.findall(r"(\w+) = (-?\w+)", found[0])) if found else {}


def _tests(row: Mapping[str, str]) -> list[dict[str, str]]:
    """As the two rows that llama-bench would print."""
    if any(whole_number(row.get(name)) is None for name in ("PP", "TG", "N_KV")):
        return []
    # In a sweep, N_KV is what the cache held before the row. With B, it is what the row fills it to.
    shared = {"n_parallel": row["B"]} if "B" in row else {"n_depth": row["N_KV"]}
    shared["batched"] = "true"
    return [
        shared | {"n_prompt": row["PP"], "avg_ts": row.get("S_PP t/s", "")},
        shared | {"n_gen": row["TG"], "avg_ts": row.get("S_TG t/s", "")},
    ]
