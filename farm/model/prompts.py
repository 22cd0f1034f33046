"""What a correctness task asks, and what it should find."""

from typing import Annotated

from pydantic import AfterValidator, Field

from farm.model.values import Frozen, Name, OneOrMany, Pattern


class Token(Frozen):
    id: int
    piece: str | None = None


def _without_nul(text: str) -> str:
    if "\0" in text:
        raise ValueError("no command can take the character NUL. Remove it")
    return text


class Prompt(Frozen):
    """A prompt as a job states it."""

    text: Annotated[str, Field(min_length=1), AfterValidator(_without_nul)]
    contains: Annotated[tuple[Name, ...], OneOrMany] = ()
    pattern: Pattern | None = None
    exact: str | None = None


class PlannedPrompt(Prompt):
    """A prompt with what the trusted tokenizer and model made of it."""

    max_tokens: int
    probe: bool = False
    """Asked only to see how it is tokenized; the answer means nothing."""
    has_one_answer: bool = False
    """A built-in prompt, to which healthy copies of a model answer alike."""
    ids: tuple[tuple[int | None, ...], ...] = ()
    """The trusted tokenizer's, chat template included, with thinking on and off where that differs.

    None stands for any id, where the template writes today's date.
    """
    system_ids: dict[str, tuple[tuple[int | None, ...], ...]] = {}
    """The same for each system prompt that the engine's program may pass of its own accord."""
    reference_answer: str | None = None


class FileFault(Frozen):
    """What a model's own files show at submit, beside the trusted tokenizer's or model's."""

    code: str
    message: str
    proves: bool = False
    """The model is wrong, whatever it answers. Otherwise this is only suspicion."""
    tags: tuple[str, ...] = ()
    """The tags of the chat template that the vocabulary lacks, if that is the fault."""


class Limits(Frozen):
    """How far from the reference a healthy model may be."""

    max_kl: float
    min_top_agreement: float
    min_greedy_agreement: float
    basis: str
    """Where they come from, for messages."""
    is_the_jobs: bool = False


class CorrectnessPlan(Frozen):
    prompts: tuple[PlannedPrompt, ...]
    has_tokenizer: bool = False
    limits: Limits | None = None
    """Set where there is a reference."""
    is_reference: bool = False
    """This is the baseline's own task, in a job that checks the other builds against it."""
    file_faults: tuple[FileFault, ...] = ()
    pieces: dict[int, str] = {}
    """The text of the ids that these prompts could become, for engines that print ids alone."""
