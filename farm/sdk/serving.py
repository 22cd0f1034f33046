"""For an engine that starts a server with OpenAI's API: the steps that ask it, and what they show."""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from pydantic import JsonValue

from farm.model.evidence import Step, StepResult
from farm.model.metric import PERCENTILES, percentile_of
from farm.model.observation import Answer, Measurement, Observation
from farm.model.prompts import Token
from farm.model.serving import Listener, Requests, Traffic
from farm.model.task import TaskSpec
from farm.model.verdict import FAILED_REQUESTS, LOAD_TIME, OUTPUT_RATE, TPOT, TTFT
from farm.sdk.output import summarise
from farm.sdk.questions import questions

LOAD = "load"

_FEWEST_REQUESTS, _REQUESTS_FOR_EACH_CLIENT = 16, 4
_MOST_SAMPLES = 256
_NEVER_READY = "any answer: the server ended before it was ready. Its command must stay in the foreground"
_Body = Mapping[str, JsonValue]


def server_capacity(task: TaskSpec) -> tuple[int, int]:
    """The most requests at once, and the most tokens in one, among the tasks that share the server."""
    if task.correctness:
        # No token is shorter than a byte, and a chat template adds some.
        return 1, max(len(each.text.encode()) + each.max_tokens for each in task.correctness.prompts) + 1024
    requests, tokens = (task.section.get(key) for key in ("max_concurrency", "max_context"))
    assert isinstance(requests, int)
    assert isinstance(tokens, int)
    return requests, tokens


def served_steps(task: TaskSpec, server: Step, listener: Listener, body: _Body) -> list[Step]:
    """The server, and the requests of a `serving` or `correctness` task. In `body`, None removes a key."""
    steps = [server.model_copy(update={"role": "background", "listener": listener})]
    if task.kind == "serving":
        return [*steps, _asking(LOAD, _load(task), listener, body)]
    for question in questions(task):
        own: dict[str, JsonValue] = {
            "messages": [{"role": "user", "content": question.prompt.text}],
            "max_tokens": question.prompt.max_tokens,
            "temperature": task.params.get("temperature", 0),
            "return_token_ids": True,
            **({"seed": task.params["seed"]} if "seed" in task.params else {}),
        }
        steps.append(_asking(question.step, Requests(path="/v1/chat/completions", body=own), listener, body))
    return steps


def _load(task: TaskSpec) -> Requests:
    clients = task.count("concurrency") or 1
    body: dict[str, JsonValue] = {
        "max_tokens": task.count("decode_tokens"),
        "ignore_eos": True,
        "temperature": 0,
        "stream": True,
        "stream_options": {"include_usage": True},
    }
    return Requests(
        path="/v1/completions",
        body=body,
        count=task.count("requests") or max(_FEWEST_REQUESTS, _REQUESTS_FOR_EACH_CLIENT * clients),
        concurrency=clients,
        prompt_words=task.count("prompt_tokens"),
    )


def _asking(name: str, requests: Requests, listener: Listener, more: _Body) -> Step:
    """Its command is never run. It shows people how to send one such request by hand."""
    body = {**requests.body, **more}
    sent = {key: value for key, value in body.items() if value is not None}
    shown = json.dumps({"prompt": "Once upon a time", **sent} if requests.prompt_words else sent)
    waiting = ("--retry", "600", "--retry-delay", "2", "--retry-connrefused")
    url = f"http://127.0.0.1:{listener.port}{requests.path}"
    argv = ("curl", "-sSN", *waiting, "-H", "Content-Type: application/json", "-d", shown, url)
    return Step(name=name, argv=argv, requests=requests.model_copy(update={"body": body}))


def observe_served(task: TaskSpec, steps: Sequence[StepResult]) -> Observation:
    by_name = {result.step.name: result for result in steps}
    seconds = next((each.ready_after for each in steps if each.ready_after), None)
    loading = {LOAD_TIME: Measurement(seconds, n=1, source="client")} if seconds else {}
    if task.kind == "serving":
        traffic = by_name[LOAD].traffic if LOAD in by_name else None
        if traffic is None:
            return Observation(missing=_NEVER_READY)
        return Observation(dict(_figures(traffic)) | loading, knows_count=True)
    answers, lacking = [], []
    for question in questions(task):
        result = by_name.get(question.step)
        if result and result.traffic and result.traffic.answered:
            answers.append(_answer(question.index, result.stdout, result.traffic))
        else:
            lacking.append(question.lacking if seconds else _NEVER_READY)
    return Observation(loading, next(iter(lacking), None), answers=tuple(answers), knows_count=True)


def _answer(index: int, text: bytes, traffic: Traffic) -> Answer:
    (exchange,) = traffic.answered
    ids, count = exchange.told.get("prompt_token_ids"), exchange.figure("usage", "prompt_tokens")
    tokens = tuple(Token(id=each) for each in ids if isinstance(each, int)) if isinstance(ids, list) else ()
    return Answer(
        index, text, exchange.finish_reason != "stop", tokens or None, int(count) if count else None
    )


def _figures(traffic: Traffic) -> Iterator[tuple[str, Measurement]]:
    answered = traffic.answered
    yield FAILED_REQUESTS, Measurement(len(traffic.exchanges) - len(answered), n=1, source="client")
    yield from _latency(TTFT, [each.first_token for each in answered])
    yield from _latency(TPOT, [each.seconds_per_token for each in answered])
    if answered and all(each.tokens is not None for each in answered):
        tokens = sum(each.tokens or 0 for each in answered)
        yield OUTPUT_RATE, Measurement(tokens / traffic.seconds, n=1, source="client")


def _latency(name: str, seconds: Sequence[float | None]) -> Iterator[tuple[str, Measurement]]:
    times = [1000 * each for each in seconds if each is not None]
    if not times:
        return
    kept = tuple(times[:: math.ceil(len(times) / _MOST_SAMPLES)])
    yield name, replace(summarise(times), samples=kept, source="client")
    for percent in PERCENTILES:
        figure = Measurement(_percentile(sorted(times), percent), n=len(times), follows_from=(name,))
        yield percentile_of(name, percent), replace(figure, source="client")


def _percentile(ordered: Sequence[float], percent: int) -> float:
    """Between its two neighbours, as numpy and so vLLM do it."""
    place = (len(ordered) - 1) * percent / 100
    below, above = ordered[math.floor(place)], ordered[math.ceil(place)]
    return below + (above - below) * (place % 1)
