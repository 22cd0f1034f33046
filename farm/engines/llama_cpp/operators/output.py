"""The lines of test-backend-ops, in each of its formats and ages."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from farm.engines.llama_cpp.operators.cases import case_named
from farm.plugin import NUMBER, Block, OperatorCase, by_shape, is_crash

NOT_ALLOCATED = "its tensors could not be allocated"
GOES_ON = "farm: the log goes on in the next task"

_NAME = r"(?<![\w\[])(?P<name>[A-Z][A-Z0-9_]{1,40}\((?:\w{1,40}=[^\n]{0,2000}?)?\))"
_ENDING = r"(?:OK|FAIL|not supported|(?:NOT )?SUPPORTED|failed to allocate|runs(?= -))\b"
_NO_VERDICT = {"SUPPORTED": "only listed, not run", "runs": "only timed", "failed to allocate": NOT_ALLOCATED}
_WITHOUT_A_NEWLINE = re.compile(r"failed to allocate tensors \S+ ")
_CASE = re.compile(rf"{_NAME}:(?: (?P<rest>.*)|$)")
_ENDS = re.compile(rf"(?:^|\s)({_ENDING})")
_FAILING = re.compile(rf"^\s*{_NAME}\s*$")
_NEXT = r'"?[,;\t]"?'  # A spreadsheet may have saved it.
_ROW_START = re.compile(
    rf'(?:^|["\s])([\w.:\[\]-]{{1,80}}){_NEXT}([A-Z][A-Z0-9_]{{1,40}}){_NEXT}(?=\w{{1,40}}=|["\t;,])'
)
_CSV = re.compile(
    rf'{_ROW_START.pattern}([^"]{{0,2000}}?){_NEXT}(test|support){_NEXT}([01]){_NEXT}([^",;\t]*)["\t;,]'
)
_SQL = re.compile(
    r"'([^']+)', ?'([A-Z][A-Z0-9_]+)', ?'([^']*)', ?'(test|support)', ?'([01])', ?'[01]', ?'([^']*)'"
)
_BACKEND = re.compile(r"^\s*Backend [0-9]+/[0-9]+(?:: | \()([^\s)\[]+)")
_FRAME = re.compile(
    r"^\s*(?:Testing [0-9]+ (?:devices|backends)|Skipping(?: CPU backend)?$|Device (?:description|memory): "
    r"|[0-9]+/[0-9]+ (?:tests|backends) passed|Failing tests:$|Backend (?:name: |\S+: (?:OK|FAIL)))"
    rf"|backend_name{_NEXT}op_name|test_backend_ops \("
)
_SUMMARY = re.compile(r"[0-9] tests passed|Backend [^\s/]+: (?:OK|FAIL)")
_COMPLAINT = re.compile(
    rf"(?:\[(?P<node>\w+)\] )?(?:(?:ERR|NMSE) = (?P<error>{NUMBER}) > (?P<limit>{NUMBER})"
    r"|(?P<what>NaN at index [0-9]+|inf (?:sign )?mismatch:) \(?\S+=(?P<own>\S+) \S+=(?P<cpu>[^\s)]+)"
    r"|(?P<words>sentinel mismatch|not deterministic|compare failed))"
)
_ASSERTION = re.compile(r"GGML_ASSERT|GGML_ABORT|/ggml[-\w]*\.\w{1,3}:[0-9]+: ")
_CASES_IN_A_BLOCK = 2000


def read_cases(text: str) -> Iterator[OperatorCase]:
    """Those that ended. A driver's own lines may stand between a case's complaints, its name and its end."""
    said, name = "", None
    for line in _WITHOUT_A_NEWLINE.sub("\\g<0>\n", text).split("\n"):
        if row := _row(line):
            _, operator, params, mode, supported, error = row.groups()
            ending = "SUPPORTED" if mode == "support" else "FAIL" if error else "OK"
            yield _ended(f"{operator}({params})", ending if supported == "1" else "not", f"{said} {line}")
            said = ""
            continue
        if found := _CASE.search(line):
            said, name, line = f"{said} {line[: found.start()]}", found["name"], found["rest"] or ""
        elif _FRAME.search(line) or _BACKEND.search(line):
            said, name = "", None
        said = f"{said[-4000:]} {line}"
        if name and (ends := _ENDS.search(line)):
            yield _ended(name, ends[1], said)
            said, name = "", None


def unended_case(text: str) -> str | None:
    """Older builds print a case's name before they run it. In a pipe, newer ones can lose its verdict."""
    last = next((found for line in reversed(text.split("\n")) if (found := _CASE.search(line))), None)
    if last is None or _ENDS.search(text[text.rindex(last["name"]) + len(last["name"]) :]):
        return None
    return last["name"]


def named_as_failing(text: str) -> list[str]:
    return [found["name"] for line in text.split("\n") if (found := _FAILING.search(line))]


