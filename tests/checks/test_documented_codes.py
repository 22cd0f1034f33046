"""The finding codes in the source and those in the docs are the same."""

import ast
import re
from functools import cache
from pathlib import Path

from farm.checks.failure_rules import built_in_rules
from farm.kinds.benchmark.bandwidth import known_bandwidth

ROOT = Path(__file__).parents[2]
CODE = r"[a-z][a-z0-9]*(?:-[a-z0-9]+)*"


def takes_a_code_first(node):
    if isinstance(node, ast.FunctionDef):
        return [each.arg for each in node.args.args[:1]] == ["code"]
    fields = [each.target.id for each in node.body if isinstance(each, ast.AnnAssign)]
    return fields[:1] == ["code"]


@cache
def codes_in_source():
    files = [path for package in ("farm", "workers") for path in (ROOT / package).rglob("*.py")]
    nodes = [node for path in files for node in ast.walk(ast.parse(path.read_bytes()))]
    makers = {
        n.name for n in nodes if isinstance(n, ast.FunctionDef | ast.ClassDef) and takes_a_code_first(n)
    }
    calls = [
        node for node in nodes if isinstance(node, ast.Call) and getattr(node.func, "id", None) in makers
    ]
    given = [
        value for c in calls for value in [*c.args[:1], *(k.value for k in c.keywords if k.arg == "code")]
    ]
    choices = [
        each
        for value in given
        for each in ([value.body, value.orelse] if isinstance(value, ast.IfExp) else [value])
    ]
    written = {each.value for each in choices if isinstance(each, ast.Constant)}
    return written | {rule.code for rule in built_in_rules()}


def codes_in_docs():
    """From each table's column `code`."""
    found = set()
    for page in (ROOT / "docs").glob("*.md"):
        for table in re.findall(r"(?m)(?:^\|.*\n)+", page.read_text(encoding="utf-8")):
            header, *rows = ([cell.strip() for cell in row.split("|")] for row in table.lower().splitlines())
            for column in (index for index, name in enumerate(header) if name in ("code", "finding")):
                found.update(code for row in rows for code in re.findall(f"`({CODE})`", row[column]))
    return found


def test_every_finding_code_is_documented():
    assert sorted(codes_in_source() - codes_in_docs()) == []


def test_every_documented_code_exists():
    assert sorted(codes_in_docs() - codes_in_source()) == []


def test_the_documented_bandwidths_are_those_in_use_and_follow_from_their_rates():
    page = (ROOT / "docs" / "verdicts.md").read_text(encoding="utf-8")
    rows = re.findall(r"(?m)^\| ([\w, ]+) \| ?([\d,]*) \| ([\d,.]+) \|", page)
    assert len(rows) > 10
    for names, rate, speed in rows:
        gigabytes = float(speed.replace(",", ""))
        assert {known_bandwidth(name) for name in names.split(", ")} == {gigabytes}
        assert not rate or round(int(rate.replace(",", "")) * 8 / 1000, 1) == gigabytes
