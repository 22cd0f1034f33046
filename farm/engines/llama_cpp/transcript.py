"""Finds what the model said in a hand-made log, where its words stand among the program's own."""

import re

from farm.engines.llama_cpp.clues import CluedPattern
from farm.engines.llama_cpp.logged_task import typed_prompt
from farm.engines.llama_cpp.stages import Stage, stage_of
from farm.plugin import Answer, is_crash

_GENERATION_BEGINS = re.compile(r"generate: n_ctx = .*\n")
_TURN = CluedPattern(r"^> ?(.*)\n", re.MULTILINE, clues=(">",))
_SPINNER = re.compile(r"[-|/\\ ]?\x08")
_PROGRAMS_OWN = re.compile(
    r"== Running in interactive mode|^ - (?:Press|To return|If you want|(?:Not u|U)sing .{0,10}system)"
    r"|^(?:Interrupted by user|Exiting\.\.\.|EOF by user|Log end|\^C)|^[0-9]+(?:\.[0-9]{2,3}){3} [IWE]"
)
# With -v, the log comes between any two tokens.
_VERBOSE = CluedPattern(
    r"\bn_past = [0-9]|\bn_remain: |\beval: \[", clues=("n_past = ", "n_remain: ", "eval: [")
)
_ASSISTANT = CluedPattern(r"^assistant *\n", re.MULTILINE, clues=("assistant",))
_FILLER = re.compile(r"((?:\S+\s+){1,30}?)\1{3}")
_ENDS = (Stage.TIMINGS, Stage.ERROR, Stage.COMMAND)
_END_OF_TEXT = "[end of text]"


def logged_answers(log: str) -> tuple[Answer, ...]:
    begins = _GENERATION_BEGINS.search(log) or _ASSISTANT.search(log)
    if not (begins or _TURN.search(log)) or _VERBOSE.search(log):
        return ()
    before, *turns = _TURN.compiled.split(_SPINNER.sub("", log[begins.end() :] if begins else log))
    found = list(zip(turns[::2], turns[1::2], strict=True))
    if begins:
        found.insert(0, _without_echo(before, typed_prompt(log)))
    forced = "--ignore-eos" in log
    return tuple(
        Answer(0, text.encode(), cut_short=not ended, asked=prompt, forced=forced)
        for prompt, screen in found
        for said, ended, _ in [_said(screen).partition(_END_OF_TEXT)]
        if (text := said.strip())
    )


def _without_echo(screen: str, typed: str | None) -> tuple[str, str]:
    """The prompt and what follows it. The program echoes the one, and goes on from it."""
    if typed and typed in screen:
        return typed, screen.partition(typed)[2]
    if role := _ASSISTANT.search(screen):
        return screen[: role.start()], screen[role.end() :]
    # Benchmarks fill their prompts with a word or a sentence, over and over.
    filler = _FILLER.match(screen.lstrip())
    return filler[0] if filler else typed or "", screen


def _said(screen: str) -> str:
    lines = screen.split("\n")
    end = next((at for at, line in enumerate(lines) if stage_of(line) in _ENDS), len(lines))
    if end == len(lines) or stage_of(lines[end]) is not Stage.TIMINGS:
        end = next((at for at, line in enumerate(lines[:end]) if is_crash(line)), end)
    return "\n".join(
        line for line in lines[:end] if stage_of(line) is None and not _PROGRAMS_OWN.search(line)
    )
