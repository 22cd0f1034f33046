"""A log's lines as the engine printed them, without what terminals, logcat and web pages add."""

import io
import json
import re
from collections.abc import Iterator
from functools import partial
from itertools import chain, pairwise
from pathlib import Path

from farm.importing.log_patterns import is_failure, is_result
from farm.model.errors import UserError
from farm.sdk.output import by_shape, strip_ansi

Line = tuple[int, str]

_LONGEST_LINE = 2**16
_SAMPLE_BYTES = 8192
_NOT_TEXT = re.compile(r"[\x00-\x06\x0e-\x1a\x1c-\x1f\ufffd]")
_TIME = r"(?:(?:\d{4}-)?\d\d-\d\d \d\d:\d\d:\d\d\.\d{3,9}(?: [-+]\d{4})?| *\d{1,10}\.\d{3,6})"
_LOGCAT = re.compile(
    "|".join(
        (
            rf"{_TIME}(?: +\w+)? +\d+ +\d+ [VDIWEF] [^:]{{0,60}}:(?: |$)",  # threadtime
            rf"(?:{_TIME} )?[VDIWEF]/[^(:]{{0,60}}\( *\d+\):(?: |$)",  # brief, time
            rf"{_TIME} +\d+-\d+/\S+ [VDIWEFA]/[^:]{{0,60}}:(?: |$)",  # Android Studio, before 2022
            rf"{_TIME} +\d+-\d+ +\S+ +\S+ +[VDIWEFA](?:  |$)",  # Android Studio
            r"[VDIWEF]/[\w.-]{1,60} *:(?: |$)",  # tag
            r"[VDIWEF]\( *\d+(?:: *\w+)?\) ",  # process, thread
        )
    )
)
_DECORATION = re.compile(
    rf"\s*(?:```|~~~)[\w -]*$|-{{9}} (?:beginning of|switch to) |\[ {_TIME} +\d+: *\w+ [VDIWEF]/.*\]$"
    r"|\s*</?(?:details|pre|code)>\s*$"
)
_QUOTING = re.compile(r"(?: {0,3}>(?: |$|(?=[>|])))+")
_WRAPPERS_LEVEL = re.compile(r"\[(?:DEBUG|INFO|WARN|WARNING|ERROR)\] (?=ggml-hex: |[a-z]+(?:_[a-z]+)+: )")
# What a shell says in a Chinese locale, as on many Ascend servers.
_IN_ENGLISH = {
    "段错误": "Segmentation fault",
    "已放弃": "Aborted",
    "已中止": "Aborted",
    "已杀死": "Killed",
    "已终止": "Terminated",
    "非法指令": "Illegal instruction",
    "总线错误": "Bus error",
    "浮点数例外": "Floating point exception",
    "权限不够": "Permission denied",
    "未找到命令": "command not found",
    "没有那个文件或目录": "No such file or directory",
}
_IN_CHINESE = re.compile(rf"(?:^|(?<= ))({'|'.join(_IN_ENGLISH)})(?: ?[(（]核心已转储[)）])?(?= |$)")
_LOGGED = re.compile(r"> [a-z]+(?:[-_][a-z]+)+: ")
_CI_TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d+Z ")
# A shell repeats the command after this, which would read as the start of another run.
_CRASH_REPORT = re.compile(
    r"(?:zsh:|\S{1,200}: line \d+: +\d+|\[\d+\][-+ ] *\d*) +"
    r"(?i:segmentation fault|abort(?:ed)?|bus error|killed|terminated|illegal (?:hardware )?instruction)\b"
)


def read_lines(path: Path) -> Iterator[Line]:
    """An overlong line comes in parts, all with its number. Empty lines in a row come as one."""
    try:
        with path.open("rb") as file:
            sample = file.peek(_SAMPLE_BYTES)
            # Despite its home, this knows only Unicode's encodings, by their marks and their zero bytes.
            encoding = json.detect_encoding(sample)
            _refuse_unless_text(path, sample.decode(encoding, errors="replace"))
            text = io.TextIOWrapper(file, encoding=encoding, errors="replace")
            number, previous = 1, ""
            parts = iter(partial(text.readline, _LONGEST_LINE), "")
            for part, following in pairwise(chain(parts, [""])):
                if _is_bare(part):
                    yield number, part[:-1]
                    number, previous = number + 1, part
                    continue
                if _is_chat_prompt(part, previous, following):
                    yield number, strip_ansi(part).removesuffix("\n")
                elif part != "\n" or previous != "\n":
                    yield number, _as_printed(part.removesuffix("\n"))
                number, previous = number + part.endswith("\n"), part
    except OSError as error:
        raise UserError(f"{path}: cannot read this log: {error.strerror}. Check the path.") from None


def _refuse_unless_text(path: Path, sample: str) -> None:
    if not sample:
        raise UserError(f"{path}: the log is empty. Save both streams of the engine, as in '> run.log 2>&1'.")
    if len(_NOT_TEXT.findall(sample)) > len(sample) / 5:
        raise UserError(f"{path}: this is a binary file, not a log. If it is compressed, unpack it first.")


@by_shape
def _is_bare(part: str) -> bool:
    """Whether this is a whole line with words in it, which nothing has been added to."""
    return part.endswith("\n") and part != "\n" and _as_printed(part[:-1]) == part[:-1]


def _is_chat_prompt(line: str, previous: str, following: str) -> bool:
    """A chat marks its prompt as Markdown marks a quotation, but one line at a time."""
    if not line.startswith("> ") or previous.startswith(">") or following.startswith(">"):
        return False
    return not (is_result(line) or is_failure(line) or _LOGGED.match(line))


def _as_printed(line: str) -> str:
    if not line.isascii():
        line = line.replace("\xa0", " ").replace("\ufeff", "").replace("\u200b", "")
        line = _IN_CHINESE.sub(lambda found: _IN_ENGLISH[found[1]], line)
    if "\x1b" in line:
        line = strip_ansi(line)
    for prefix in (_QUOTING, _CI_TIME, _LOGCAT, _WRAPPERS_LEVEL):
        if found := prefix.match(line):
            line = line[found.end() :]
    if crash := _CRASH_REPORT.match(line):
        return crash[0]
    return "" if _DECORATION.match(line) else line
