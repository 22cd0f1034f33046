"""The steps of a correctness task, for programs that answer one prompt each time they run."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from farm.model.errors import UserError
from farm.model.prompts import PlannedPrompt
from farm.model.task import TaskSpec

Objection = Callable[[str], str | None]
"""Why a program cannot take this text verbatim, or None if it can."""


@dataclass(frozen=True, slots=True)
class Question:
    step: str
    index: int
    prompt: PlannedPrompt

    @property
    def lacking(self) -> str:
        return f"the answer to prompt {self.index + 1}"


def questions(task: TaskSpec, objection: Objection = lambda _: None) -> Iterator[Question]:
    """One for each repeat of each prompt that the program can take. A probe is asked once."""
    for index, prompt in enumerate(task.correctness.prompts if task.correctness else ()):
        if objection(prompt.text) is None:
            for repeat in range(1 if prompt.probe else task.count("repeats") or 1):
                yield Question(f"prompt-{index + 1}.{repeat + 1}", index, prompt)


def refuse_unaskable(task: TaskSpec, objection: Objection) -> None:
    """A probe may be left out. A prompt whose answer counts may not."""
    for index, prompt in enumerate(task.correctness.prompts if task.correctness else ()):
        if not prompt.probe and (reason := objection(prompt.text)):
            raise UserError(
                f"prompt {index + 1} ({prompt.text[:40]!r}) cannot be asked: {reason}. Reword it."
            )
