"""The ways in which a load test flatters a server, or measures something else."""

from collections import Counter
from collections.abc import Iterator, Sequence
from statistics import fmean, median

from farm.checks.failure_rules import signature
from farm.checks.findings import note
from farm.model.serving import Exchange, Traffic
from farm.model.verdict import OUTPUT_RATE, TPOT, TTFT, Finding, Verdict
from farm.sdk.case import Case, figure

_EVERY_FIGURE = (TTFT, TPOT, OUTPUT_RATE)
# Unlike prompts still share a start token, and by chance a word or two.
_SHARED_BY_CHANCE = 4
_PROMPT_TOLERANCE = 0.1
_BUSY_CLIENT = 0.8
_NOTABLE_SHARE, _SPOILING_SHARE = 0.1, 0.25
_SLACK_SECONDS = 0.05
_FASTEST_TOKEN_SECONDS = 2e-4


def check_serving(case: Case) -> Iterator[Finding]:
    if died := list(server_died(case)):
        yield from died
        return
    for traffic in filter(None, (step.traffic for step in case.evidence.steps)):
        yield from _failed_requests(traffic)
        if answered := traffic.answered:
            yield from _short_answers(case, answered)
            yield from _other_prompts(case, answered)
            yield from _cached_prompts(answered)
            yield from _not_streamed(answered)
            yield from _slow_client(traffic)
            yield from _slow_link(traffic)


def server_died(case: Case) -> Iterator[Finding]:
    """Even with status 0. If it never became ready, its own error says all."""
    server = next((step for step in case.evidence.steps if step.ready_after), None)
    if server and server.exit_status is not None:
        answered = sum(len(step.traffic.answered) for step in case.evidence.steps if step.traffic)
        yield Finding(
            code="server-died",
            verdict=Verdict.FAILED,
            message=f"The server ended with status {server.exit_status}, after it had answered "
            f"{answered:,} of this point's requests.",
            next_step="`farm logs` shows its last lines.",
            signature="server-died",
        )


def _implausible(code: str, metrics: Sequence[str], message: str, next_step: str) -> Finding:
    return Finding(
        code=code, verdict=Verdict.IMPLAUSIBLE, metrics=tuple(metrics), message=message, next_step=next_step
    )


def _failed_requests(traffic: Traffic) -> Iterator[Finding]:
    errors = Counter(each.error for each in traffic.exchanges if each.error)
    if not errors:
        return
    ((commonest, _),) = errors.most_common(1)
    message = (
        f"{errors.total():,} of {len(traffic.exchanges):,} requests failed, most often with: {commonest}"
    )
    if traffic.answered:
        why = "The figures are those of the others, which had the server more to themselves."
        yield _implausible("requests-failed", _EVERY_FIGURE, f"{message}\n{why}", "Lower the `concurrency`.")
    else:
        cause = signature("requests-failed", commonest)
        yield Finding(code="requests-failed", verdict=Verdict.FAILED, message=message, signature=cause)


def _short_answers(case: Case, answered: Sequence[Exchange]) -> Iterator[Finding]:
    counts, asked = [each.tokens for each in answered], case.task.count("decode_tokens") or 0
    if None in counts:
        message = f"{counts.count(None):,} answers lack `usage`, and their chunks are no count of tokens."
        yield _implausible(
            "tokens-uncounted", (TPOT, OUTPUT_RATE), message, "Have the server report `usage`."
        )
        return
    if (longest := max(count or 0 for count in counts)) > asked + 1:
        message = f"Answers of {asked:,} tokens had up to {figure(longest)}."
        yield _implausible(
            "answers-too-long", (TPOT, OUTPUT_RATE), message, "Set no `max_tokens` under `body`."
        )
    # Some servers leave the first token, or the last, out of their count.
    if short := [each for each in answered if (each.tokens or 0) < asked - 1]:
        lengths = {each.tokens or 0 for each in short}
        if len(lengths) == 1 and all(each.finish_reason == "length" for each in short):
            cause = f"at {figure(min(lengths))} tokens. The server has a limit of its own"
            fix = "Raise its limit on output or context, such as MindIE's `maxIterTimes`."
        else:
            cause = f"after {figure(fmean(each.tokens or 0 for each in short))} tokens on average"
            fix = "Use a server that obeys `ignore_eos`, and give it enough context."
        # A request that waits behind a short answer also gets its first token sooner.
        spoilt = _EVERY_FIGURE if (case.task.count("concurrency") or 1) > 1 else (TPOT, OUTPUT_RATE)
        message = f"{len(short):,} of {len(answered):,} answers of {asked:,} tokens ended {cause}."
        yield _implausible("answers-cut-short", spoilt, message, fix)


