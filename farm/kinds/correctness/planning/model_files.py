"""What a model's own files show to be wrong, before any device time is spent."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from farm.artifacts.cache import Cache
from farm.artifacts.facts import read_metadata
from farm.kinds.correctness.checks.tags import TAG
from farm.kinds.correctness.planning.template import render
from farm.kinds.correctness.planning.tokenizer import HubTokenizer, alike
from farm.model.artifact import Artifact
from farm.model.errors import UserError
from farm.model.prompts import FileFault
from farm.sdk.engine import ChatSetup, Engine

_SAMPLE = "Hello"
_CONTROL = 3
# The passage is too short to show all the harm of a wrong rotation, which grows with the distance.
_PROVING = ("rope.freq_base", "rope.dimension_count")
_SUSPECT = ("rope.scaling.factor", "attention.layer_norm_rms_epsilon", "attention.layer_norm_epsilon")


@dataclass(frozen=True)
class ModelFiles:
    """Empty for files that farm cannot read."""

    pieces: Collection[str] = ()
    chat: str | None = None
    """A sample prompt in the template that the engine will use."""
    metadata: Mapping[str, Any] = field(default_factory=dict)
    """A GGUF's."""
    setup: ChatSetup = field(default_factory=ChatSetup)


def read_model_files(cache: Cache, model: Artifact | None, engine: Engine) -> ModelFiles:
    path = cache.path(model) if model and not model.device_path else None
    if path and path.is_file():
        return read_gguf(path)

    def read(name: str) -> bytes:
        return (path / name).read_bytes() if path and (path / name).is_file() else b""

    setup = engine.chat_setup(read)
    with suppress(UserError):
        if path:
            own = HubTokenizer(path)
            return ModelFiles(own.vocabulary, engine.own_template or own.chat(_SAMPLE), {}, setup)
    return ModelFiles(setup=setup)


def sound_system_prompts(files: ModelFiles, trusted: HubTokenizer) -> list[str]:
    """Those of the engine's own with which the model's template writes what the trusted one does.

    An engine may show only a count, which a damaged template could meet by chance.
    """
    setup, today, sound = files.setup, datetime.now(UTC), []
    for system in setup.system_prompts:
        # Some templates refuse a system prompt.
        with suppress(UserError):
            right = trusted.chat(_SAMPLE, today, system)
            variables = {**trusted.variables, **setup.variables}
            if not setup.template or right == render(
                setup.template, _SAMPLE, variables, today=today, system=system
            ):
                sound.append(system)
    return sound


def tokenizer_faults(files: ModelFiles, trusted: HubTokenizer | None) -> Iterator[FileFault]:
    yield from _lacking_tags(files, trusted)
    if trusted and files.metadata:
        yield from _other_template(files, trusted)
        yield from _other_vocabulary(files, trusted)


def read_gguf(path: Path) -> ModelFiles:
    metadata = read_metadata(path)
    tokens, chat = _listed(metadata, "tokens"), None
    ids = {role: metadata.get(f"tokenizer.ggml.{role}_token_id", -1) for role in ("bos", "eos")}
    variables = {f"{role}_token": tokens[at] for role, at in ids.items() if at in range(len(tokens))}
    if template := metadata.get("tokenizer.chat_template"):
        with suppress(UserError):
            chat = render(str(template), _SAMPLE, variables, today=datetime.now(UTC))
    return ModelFiles(set(map(str, tokens)), chat, metadata)


def _lacking_tags(files: ModelFiles, trusted: HubTokenizer | None) -> Iterator[FileFault]:
    """Some templates spell their tags out by design, and then the trusted one does so too."""
    by_design = TAG.findall(trusted.chat(_SAMPLE)) if trusted else []
    tags = dict.fromkeys(TAG.findall(files.chat or "") if files.pieces else ())
    if lacking := [tag for tag in tags if tag not in files.pieces and tag not in by_design]:
        message = f"The chat template in use writes {' and '.join(lacking)}, which the vocabulary lacks."
        yield FileFault(code="template-tag-unknown", message=message, tags=tuple(lacking))


def _other_template(files: ModelFiles, trusted: HubTokenizer) -> Iterator[FileFault]:
    rights = [trusted.chat(_SAMPLE), trusted.chat(_SAMPLE, enable_thinking=False)]
    start = trusted.variables.get("bos_token", "")
    # The engine may add the start token for itself.
    if files.chat is None or files.chat in rights or start + files.chat in rights:
        return
    at = max(0, alike(files.chat, rights[0]) - 12)
    yield FileFault(
        code="template-differs",
        message=f"The model's chat template writes {files.chat[at : at + 50]!r} "
        f"where the tokenizer's writes {rights[0][at : at + 50]!r}.",
    )


def _other_vocabulary(files: ModelFiles, trusted: HubTokenizer) -> Iterator[FileFault]:
    """Converters copy a byte-level vocabulary verbatim. They respell others, so those prove nothing."""
    if files.metadata.get("tokenizer.ggml.model") == "gpt2":
        for difference in _differences(files.metadata, trusted):
            yield FileFault(code="vocabulary-mismatch", message=difference, proves=True)


def _differences(metadata: Mapping[str, Any], trusted: HubTokenizer) -> Iterator[str]:
    tokens, kinds = dict(enumerate(_listed(metadata, "tokens"))), _listed(metadata, "token_type")
    words = {number: piece for piece, number in trusted.vocabulary.items() if number not in trusted.tags}
    if moved := sorted(number for number, piece in words.items() if tokens.get(number) != piece):
        first = moved[0]
        yield (
            f"{len(moved):,} tokens of the model's vocabulary are not the tokenizer's. "
            f"The first is id {first}: {tokens.get(first)!r} for {words[first]!r}."
        )
    plain = {number for number, piece in words.items() if not TAG.fullmatch(piece)}
    if hidden := [number for number, kind in enumerate(kinds) if kind == _CONTROL and number in plain]:
        yield f"The model marks {len(hidden):,} plain tokens as control tokens, first {words[hidden[0]]!r}."
    if (end := metadata.get("tokenizer.ggml.eos_token_id")) in plain:
        yield f"The model's end-of-text token is id {end}, which is the plain text {words[end]!r}."
    merges = list(_listed(metadata, "merges"))
    if trusted.merges and merges != trusted.merges:
        yield (
            f"The model's {len(merges):,} merges are not the tokenizer's {len(trusted.merges):,}: "
            f"they differ from number {alike(merges, trusted.merges) + 1:,} on."
        )


def other_settings(files: ModelFiles, reference_file: Path) -> Iterator[FileFault]:
    reference = read_metadata(reference_file) if files.metadata else {}
    for name in (*_PROVING, *_SUSPECT):
        key = f"{reference.get('general.architecture')}.{name}"
        own, right = files.metadata.get(key), reference.get(key)
        numbers = isinstance(own, int | float) and isinstance(right, int | float)
        if numbers and not math.isclose(files.metadata[key], reference[key], rel_tol=1e-3):
            message = f"The model has {key} = {own:g}, and the reference {right:g}."
            yield FileFault(code="setting-differs", message=message, proves=name in _PROVING)


def _listed(metadata: Mapping[str, Any], name: str) -> Sequence[Any]:
    value = metadata.get(f"tokenizer.ggml.{name}")
    return value if isinstance(value, list) else ()
