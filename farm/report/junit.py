"""Results as JUnit XML: a suite for each run, and a test for each task and for each row of its comparison."""

import json
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, groupby
from typing import NamedTuple
from xml.etree import ElementTree as ET

from farm.model.comparison import Comparison, Row
from farm.model.outcome import ENGINES_FAULT
from farm.model.result import Result
from farm.report import wording
from farm.report.comparison.tables import describe_row
from farm.report.operators.counts import in_words, own_cases
from farm.report.results import SIMULATED, verdict_cell
from farm.report.table import printable

_COUNTS = {"failures": "failure", "errors": "error", "skipped": "skipped"}
_NOT_XML = {0xFFFE: "\\ufffe", 0xFFFF: "\\uffff"}


class _Test(NamedTuple):
    """CI systems follow a test by its names, so these hold no id, nor which of like devices ran it."""

    classname: str
    name: str
    by_device: str
    """The classname, where like devices each ran the test."""
    output: str
    ending: str | None = None
    type: str = ""
    message: str = ""
    details: str = ""


def results_junit(
    results: Iterable[Result], comparison_of: Callable[[str], Comparison | None] = lambda run: None
) -> Iterator[str]:
    yield '<?xml version="1.0" encoding="UTF-8"?>\n<testsuites name="farm">\n'
    for run, own in groupby(results, key=lambda result: result.run):
        comparison = comparison_of(run)
        yield from _suite(run, chain(map(_of_task, own), map(_of_row, comparison.rows if comparison else ())))
    yield "</testsuites>\n"


def _suite(run: str, tests: Iterable[_Test]) -> Iterator[str]:
    """Its counts come before its tests, and a name may clash with a later one, so the tests wait on disk."""
    endings: Counter[str | None] = Counter()
    first_device: dict[int, str] = {}
    clashing: set[str] = set()
    with tempfile.TemporaryFile("w+", encoding="ascii") as waiting:
        for test in tests:
            endings[test.ending] += 1
            if first_device.setdefault(hash((test.classname, test.name)), test.by_device) != test.by_device:
                clashing.add(test.classname)
            print(json.dumps(test), file=waiting)
        counts = " ".join(f'{name}="{endings[ending]}"' for name, ending in _COUNTS.items())
        yield f'<testsuite name="{run}" tests="{endings.total()}" {counts}>\n'
        waiting.seek(0)
        seen: Counter[int] = Counter()
        for test in (_Test(*json.loads(line)) for line in waiting):
            classname = test.by_device if test.classname in clashing else test.classname
            seen[key := hash((classname, test.name))] += 1
            # GitLab keeps only the first of those with the same names.
            yield _xml(test, classname, test.name + f" ({seen[key]})" * (seen[key] > 1))
    yield "</testsuite>\n"


def _of_task(result: Result) -> _Test:
    """What makes `farm submit` exit 1 is a failure or an error here."""
    ending = "skipped" if result.expected else None
    if result.fails():
        ending = "failure" if result.counts_as in ENGINES_FAULT else "error"
    # What the job does not expect comes first.
    ordered = sorted(
        result.findings, key=lambda each: not (result.fails() and each.verdict == result.counts_as)
    )
    findings = [
        f"{finding.code}: {finding.message}" + (f"\nNext: {finding.next_step}" if finding.next_step else "")
        for finding in ordered
    ]
    verdict = verdict_cell(result)
    lines = [f"{result.task} {wording.place(result.device, result.slots)} {verdict.text}"]
    lines += [f"{label}: {wording.measured(metric)}" for label, metric in wording.labelled(result.metrics)]
    if cases := own_cases(result):
        lines.append(f"cases: {in_words(cases)}")
    lines += [SIMULATED] * result.simulated + ([] if ending else findings)
    turn = f"round {result.round}" if result.round else result.source
    return _Test(
        classname=_on(result.engine, (result.facts and result.facts.model) or result.device),
        name=" ".join(filter(None, (wording.subject(result), turn))),
        by_device=_on(result.engine, result.device),
        output="\n".join(lines),
        ending=ending,
        type=verdict.tone,
        message=": ".join([verdict.text, *findings[:1]]).partition("\n")[0],
        details="\n".join(findings),
    )


def _of_row(row: Row) -> _Test:
    """Likewise for `farm compare --fail-on regression`. What it could not decide is skipped."""
    ending = "skipped" if row.is_unsure and row.outcome != "mended" else None
    sides, said = f"{row.candidate.label} against {row.baseline.label}", describe_row(row)
    return _Test(
        classname=_on(sides, row.device_model or row.device),
        name=" ".join(
            filter(None, (row.model, row.quantization, wording.parameters(row.params), row.metric))
        ),
        by_device=_on(sides, row.device),
        output="\n".join([said, *[SIMULATED] * row.simulated]),
        ending="failure" if row.is_regression else "error" if row.is_unchecked else ending,
        type=row.outcome,
        message=said,
    )


def _on(what: str, device: str | None) -> str:
    return f"{what} on {device}" if device else what


def _xml(test: _Test, classname: str, name: str) -> str:
    element = ET.Element("testcase", classname=_text(classname), name=_text(name))
    if test.ending:
        ending = ET.SubElement(element, test.ending, type=test.type, message=_text(test.message))
        ending.text = _text(test.details)
    ET.SubElement(element, "system-out").text = _text(test.output)
    return f"{ET.tostring(element, encoding='us-ascii').decode()}\n"


def _text(text: str) -> str:
    """XML has no way to write most control characters, even escaped."""
    return printable(text).translate(_NOT_XML)
