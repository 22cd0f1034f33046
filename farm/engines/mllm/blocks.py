"""Cuts a hand-made log of mllm into results."""

import re
from collections.abc import Iterable, Iterator

from farm.engines.mllm import version_1
from farm.engines.mllm.answers import INVITATION
from farm.engines.mllm.speeds import read_summary
from farm.plugin import Block, Param, split_model_name

Line = tuple[int, str]

_OWN_LINE = re.compile(
    r"\[(?:INFO|WARN|ERROR|FATAL|ASSERT|NYI)\] \S*mllm/|MLLM Build Version|=+ Performance Summary =|"
    r"(?:Prefill|Decode) (?:time|tokens) {3,}:|Average (?:Prefill|Decode) Speed|Configuration: PP=|"
    r"Prompt Length \(PP\)|Error: Received signal \d+ - SIG|"
    rf"\[\S{{0,300}}mllm\S{{0,200}}\.[ch]pp:\d+\] |{version_1.OWN_LINE}"
)
_COMMAND = re.compile(
    r"mllm-(?:[\w-]{1,40}-runner|llm-benchmark) +-"
    r"|\./(?:demo_\w+|main_(?:qwen|llama)\w*)(?: +-|\s*$)"
)
_BEGINNING = re.compile(
    rf"{_COMMAND.pattern}|MLLM Build Version|Test Configuration:|Performance Summary|Prefill time"
    r"|Configuration: PP=|QNN Backend Build Id|QNN context (?:loaded|created)|num_tokens: "
    r"|^\[Q\] |Load time: |Prefilling speed: "
)
_LAST_FIGURE = re.compile(rf"Decode (?:tokens|steps) *:|Average Decode Speed|{version_1.LAST_FIGURE}")
_TROUBLE = re.compile(r"error|fail|fault|abort|killed|cannot|exception|not found", re.IGNORECASE)
_MODEL = re.compile(r"(?:QNN context loaded successfully from|Create Benchmark:) +(\S+)")
_LENGTHS = {
    "prompt_tokens": re.compile(r"(?:Prompt Length \(PP\) *:|PP=) *(\d{1,9})"),
    "decode_tokens": re.compile(r"(?:Generation Length \(TG\) *:|TG=) *(\d{1,9})"),
}


def recognises(line: str) -> bool:
    return bool(_OWN_LINE.search(line) or _COMMAND.search(line)) or INVITATION in line


def continues(before: str, after: str) -> bool:
    """Whether what lies between two recognised lines is the program's own, and so no heading."""
    if "Prompt Length (PP)" in after:
        return True
    begins_anew = _COMMAND.search(after) or "Build Version" in after or "Build Id" in after
    return not (begins_anew or _ends_a_result(before))


def _ends_a_result(line: str) -> bool:
    return _LAST_FIGURE.search(line) is not None or "Error: Received signal" in line


def blocks(lines: Iterable[Line]) -> Iterator[Block]:
    path = ""
    for stretch in _stretches(lines):
        text = "\n".join(text for _, text in stretch)
        if not (any(recognises(line) for _, line in stretch) or _TROUBLE.search(text)):
            continue
        if named := _MODEL.search(text):
            path = named[1]
        elif "Test Configuration:" not in stretch[0][1]:
            path = ""
        model, quantization = split_model_name(path)
        first = next(number for number, line in stretch if line.strip())
        yield Block(first, text, model or None, quantization, _params(text))


def _stretches(lines: Iterable[Line]) -> Iterator[list[Line]]:
    """What follows a result stays with it, be it a crash, until something begins anew."""
    current: list[Line] = []
    is_over = has_output = False
    for line in lines:
        text = line[1]
        is_command = _COMMAND.search(text) is not None
        restarts = is_command or "MLLM Build Version" in text
        if (is_over and _BEGINNING.search(text)) or (restarts and has_output):
            yield current
            current, is_over, has_output = [], False, False
        current.append(line)
        is_over = is_over or _ends_a_result(text)
        has_output = has_output or (not is_command and (recognises(text) or bool(_TROUBLE.search(text))))
    yield current


def _params(text: str) -> dict[str, Param]:
    if summary := read_summary(text + "\n"):
        counts: dict[str, Param] = {
            "prompt_tokens": summary.prompt_tokens,
            "decode_tokens": summary.decode_tokens,
        }
        # Only the Ascend runner counts steps, and its summary does not say where it ran.
        return counts if "Decode steps" in text else counts | {"backend": "npu"}
    lengths: dict[str, Param] = {
        name: int(found[1]) for name, pattern in _LENGTHS.items() if (found := pattern.search(text))
    }
    return lengths | {"backend": "cpu"} if lengths else {}
