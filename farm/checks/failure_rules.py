"""The built-in failure classes and a job's own: finding their lines, and grouping equal causes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any

import yaml

from farm.model.evidence import IMPORTED, StepResult
from farm.model.patterns import matching
from farm.model.task import FailureRule
from farm.sdk.case import Lap
from farm.sdk.output import by_shape, decode

_COUNT = re.compile(r"\{[\d,]+\}")


@dataclass(frozen=True)
class Rule:
    code: str
    pattern: re.Pattern[str] | None
    """None in a job's own rule, whose pattern runs under a time limit."""
    proves: bool
    vague: bool = False
    general: bool = False
    next_step: str | None = None


def _any_of(patterns: Sequence[str]) -> re.Pattern[str]:
    return re.compile("|".join(f"(?:{pattern})" for pattern in patterns), re.IGNORECASE | re.MULTILINE)


@cache
def _classes() -> Any:
    return yaml.load(files(__package__).joinpath("failure_rules.yaml").read_bytes(), yaml.CSafeLoader)


@cache
def built_in_rules() -> tuple[Rule, ...]:
    return tuple(
        Rule(
            entry["code"],
            _any_of(entry[key]),
            key == "proves",
            "vague" in entry,
            "general" in entry,
            entry.get("next_step"),
        )
        for entry in _classes()
        for key in ("proves", "explains")
        if key in entry
    )


@cache
def _any_rule(*, naming_digits: bool) -> re.Pattern[str]:
    """The built-in patterns that name a digit, as `signal 4` does, or the rest, to which all are alike."""
    every = (each for entry in _classes() for key in ("proves", "explains") for each in entry.get(key, ()))
    return _any_of([each for each in every if bool(re.search(r"\d", _COUNT.sub("", each))) == naming_digits])


def own_rule(rule: FailureRule) -> Rule:
    return Rule(rule.code, None, True, next_step=rule.next_step)


def rules_for(own: Sequence[FailureRule]) -> tuple[Rule, ...]:
    return (*map(own_rule, own), *built_in_rules())


_ASSERTION = re.compile(r"GGML_ASSERT(?:\((?P<new>.*)\) failed|: \S+:\d+: (?P<old>.*))")
_INCIDENTAL = (
    (r"^\d+\.\d\d\.\d{3}\.\d{3} [A-Z] ", ""),
    (r"\[PID: ?\d+\] ?|\d{4}-\d\d-\d\d[-T ][\d:.]+ ?", ""),
    (r"'[^']*/[^']*'|\"[^\"]*/[^\"]*\"|[^\s'\"(]*/[^\s'\"]+|\S+\.(?:gguf|cpp|cc|c|h|hpp|cu)\b[:\d]*", "…"),
    (r"\b0x[0-9a-f]+\b|(?<![\w.])(?![25]07\d{3}\b)\d+(?:\.\d+)?|(?<=blk\.)\d+|(?<=layers\.)\d+", "N"),
    (r"…['\"]", "…"),
    (r"\s+", " "),
    # Builds differ in the name of the function or program that reports one and the same thing.
    (r"^(?:(?:…|main|[a-z]+(?:[_-][a-z]+)+) ?:? (?:error: )?)+(?=\S)", ""),
)


def signature(code: str, line: str) -> str:
    if assertion := _ASSERTION.search(line):
        return f"{code}: GGML_ASSERT({assertion['new'] or assertion['old'].strip()})"
    for pattern, replacement in _INCIDENTAL:
        line = re.sub(pattern, replacement, line)
    return f"{code}: {line.strip()[:200]}"


