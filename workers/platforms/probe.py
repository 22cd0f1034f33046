"""Asks a device many questions in one script, and splits the answer by heading."""

import re
from collections.abc import Iterable, Mapping

from farm.model.errors import DeviceError
from workers.transports.protocol import Transport

Sections = Mapping[str, str]

HEADING = "::farm "
# A tool or a file that is missing is a missing reading, so its complaint is of no use.
QUIET = "exec 2>/dev/null"
TIMEOUT = 40
LOG_LIMIT = 256 << 10


def section(name: str, command: str) -> str:
    # The empty line ends any output before it that has no newline of its own.
    return f"echo '\n{HEADING}{name}'\n{command}\n"


def script_of(commands: Mapping[str, str]) -> str:
    return "".join(section(name, command) for name, command in commands.items())


def split_sections(lines: Iterable[bytes]) -> dict[str, str]:
    bodies: dict[str, list[str]] = {}
    body: list[str] = []
    for raw in lines:
        line = raw.decode(errors="replace").rstrip("\r\n")
        if line.startswith(HEADING):
            body = bodies.setdefault(line.removeprefix(HEADING), [])
        else:
            body.append(line)
    return {name: "\n".join(body).strip() for name, body in bodies.items()}


def probe(transport: Transport, commands: Mapping[str, str], *, setup: str = "") -> dict[str, str]:
    """What each named command printed, from one round trip."""
    done = transport.run(f"{QUIET}\n{setup}\n{script_of(commands)}{section('end', ':')}", timeout=TIMEOUT)
    answers = split_sections(done.stdout.split(b"\n"))
    if "end" not in answers:
        question = next(reversed(answers), "its shell")
        how = f"gave no answer in {TIMEOUT} s" if done.timed_out else f"exited with {done.exit_status}"
        raise DeviceError(f"the device {how} when asked about {question}.")
    return {name: answers.get(name, "") for name in commands}


def integer(text: str | None) -> int | None:
    return int(text) if text and re.fullmatch(r" *-?[0-9]{1,18} *", text) else None


def decimal(text: str | None) -> float | None:
    return float(text) if text and re.fullmatch(r" *-?[0-9]{1,18}(\.[0-9]+)? *", text) else None


def within(value: float | None, low: float, high: float) -> float | None:
    return value if value is not None and low <= value <= high else None


def first_match(pattern: str, text: str) -> str | None:
    """The pattern's one group, where `^` and `$` stand for the ends of a line."""
    found = re.search(pattern, text, re.MULTILINE)
    return (found[1].strip() or None) if found else None