def damaged_rows(text: str) -> int:
    return sum(bool(_ROW_START.match(line)) and not _row(line) for line in text.split("\n"))


def devices_listed(text: str) -> list[str]:
    return [found[1] for line in text.split("\n") if (found := _BACKEND.search(line))]


def device_of(text: str) -> str | None:
    """Of a log's part. CSV and SQL have no heading, and name it in each row."""
    return next(filter(None, map(_device_named, text.split("\n"))), None)


def has_summary(text: str) -> bool:
    """Whether the program came to the end of a device's cases."""
    return bool(_SUMMARY.search(text))


def crash_line(text: str) -> str | None:
    lines = ((found["rest"] or "") if (found := _CASE.search(line)) else line for line in text.split("\n"))
    return next((line.strip() for line in lines if _ASSERTION.search(line) or is_crash(line)), None)


@by_shape
def is_own_line(line: str) -> bool:
    if "(" in line and (_CASE.search(line) or _FAILING.search(line)):
        return "=" in line
    return bool(_BACKEND.search(line) or _FRAME.search(line) or _row(line))


def cut(lines: Sequence[tuple[int, str]]) -> Iterator[Block]:
    """A block for each device's part of a hand-made log, or several for a long one."""
    for header, part in _parts(lines):
        text = "".join(f"{words}\n" for words in (*header, *(words for _, words in part)))
        if next(read_cases(text), None) or named_as_failing(text) or crash_line(text):
            device = device_of(text)
            yield Block(part[0][0], text, params={"backend": device} if device else {}, kind="operators")


def _parts(lines: Iterable[tuple[int, str]]) -> Iterator[tuple[list[str], list[tuple[int, str]]]]:
    header: list[str] = []
    part: list[tuple[int, str]] = []
    seen: set[str] = set()
    cases, device, began = 0, None, None
    for number, text in lines:
        is_header, named = bool(_BACKEND.search(text)), _device_named(text) or device
        is_other = is_header or named != (device or named)
        if part and (is_other or (cases >= _CASES_IN_A_BLOCK and (_CASE.search(text) or _row(text)))):
            yield header, part if is_other else [*part, (number, GOES_ON)]
            part, cases = [], 0
        if is_header or named != device:
            header, seen, device, began = [text] * is_header, set(), named, number
        # The closing list of a long log names cases that earlier blocks hold.
        is_long = began is not None and number - began > _CASES_IN_A_BLOCK
        if is_header or ((failing := _FAILING.search(text)) and (is_long or failing["name"] in seen)):
            continue
        part.append((number, text))
        if found := _CASE.search(text):
            seen.add(found["name"])
        cases += bool(_ENDS.search(text) or _row(text))
    if part:
        yield header, part


def _row(line: str) -> re.Match[str] | None:
    return (_CSV.search(line) or _SQL.search(line)) if "test" in line or "support" in line else None


def _device_named(line: str) -> str | None:
    found = _BACKEND.search(line) or _row(line)
    return found[1].partition("[")[0] if found else None


def _ended(name: str, ending: str, said: str) -> OperatorCase:
    case = case_named(name)
    if ending.lower().startswith("not"):
        return replace(case, status="unsupported")
    if ending != "FAIL":
        return replace(case, status="passed") if ending == "OK" else replace(case, reason=_NO_VERDICT[ending])
    complaints = list(_COMPLAINT.finditer(said))
    doubts = [_doubt(each) for each in complaints]
    proof = next((each for each, doubt in zip(complaints, doubts, strict=True) if not doubt), None)
    if proof is None:
        return replace(case, reason=doubts[0]) if doubts else replace(case, status="wrong")
    case = replace(case, status="wrong", reason=_reason(proof))
    if proof["error"]:
        case = replace(case, error=float(proof["error"]), limit=float(proof["limit"]))
    # The first node that is wrong spoils those after it. Of a fusion, only the last node is compared.
    node = proof["node"] or case.operator
    is_fusion = node in case.operator or "FUS" in case.operator or "MOE" in case.operator
    if not is_fusion and case.params.get("nf", "1") == "1":
        return replace(case, operator=node, type="", rows=None, params={})
    return case


def _doubt(complaint: re.Match[str]) -> str:
    """Why this proves nothing about the backend."""
    if complaint["words"] == "compare failed":
        return "the results could not be compared"
    if complaint["what"] and "nan" in complaint["cpu"].lower():
        return "the CPU gives NaN too"
    if complaint["what"] == "inf mismatch:" and "inf" in complaint["cpu"].lower():
        return "the CPU overflows"
    return ""


def _reason(complaint: re.Match[str]) -> str:
    if complaint["what"]:
        return f"{complaint['own'].lstrip('-').replace('nan', 'NaN')} where the CPU has {complaint['cpu']}"
    return (
        "it writes outside its result"
        if complaint["words"] == "sentinel mismatch"
        else complaint["words"] or ""
    )
