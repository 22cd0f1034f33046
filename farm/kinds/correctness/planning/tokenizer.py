"""A Hugging Face tokenizer with its chat template: what a prompt's ids must be."""

import json
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer

from farm.kinds.correctness.planning.template import render
from farm.model.errors import UserError

# Two days that share no digit in any place, to see where a template writes the date.
_OTHER_DAYS = (datetime(1888, 8, 8, 8, 8, 8, tzinfo=UTC), datetime(3111, 11, 21, 21, 21, 21, tzinfo=UTC))
_LONGEST_PIECE = 24
_MOST_TAGS = 300

Ids = tuple[int | None, ...]


class HubTokenizer:
    def __init__(self, folder: Path) -> None:
        if not (folder / "tokenizer.json").is_file():
            raise UserError(
                "it has no tokenizer.json. Save the tokenizer with transformers' save_pretrained."
            )
        self._file = _read(folder / "tokenizer.json")
        try:
            self._compiled = Tokenizer.from_str(json.dumps(self._file)).compile()
        # The library has no error type of its own.
        except Exception as error:
            raise UserError(f"its tokenizer.json is not a tokenizer: {error}. Fetch it again.") from None
        settings = _read(folder / "special_tokens_map.json") | _read(folder / "tokenizer_config.json")
        self.template = _template(folder, settings)
        self.variables = {
            name: text
            for name, value in settings.items()
            if name.endswith("_token")
            and isinstance(text := value.get("content") if isinstance(value, dict) else value, str)
        }

    @cached_property
    def vocabulary(self) -> dict[str, int]:
        return dict(self._compiled.get_vocab())

    @cached_property
    def tags(self) -> dict[int, str]:
        """The added tokens, which are matched whole before any other."""
        return {added["id"]: added["content"] for added in self._file.get("added_tokens") or ()}

    @cached_property
    def merges(self) -> list[str]:
        return [
            pair if isinstance(pair, str) else " ".join(pair)
            for pair in self._file["model"].get("merges", ())
        ]

    def chat(
        self, prompt: str, today: datetime | None = None, system: str | None = None, **switches: bool
    ) -> str:
        if self.template is None:
            return prompt
        return render(
            self.template, prompt, self.variables | switches, today=today or datetime.now(UTC), system=system
        )

    def ids(self, prompt: str, system: str | None = None) -> tuple[Ids, ...]:
        """Engines differ on whether a model is to think first, and either is right."""
        switches: list[dict[str, bool]] = [{}, {"enable_thinking": False}, {"enable_thinking": True}]
        return tuple(dict.fromkeys(self._dateless(prompt, system, each) for each in switches))

    def pieces(self, prompts: Iterable[str]) -> dict[int, str]:
        """Every token that some way of cutting these prompts could give, and the tags."""
        found = {0, *list(self.tags)[:_MOST_TAGS]}
        for prompt in prompts:
            found.update(number for ids in self.ids(prompt) for number in ids if number is not None)
            spelt = "".join(self._compiled.decode_tokens(self._encode(self.chat(prompt))))
            spans = (spelt[at : at + size] for at in range(len(spelt)) for size in range(1, _LONGEST_PIECE))
            found.update(self.vocabulary[span] for span in spans if span in self.vocabulary)
        return {number: self._piece(number) for number in sorted(found)}

    def _dateless(self, prompt: str, system: str | None, switches: dict[str, bool]) -> Ids:
        """A device may run the task tomorrow, or in another time zone."""
        ids = self._encode(self.chat(prompt, None, system, **switches))
        if "strftime_now" not in (self.template or ""):
            return tuple(ids)
        others = [self._encode(self.chat(prompt, day, system, **switches)) for day in _OTHER_DAYS]
        head = min(alike(ids, other) for other in others)
        tail = min(alike(ids[head:][::-1], other[::-1]) for other in others)
        return tuple(None if head <= at < len(ids) - tail else number for at, number in enumerate(ids))

    def _encode(self, text: str) -> list[int]:
        # A template writes its own start token.
        plain = self.template is None
        return list(self._compiled.encode(text, add_special_tokens=plain, padding=None, truncation=None).ids)

    def _piece(self, number: int) -> str:
        spelt: str = self._compiled.id_to_token(number) or ""
        text: str = self._compiled.decode([number], skip_special_tokens=False)
        # Decoding drops a first blank, and cannot show part of a character.
        return spelt.replace("▁", " ") if "▁" in spelt or "\ufffd" in text else text


def alike(one: Sequence[object], other: Sequence[object]) -> int:
    """The length of their common start."""
    differences = (at for at, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differences, min(len(one), len(other)))


def _template(folder: Path, settings: dict[str, Any]) -> str | None:
    if (jinja := folder / "chat_template.jinja").is_file():
        return jinja.read_text(encoding="utf-8-sig", errors="replace")
    template = settings.get("chat_template") or _read(folder / "chat_template.json").get("chat_template")
    if isinstance(template, list):
        named = (each for each in template if isinstance(each, dict) and each.get("name") == "default")
        template = next(named, {}).get("template")
    return template if isinstance(template, str) else None


def _read(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes())) if path.is_file() else {}
    except (ValueError, TypeError, RecursionError) as error:
        raise UserError(f"its {path.name} is not a JSON object: {error}. Fetch it again.") from None
