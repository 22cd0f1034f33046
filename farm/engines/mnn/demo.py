"""llm_demo: answers to prompts, and the statistics that follow them."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, takewhile

from farm.engines.mnn.messages import LOG_LINE, everything_said, placement
from farm.engines.mnn.model import OWN_CONFIG, Keys, Model, backend_of
from farm.engines.mnn.options import DEMO, demo_keys
from farm.engines.mnn.qnn import QNN, QNN_CONFIG
from farm.plugin import (
    IMPORTED,
    LOAD_TIME,
    NUMBER,
    Answer,
    Observation,
    Placement,
    Step,
    StepResult,
    TaskSpec,
    UserError,
    Workspace,
    decode,
    is_crash,
    questions,
    refuse_unaskable,
    summarise,
)

STATISTIC = re.compile(r"(?:prompt|decode) tokens num *= \d|(?:prefill|decode) speed *= \S+ tok/s")

_REPEATS = 3
_PROMPT_FILE = "prompt.txt"
_COUNTS = re.compile(r"prompt tokens num *= (\d{1,9})\s+(?:decode|output) tokens num *= (\d{1,9}) *\n")
_SPEEDS = re.compile(rf"prefill speed *= ({NUMBER}) tok/s[,;\s]+decode speed *= ({NUMBER}) tok/s")
_DECODE_SPEED = re.compile(rf"decode speed *= ({NUMBER}) tok/s")
# Each stage of preparation ends with such a line too, just after its own `End`.
_LOAD_TIME = re.compile(
    rf"(?<!opt End\n)^main, \d+, cost time: ({NUMBER}) ms\s+Prepare for \w+ opt Begin", re.MULTILINE
)
# With a file of prompts, or in a chat.
_LOGGED_ANSWER = re.compile(
    r"^(?:prompt file is .*\n|(?:Q|User): (?P<prompt>.*)\n+(?:A|Assistant): )"
    r"(?P<text>(?s:.*?))(?=#{30}|^(?:Q|User):|^prompt tokens num|\Z)",
    re.MULTILINE,
)
_AFTER_THE_ANSWER = b"\n" + b"#" * 33 + b"\nprompt tokens num"


@dataclass(frozen=True)
class Statistics:
    prompt_tokens: int | None
    decode_tokens: int | None
    """None where someone pasted only the speeds."""
    prefill_tps: float
    decode_tps: float


def read_statistics(text: str) -> Statistics | None:
    speeds, counts = _SPEEDS.findall(text), _COUNTS.findall(text)
    if not speeds:
        return None
    prompt, decoded = map(int, counts[-1]) if counts else (None, None)
    return Statistics(prompt, decoded, float(speeds[-1][0]), float(speeds[-1][1]))


def _objection(text: str) -> str | None:
    if "\n" in text or text.endswith("\r"):
        return "llm_demo takes each line as a prompt of its own"
    if text.startswith("#"):
        return "llm_demo skips a line that starts with #"
    return "llm_demo takes it as the header of a quiz" if text == "id,question,A,B,C,D,answer" else None


def plan_demo(task: TaskSpec, workspace: Workspace, model: Model) -> list[Step]:
    keys: Keys = demo_keys(task, workspace.device) | {"sampler_type": "greedy"}
    if task.kind == "correctness":
        refuse_unaskable(task, _objection)
        asked = [
            (each.step, each.prompt.text, each.prompt.max_tokens) for each in questions(task, _objection)
        ]
    else:
        keys["use_template"] = False
        if model.stop_tokens:
            keys |= {
                "sampler_type": "mixed",
                "mixed_samplers": ["greedy"],
                "banned_tokens": [*model.stop_tokens],
            }
        # One token a word in any common vocabulary. The statistics give the true count.
        text = " ".join(["the"] * (task.count("prompt_tokens") or 1))
        limit = task.count("decode_tokens") or 0
        asked = [(f"repeat-{n + 1}", text, limit) for n in range(task.count("repeats") or _REPEATS)]
    if model.config is None:
        raise UserError("the model's config.json is absent or is not valid JSON. Export the model again.")
    if overruled := model.overruled(keys):
        raise UserError(
            f"the model's llm_config.json fixes '{overruled[0]}'. Move that key to its config.json."
        )
    start = (posixpath.join(workspace.programs, DEMO), f"./{OWN_CONFIG}", _PROMPT_FILE)
    rest = (*(["no-thinking"] if task.params.get("thinking") is False else []), *task.args)
    config = model.own_config(keys)
    return [
        Step(name=name, argv=(*start, str(limit), *rest), files={**config, _PROMPT_FILE: text + "\n"})
        for name, text, limit in asked
    ]


def observe_answers(task: TaskSpec, results: Sequence[StepResult]) -> Observation:
    by_name = {result.step.name: result for result in results}
    answers, missing = [], None
    for question in questions(task, _objection):
        result = by_name.get(question.step)
        statistics = read_statistics(everything_said(result)) if result else None
        text = _generated(result.stdout) if result else None
        if statistics is None or text is None:
            missing = missing or question.lacking
            continue
        # The end-of-text token prints as a newline, but so may the last token that the limit allows.
        ended = text.endswith(b"\n") and (statistics.decode_tokens or 0) < question.prompt.max_tokens
        text = text.removesuffix(b"\n") if ended else text
        answers.append(Answer(question.index, text, not ended, None, statistics.prompt_tokens))
    return Observation(missing=missing, placement=_placement(results), answers=tuple(answers))


def _generated(stdout: bytes) -> bytes | None:
    _, announced, rest = stdout.partition(f"prompt file is {_PROMPT_FILE}\n".encode())
    if not announced:
        return None
    text = rest.rsplit(_AFTER_THE_ANSWER, 1)[0].decode(errors="surrogateescape")
    return LOG_LINE.sub("", text).encode(errors="surrogateescape")


def observe_speeds(task: TaskSpec, results: Sequence[StepResult]) -> Observation:
    runs = [run for result in results if (run := read_statistics(everything_said(result)))]
    is_imported = any(result.step.name == IMPORTED for result in results)
    wanted = 1 if is_imported else task.count("repeats") or _REPEATS
    phases = {
        "prefill_tps": ("prompt_tokens", [(run.prefill_tps, run.prompt_tokens) for run in runs]),
        "decode_tps": ("decode_tokens", [(run.decode_tps, run.decode_tokens) for run in runs]),
    }
    measurements = {}
    for metric, (parameter, pairs) in phases.items():
        if pairs and (is_imported or task.count(parameter)):
            counts = [count for _, count in pairs if count is not None]
            measurements[metric] = summarise([speed for speed, _ in pairs], min(counts, default=None), counts)
    missing = "llm_demo's statistics" if len(runs) < wanted else None
    # A paste may begin after the prefill's line.
    if missing and is_imported and (alone := _DECODE_SPEED.search(everything_said(results[0]))):
        measurements, missing = {"decode_tps": summarise([float(alone[1])])}, None
    # The last, because logcat may begin with the run before.
    loads = [float(found[-1]) for result in results if (found := _LOAD_TIME.findall(everything_said(result)))]
    if measurements and len(loads) == len(results):
        measurements[LOAD_TIME] = replace(summarise([ms / 1000 for ms in loads]), source="engine")
    answers = [each for result in results if is_imported for each in _logged_answers(decode(result.stdout))]
    return Observation(measurements, missing, _placement(results), answers=tuple(answers))


def _logged_answers(log: str) -> Iterator[Answer]:
    for found in _LOGGED_ANSWER.finditer(LOG_LINE.sub("", log)):
        lines = takewhile(lambda line: not is_crash(line), found["text"].split("\n"))
        # Each prompt of the file has its own answer, and several may be alike.
        if text := "\n".join(line for line, _ in groupby(lines)).strip():
            yield Answer(0, text.encode(), cut_short=True, asked=found["prompt"] or "")


def _placement(results: Sequence[StepResult]) -> Placement:
    text = "\n".join(map(everything_said, results))
    logged = QNN if re.search(rf"config path is \S*{QNN_CONFIG}", text) else None
    return placement(text, (backend_of(results[0].step) if results else None) or logged)