def _other_prompts(case: Case, answered: Sequence[Exchange]) -> Iterator[Finding]:
    counts = [count for each in answered if (count := each.figure("usage", "prompt_tokens")) is not None]
    asked = case.task.count("prompt_tokens") or 0
    if counts and abs((read := fmean(counts)) - asked) > _PROMPT_TOLERANCE * asked + _SHARED_BY_CHANCE:
        message = f"The server counted {figure(read)} tokens in prompts that were meant to have {asked:,}."
        if read < asked:
            yield _implausible("prompt-length", _EVERY_FIGURE, message, "Give the server more context.")
        else:
            yield note("prompt-length", f"{message} The figures are for that length.")


def _cached_prompts(answered: Sequence[Exchange]) -> Iterator[Finding]:
    cached = [
        each.figure("usage", "prompt_tokens_details", "cached_tokens")
        or each.figure("timings", "cache_n")
        or 0
        for each in answered
    ]
    if hits := [count for count in cached if count > _SHARED_BY_CHANCE]:
        yield _implausible(
            "prompt-cached",
            (TTFT, OUTPUT_RATE),
            f"For {len(hits):,} of {len(answered):,} requests, the server took {figure(fmean(hits))} "
            "tokens of the prompt from its cache, and did not compute them.",
            "Switch off its prefix cache, and check that nothing puts a fixed text before each prompt.",
        )


def _not_streamed(answered: Sequence[Exchange]) -> Iterator[Finding]:
    gaps = [each.seconds_per_token for each in answered if each.seconds_per_token is not None]
    if gaps and median(gaps) < _FASTEST_TOKEN_SECONDS:
        message = "Each answer arrived all at once, so the time to its first token is that of its last."
        yield _implausible(
            "not-streamed", (TTFT, TPOT), message, "Switch off buffering in the server or its proxy."
        )


def _slow_client(traffic: Traffic) -> Iterator[Finding]:
    wait = fmean(each.first_token or 0 for each in traffic.answered)
    if traffic.client_load > _BUSY_CLIENT or traffic.client_lag > max(
        _SPOILING_SHARE * wait, _SLACK_SECONDS / 10
    ):
        yield _implausible(
            "client-bottleneck",
            _EVERY_FIGURE,
            f"farm's client was busy {traffic.client_load:.0%} of the time, and noticed events "
            f"{figure(1000 * traffic.client_lag)} ms late. These figures are partly its own.",
            "Run the worker on a faster or quieter computer, or lower the `concurrency`.",
        ).model_copy(update={"retry": "scatter"})


def _slow_link(traffic: Traffic) -> Iterator[Finding]:
    fix = "Run the worker nearer to the device, or on the device itself."
    # llama-server tells how long it decoded. Any more than that was spent on the way.
    timed = [
        ((each.last_token or 0) - (each.first_token or 0), told / 1000)
        for each in traffic.answered
        if (told := each.figure("timings", "predicted_ms"))
    ]
    seen, own = map(fmean, zip(*timed, strict=True)) if timed else (0, 0)
    wait = fmean(each.first_token or 0 for each in traffic.answered)
    if seen > own * (1 + _SPOILING_SHARE) + _SLACK_SECONDS:
        message = f"The server decoded an answer in {figure(own)} s, but it took {figure(seen)} s to arrive."
        yield _implausible("link-bottleneck", _EVERY_FIGURE, message, fix)
    elif traffic.round_trip > _NOTABLE_SHARE * wait:
        trip, first = figure(1000 * traffic.round_trip), figure(1000 * wait)
        message = f"A request to the idle server takes {trip} ms, of the {first} ms to the first token."
        if traffic.round_trip > _SPOILING_SHARE * wait:
            yield _implausible("link-bottleneck", (TTFT,), message, fix)
        else:
            yield note("link-bottleneck", message, fix)
