"""Renders a chat template as Hugging Face's transformers does, in jinja2's sandbox."""

import json
import sys
from collections.abc import Iterator, Mapping, Sized
from contextlib import contextmanager
from datetime import datetime
from functools import lru_cache
from itertools import count
from types import FrameType
from typing import Any, NoReturn

from jinja2 import Template, TemplateError, nodes
from jinja2.ext import Extension
from jinja2.parser import Parser
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment

from farm.model.errors import UserError

_MOST_ADDED = 100_000
_MOST_STEPS = 200_000
_LARGEST = 5_000_000


class _Generation(Extension):
    """`{% generation %}` marks the assistant's words for training, and changes no text."""

    tags = {"generation"}

    def parse(self, parser: Parser) -> list[nodes.Node]:
        next(parser.stream)
        return parser.parse_statements(("name:endgeneration",), drop_needle=True)


class _Sandbox(ImmutableSandboxedEnvironment):
    """jinja2 guards what a template may touch, and not what it may cost."""

    intercepted_binops = frozenset({"*", "**", "+"})

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        one, other = (len(each) if isinstance(each, Sized) else abs(each) for each in (left, right))
        if operator == "**" or (one * other if operator == "*" else one + other) > _LARGEST:
            _refuse("it computes too large a value")
        return super().call_binop(context, operator, left, right)


def render(
    template: str, prompt: str, variables: Mapping[str, object], *, today: datetime, system: str | None = None
) -> str:
    """One user's turn, and the opening of the assistant's."""
    messages = [] if system is None else [{"role": "system", "content": system}]
    turn = {"messages": [*messages, {"role": "user", "content": prompt}], "add_generation_prompt": True}
    try:
        compiled = _compiled(template)
        with _few_steps():
            text = compiled.render(**variables, **turn, strftime_now=today.strftime)
        if len(text) > len(prompt) + _MOST_ADDED:
            _refuse(f"it adds more than {_MOST_ADDED:,} characters")
    # A template is a program, and may raise whatever Python can.
    except Exception as error:
        raise UserError(f"the chat template cannot be rendered: {error}.") from None
    return text


@contextmanager
def _few_steps() -> Iterator[None]:
    """Counts the lines that templates run in this thread, which no signal could interrupt."""
    steps, before = count(), sys.gettrace()

    def trace(frame: FrameType, event: str, argument: object) -> Any:
        if next(steps) > _MOST_STEPS:
            _refuse("it does not come to an end")
        return trace if frame.f_code.co_filename == "<template>" else None

    sys.settrace(trace)
    try:
        yield
    finally:
        sys.settrace(before)


@lru_cache(maxsize=8)
def _compiled(template: str) -> Template:
    sandbox = _Sandbox(
        trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols", _Generation]
    )
    sandbox.filters["tojson"] = _as_json
    return sandbox.from_string(template, globals={"raise_exception": _refuse})


def _as_json(value: object, ensure_ascii: bool = False, **options: Any) -> str:
    """jinja2's own filter escapes HTML."""
    return json.dumps(value, ensure_ascii=ensure_ascii, **options)


def _refuse(message: str) -> NoReturn:
    raise TemplateError(message)
