"""What the demos of mllm's first version print. farm only imports their logs."""

import re

from farm.plugin import LOAD_TIME, NUMBER, Answer, Measurement, Observation, Placement

OWN_LINE = r"(?:Prefilling|Decoding) speed: \S+ tokens/s|^ *Load time: \S+ s\b|Inference latency: \S+ s/token"
LAST_FIGURE = r"Decoding speed: |Inference latency: "

_FIGURES = {
    "prefill_tps": re.compile(rf"Prefilling speed: ({NUMBER}) tokens/s"),
    "decode_tps": re.compile(rf"Decoding speed: ({NUMBER}) tokens/s"),
    "load_seconds": re.compile(rf"Load time: ({NUMBER}) s\b"),
    "latency_seconds": re.compile(rf"Inference latency: ({NUMBER}) s/token"),
}
_TURN = re.compile(
    r"^\[Q\] (?P<prompt>.*(?:\n(?!\[[QA]\]).*){0,200})\n\[A\] ?(?P<text>(?s:.*?))(?=^\[[A-Z]+\] |={20}|\Z)",
    re.MULTILINE,
)


def is_its_log(text: str) -> bool:
    return bool(re.search(OWN_LINE, text, re.MULTILINE) or _TURN.search(text))


def observe(text: str, placement: Placement) -> Observation:
    figures = {name: found[1] for name, pattern in _FIGURES.items() if (found := pattern.search(text))}
    answers = (
        Answer(0, turn["text"].strip().encode(), cut_short=True, asked=turn["prompt"].strip())
        for turn in _TURN.finditer(text)
    )
    return Observation(
        {
            name: Measurement(float(figure), n=1, source="engine" if name == LOAD_TIME else None)
            for name, figure in figures.items()
        },
        None if figures.keys() - {"load_seconds"} else "the speeds",
        placement,
        answers=tuple(answers),
    )
