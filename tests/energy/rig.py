"""A scripted engine whose loading and prefill draw far more than its decoding, and the lab's own total."""

import re

import yaml

from farm.lab import Server
from tests.jobs import ENGINE_NAME, write_job

# It sleeps 20 ms for a token, and prints when it decoded. farm is not told to read that.
ENGINE = """#!/bin/sh
file=/lab/effort
[ -d /lab ] || file=~/.lab/effort
phase() { echo "$1" >$file; sleep "$2"; }
now() { echo "${EPOCHREALTIME:-$(date +%s.%N)}"; }
phase 2 0.3
phase 3.5 0.5
began=$(now)
phase 1 "$(awk "BEGIN { print $1 / 50 }")"
ended=$(now)
phase 2 0.1
echo "generated $1 tokens from $began to $ended"
awk "BEGIN { print \\"decode:\\", $1 / ($ended - $began) }"
"""
SETTINGS = {
    "kind": "command",
    "from": "build",
    "run": [ENGINE_NAME, "{decode_tokens}"],
    "metrics": {"decode_tps": {"pattern": r"decode: (\S+)"}},
    "tokens_generated": {"pattern": r"generated (\d+)"},
}


def energy_job(folder, window, *, engine=ENGINE, **keys):
    path = write_job(folder, engine=engine, once_per="device", **keys)
    benchmark = {"decode_tokens": 20, "energy": True, "energy_window": window}
    path.write_text(
        yaml.safe_dump(yaml.safe_load(path.read_text()) | {"engine": SETTINGS, "benchmark": benchmark})
    )
    return path


def add_to_entries(inventory, more):
    entries = yaml.safe_load(inventory.read_text())["devices"]
    inventory.write_text(yaml.safe_dump({"devices": {n: e | more.get(n, {}) for n, e in entries.items()}}))


def true_joules_per_token(device, evidence):
    said = re.search(rb"generated (\d+) tokens from (\S+) to (\S+)", evidence.energy.steps[-1].stdout)
    tokens, began, ended = map(float, said.groups())
    if isinstance(device, Server):
        # A 310P's figure is that of its card, with the idle chip.
        npus = (0, 1) if "310P" in evidence.device.soc else [int(slot[3:]) for slot in evidence.slots]
        return sum(device.joules(npu, began, ended) for npu in npus) / tokens
    return device.joules(began, ended) / tokens


def unknown(result):
    """The message of its note, if it has one."""
    return next((each.message for each in result.findings if each.code == "energy-unknown"), None)
