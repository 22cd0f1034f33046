"""What comes out of a log."""

from dataclasses import dataclass

from farm.model.values import Param


@dataclass(frozen=True, slots=True)
class ImportedBlock:
    line: int
    engine_kind: str
    heading: str | None
    model: str | None
    quantization: str | None
    params: dict[str, Param]
    text: str
    """Enough for the engine's parser to read alone."""


@dataclass(frozen=True, slots=True)
class Unread:
    """A part of the log that looks like a run's output, and gave no block."""

    line: int
    excerpt: str
    reason: str