_LONGEST_LINE = 600
_LINES_FROM_CAUSE_TO_PROOF = 20
# The rules are slow, and most lines of a load log hold none of the words that they look for.
# tests/engines/test_prefilters.py holds this list to the rules, by every way in which each can match.
_TROUBLE = re.compile(
    r"err|fail|not |no longer|n't|cannot|unable|invalid|unknown|unsupp|unrecog|unexpected|illegal|assert"
    r"|abort|alloc|memory|signal|corrupt|magic|shape|fault|killed|denied|exce|insufficient|out of range"
    r"|lost|too |missing|trap|busy|bad |no such|mismatch|crash|dsp-rsp|no flash|\bcl_|kernel|binary|e_type"
    r"|underaligned|instead of|independent"
    r"|nyi|fatal|dcmi|timeout|terminat|17179869184|\be[a-z\d]\d{4}|[25]07\d{3}"
)
_LIKE_A_CODE = re.compile(r"\d{6}")
_LOGCAT_LINE = re.compile(r"^[\d-]+ [\d:.]+ +\d+ +\d+ [VDIWEF] (?P<tag>[^:]*?) *: (?P<text>.*)")
_DOTS = re.compile(r"^\.{3,}")
_ENGINE_TAG = "MNNJNI"
_WARNING = re.compile(r"(?i:\bwarn(?:ing)?\b)|^[\d.]+ W ")
# A model's metadata and chat template may hold any words.
_QUOTES_THE_MODEL = re.compile(r"llama_model_loader: - kv |print_info: |llm_load_print_meta: ")
# In a log that holds both streams, llama.cpp's answer lies between these, and no error that ends a run does.
_ANSWER_BEGINS, _ANSWER_ENDS = b"generate: n_ctx = ", b"prompt eval time = "


@dataclass(frozen=True)
class Hit:
    rule: Rule
    line: str
    position: int


def engine_lines(step: StepResult, lap: Lap) -> list[str]:
    """The engine's own words. What the model says may mention any error, and proves none."""
    stdout = step.stdout
    if step.step.name == IMPORTED and 0 <= (begins := stdout.find(_ANSWER_BEGINS)) < stdout.find(
        _ANSWER_ENDS
    ):
        stdout = stdout[:begins] + stdout[stdout.find(_ANSWER_ENDS) :]
    # With no speeds after it, what passes for a logged answer may hold the error that ended it.
    for answer in () if step.step.name == IMPORTED and lap.observation.missing else lap.observation.answers:
        stdout = stdout.replace(answer.text.strip(), b"", 1)
    logged = filter(None, map(_LOGCAT_LINE.match, decode(step.system_log).splitlines()))
    lines = [*decode(step.stderr).splitlines(), *decode(stdout).splitlines()]
    lines += [entry["text"] for entry in logged if entry["tag"] == _ENGINE_TAG]
    return [
        line if tidy else _tidied(line) for line in lines if (tidy := _is_tidy(line)) or line.strip(". \t")
    ]


def _tidied(line: str) -> str:
    # A message may follow the dots of a progress bar, on their line.
    return _DOTS.sub("", line)[:_LONGEST_LINE].strip().replace("\0", "")


@by_shape
def _is_tidy(line: str) -> bool:
    return bool(line.strip(". \t")) and _tidied(line) == line


@by_shape
def _may_tell_of_trouble(line: str) -> bool:
    """Blind to digits, so any figure of a code's length passes. So does a line too long to be seen whole."""
    return len(line) > _LONGEST_LINE or bool(_TROUBLE.search(line.lower()) or _LIKE_A_CODE.search(line))


@by_shape
def _fits_a_rule_without_digits(line: str) -> bool:
    return len(line) > _LONGEST_LINE or _any_rule(naming_digits=False).search(line) is not None


def _may_fit_a_rule(line: str) -> bool:
    if _QUOTES_THE_MODEL.search(line) or not _TROUBLE.search(line.lower()):
        return False
    return _fits_a_rule_without_digits(line) or _any_rule(naming_digits=True).search(line) is not None


def find_hits(lines: Sequence[str], own_rules: Sequence[FailureRule]) -> list[Hit]:
    """In order, without the trouble that the engine had got over."""
    suspects = set(filter(_may_fit_a_rule, set(filter(_may_tell_of_trouble, lines))))
    if not (suspects or own_rules):
        return []
    distinct = [line for line in dict.fromkeys(lines) if not _QUOTES_THE_MODEL.search(line)]
    own = [(own_rule(rule), set(matching(rule.pattern, distinct))) for rule in own_rules]
    hits = []
    for position, line in enumerate(distinct):
        # A job's own rules come first, so that they win on a line that both kinds match.
        hits += [Hit(rule, line, position) for rule, matched in own if line in matched]
        hits += [
            Hit(rule, line, position)
            for rule in (built_in_rules() if line in suspects else ())
            if rule.pattern and rule.pattern.search(line) and (rule.proves or not _WARNING.search(line))
        ]
    proof = next((hit.position for hit in hits if hit.rule.proves and not hit.rule.vague), 0)
    return [hit for hit in hits if hit.rule.proves or hit.position >= proof - _LINES_FROM_CAUSE_TO_PROOF]
