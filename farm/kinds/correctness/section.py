"""The `correctness` section of a job."""

from typing import Annotated

from pydantic import Field

from farm.config.job import Reference, Section, shorthand
from farm.model.prompts import Prompt
from farm.model.values import Name, OneOrMany

Prompts = Annotated[tuple[Annotated[Prompt, shorthand("text")], ...], OneOrMany]


class CorrectnessSection(Section):
    prompts: Prompts = ()
    prompts_from: Name | None = None
    max_tokens: Annotated[int, Field(ge=1)] = 48
    tokenizer: Name | None = None
    reference: Annotated[Reference, shorthand("model")] | None = None
