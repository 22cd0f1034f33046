"""A runner's answer, and as much of the prompt's ids as its build shows."""

import re
from collections.abc import Sequence

from farm.engines.mllm.commands import objection
from farm.engines.mllm.speeds import placement
from farm.plugin import Answer, Observation, StepResult, TaskSpec, Token, questions, strip_ansi

INVITATION = "Prompt text (or 'exit/quit'): "
LOG_LINE = re.compile(
    r"(?:\[(?:INFO|WARN|ERROR|FATAL|ASSERT|NYI)\] \S+\.\w+:\d+ |\[ *[A-Z]+ *\] \( *[\d.]+ms, *\d+\) ).*\n?"
)

_COUNT = re.compile(r"\.cpp:\d+ num_tokens: (\d{1,9})\n")
_IDS = re.compile(r"\[1, (\d{1,9})\] *\ntensor\(\s*\[\[([-\d,.\s]*)\]\], dtype=\w+, device=\w+\) *\n")
_UNKNOWN = re.compile(r"\.cpp:\d+ Cannot find token: (.+) in BPE vocab\n")
_UNKNOWN_ID = 0
_END_MARKS = ("<|im_end|>", "<|endoftext|>")


def observe_answers(task: TaskSpec, results: Sequence[StepResult]) -> Observation:
    by_name = {result.step.name: result for result in results}
    answers, missing = [], None
    for question in questions(task, objection):
        result = by_name.get(question.step)
        if result and (answer := _answer(question.index, result.stdout)):
            answers.append(answer)
        else:
            missing = missing or question.lacking
    return Observation(missing=missing, placement=placement(results), answers=tuple(answers))


def _answer(index: int, stdout: bytes) -> Answer | None:
    # Invalid UTF-8 is a symptom that the checks look for, so it must survive the search.
    output = strip_ansi(stdout.decode(errors="surrogateescape")).partition(INVITATION)[2]
    count, ids = _COUNT.search(output), _IDS.search(output)
    text = LOG_LINE.sub("", output[max((found.end() for found in (count, ids) if found), default=0) :])
    # The runner prints a newline of its own once generation is over.
    if not text.endswith("\n") or (not count and "[1, " in text[:4]):
        return None
    text = text[:-1]
    end_mark = next((mark for mark in _END_MARKS if text.endswith(mark)), "")
    unknown = _UNKNOWN.findall(output.encode(errors="replace").decode())
    parts = [_tokens(part, unknown) for part in ids[2].split("...")] if ids else []
    counted = count or ids
    return Answer(
        prompt=index,
        text=text.removesuffix(end_mark).encode(errors="surrogateescape"),
        cut_short=not end_mark,
        prompt_tokens=parts[0] if len(parts) == 1 else None,
        prompt_token_count=int(counted[1]) if counted else None,
        prompt_ends=(parts[0], parts[1]) if len(parts) == 2 else None,
        unknown_tokens=tuple(Token(id=_UNKNOWN_ID, piece=piece) for piece in unknown),
        unknown_positions=_template_positions(unknown, int(count[1])) if count and not ids else (),
    )


def _template_positions(unknown: list[str], count: int) -> tuple[int, ...]:
    """The runner ends each prompt with these two tags, and one token for a blank line after each."""
    return (count - 4, count - 2) if unknown == ["<think>", "</think>"] and count >= 4 else ()


def _tokens(listed: str, unknown: list[str]) -> tuple[Token, ...]:
    ids = [int(number) for number in re.findall(r"-?[0-9]{1,12}", listed)]
    # Id 0 is also a real piece, so the warnings name it only where they account for every one.
    pieces = iter(unknown if ids.count(_UNKNOWN_ID) == len(unknown) else ())
    return tuple(Token(id=each, piece=next(pieces, None) if each == _UNKNOWN_ID else None) for each in ids)
