"""Reads what a correctness task's steps print: the answer, the prompt's tokens, the divergence."""

import re

from farm.engines.llama_cpp.timings import read_timings
from farm.plugin import NUMBER, Answer, Divergence, PlannedPrompt, StepResult, Token, decode

_END_OF_TEXT = re.compile(rb" \[end of text\]\n{1,4}\Z")
_CHAT_SPEEDS = re.compile(rb"\n{1,2}\[ Prompt: [^\n]* t/s \]\n")
_CHAT_ECHO_BYTES = 500
_TOKEN_COUNT = re.compile(r"number of tokens in prompt = ([0-9]{1,9})\n")
# A piece may hold quotes and newlines.
_TOKEN = re.compile(r"(?:[0-9.]{1,20} )?(?:I )? *(-?[0-9]{1,9}) -> '(.{0,1024}?)'\n(?!\n*'\n)", re.DOTALL)
_MEAN_KL = re.compile(rf"Mean +KLD: +({NUMBER}) ±")
_SAME_TOP = re.compile(rf"Same top p: +({NUMBER}) ±")


def read_answer(result: StepResult, index: int, prompt: PlannedPrompt, *, limit_known: bool) -> Answer | None:
    """None unless the output shows that generation came to its end."""
    if speeds := _CHAT_SPEEDS.search(result.stdout):
        return _chat_answer(result.stdout[: speeds.start()], index, prompt)
    log = result.stderr.decode(errors="replace")
    decoding = read_timings(log).get("decode_tps")
    if decoding is None and result.exit_status != 0:
        return None
    if ended := _END_OF_TEXT.search(result.stdout):
        text = result.stdout[: ended.start()]
    elif result.stdout.endswith(b"\n\n") or "llama_print_timings" in log:
        # Builds of 2024 write the mark and the closing newlines to the log.
        is_short = decoding is not None and (decoding.tokens or 0) < prompt.max_tokens - 1
        if is_short and limit_known and " [end of text]" not in log:
            return None
        text = result.stdout.removesuffix(b"\n\n")
    else:
        return None
    count, tokens = read_prompt_tokens(log)
    return Answer(index, text, not ended and " [end of text]" not in log, tokens, count)


def _chat_answer(screen: bytes, index: int, prompt: PlannedPrompt) -> Answer | None:
    """The chat program prints a banner and echoes the prompt, and never says why it stopped."""
    asked = prompt.text.encode()
    echo = asked if len(asked) <= _CHAT_ECHO_BYTES else asked[:_CHAT_ECHO_BYTES] + b" ... (truncated)"
    _, found, text = screen.partition(b"\n> " + echo + b"\n")
    if not found:
        return None
    without_spinner = re.sub(rb"\A\n?(?:[-|/\\ ]?\x08)*", b"", text)
    return Answer(index, without_spinner, cut_short=True)


def read_prompt_tokens(log: str) -> tuple[int | None, tuple[Token, ...] | None]:
    """Their count, and the tokens where --verbose-prompt shows them all."""
    found = _TOKEN_COUNT.search(log)
    if not found:
        return None, None
    count, position = int(found[1]), found.end()
    tokens: list[Token] = []
    while len(tokens) < count and (token := _TOKEN.match(log, position)):
        tokens.append(Token(id=int(token[1]), piece=token[2]))
        position = token.end()
    return count, tuple(tokens) if len(tokens) == count else None


def read_divergence(result: StepResult) -> Divergence | None:
    text = decode(result.stdout + b"\n" + result.stderr)
    mean, same_top = _MEAN_KL.search(text), _SAME_TOP.search(text)
    return Divergence(float(mean[1]), float(same_top[1]) / 100 if same_top else None) if mean else None
