"""The prompts of a job: its own, those of a file, or the built-in ones."""

import io
import json
import re
from dataclasses import replace
from pathlib import Path

from farm.config.document import Document
from farm.config.yaml_tree import TreeReader, compose, read_bytes
from farm.kinds.correctness.section import CorrectnessSection, Prompts
from farm.model.errors import UserError
from farm.model.prompts import PlannedPrompt, Prompt

MAX_PROMPTS = 1000

# Each is one line, which every engine can take, and has one short answer that the smallest model knows.
DEFAULTS = (
    Prompt(text="What is the capital of France?"),
    Prompt(text="What is the chemical symbol for gold?"),
    Prompt(text="Repeat this sentence: The cat sat by the window and watched the rain."),
)

# Wrong tokenizers agree with the right one on most text. These hold what they differ on.
PROBES = (
    "Pay  12345.67 by   2031, I'LL say; don't wait... HTTPServer's naïve café: "
    "你好，世界。こんにちは 안녕 Привет مرحبا नमस्ते 🙂 ½ end",
    "def add(a, b):\n\tif a >= 1000:\n        return a+b  # sum\n\n\nprint(add(1,22));\n/* done */",
)


def job_prompts(document: Document, section: CorrectnessSection) -> tuple[Prompt, ...]:
    """Empty where the job gives none."""
    prompts = section.prompts
    if section.prompts_from:
        with document.blame(("correctness", "prompts_from")):
            prompts += _read(document.folder / Path(section.prompts_from).expanduser())
    if len(prompts) > MAX_PROMPTS:
        raise document.error(("correctness",), _too_many(len(prompts)))
    return prompts


def planned_prompts(
    own: tuple[Prompt, ...], max_tokens: int, *, probes: bool, anchors: bool
) -> tuple[PlannedPrompt, ...]:
    """`anchors` adds the defaults to a job's own: healthy models may part ways on an open question."""
    texts = {prompt.text for prompt in own}
    asked = [*own, *(each for each in DEFAULTS if (anchors or not own) and each.text not in texts)]
    known = {each.text for each in DEFAULTS}
    return (
        *(
            PlannedPrompt(**dict(each), max_tokens=max_tokens, has_one_answer=each.text in known)
            for each in asked
        ),
        *(PlannedPrompt(text=text, max_tokens=1, probe=True) for text in PROBES if probes),
    )


def _read(path: Path) -> tuple[Prompt, ...]:
    readers = {".txt": _text, ".yaml": _yaml, ".yml": _yaml, ".json": _json, ".jsonl": _json_lines}
    if (reader := readers.get(path.suffix.lower())) is None:
        raise UserError(
            f"{path}: a file of prompts must end in .txt, .yaml, .json or .jsonl. Save it as one."
        )
    file = reader(path, read_bytes(path))
    # The list may stand under the key that it has in a job.
    keyed = isinstance(file.data, dict) and list(file.data) == ["prompts"]
    listed = file.data["prompts"] if keyed else file.data
    if not listed:
        raise UserError(f"{path}:1: the file holds no prompt. Add one, or remove 'prompts_from'.")
    if isinstance(listed, list) and len(listed) > MAX_PROMPTS:
        raise UserError(f"{path}: {_too_many(len(listed))}")
    return file.parse(Prompts, listed, ("prompts",) if keyed else ())


def _yaml(path: Path, content: bytes) -> Document:
    # A prompt may well hold ${…}, so no variable is expanded.
    root, reader = compose(path, content), TreeReader(path, lambda text, *_: text)
    return Document(path, root and reader.read(root), reader.lines)


def _json(path: Path, content: bytes) -> Document:
    data = _loaded(path, 1, content)
    try:
        # YAML's reader knows the lines, but refuses JSON's way to escape an emoji.
        return Document(path, data, _yaml(path, re.sub(rb"\\u[dD]", b"", content)).lines)
    except UserError:
        return Document(path, data, {})


def _text(path: Path, content: bytes) -> Document:
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        text = error.object[: error.start].decode() + "\0"
    lines = {}
    for number, line in enumerate(io.StringIO(text, newline=None), 1):
        if "\0" in line:
            raise UserError(f"{path}:{number}: not UTF-8 text. Save the file as UTF-8.")
        if line.strip():
            lines[number] = line.strip()
    return Document(path, list(lines.values()), {(index,): number for index, number in enumerate(lines)})


def _json_lines(path: Path, content: bytes) -> Document:
    file = _text(path, content)
    return replace(file, data=[_loaded(path, file.lines[at,], line) for at, line in enumerate(file.data)])


def _loaded(path: Path, first_line: int, text: str | bytes) -> object:
    try:
        return json.loads(text, parse_int=str, parse_float=str)
    except (ValueError, RecursionError) as error:
        line, reason = first_line + getattr(error, "lineno", 1) - 1, getattr(error, "msg", error)
        raise UserError(
            f'{path}:{line}: not valid JSON ({reason}). Write a prompt like {{"text": "…"}}.'
        ) from None


def _too_many(count: int) -> str:
    return f"{count:,} prompts are more than the limit of {MAX_PROMPTS:,}. Split them over several jobs."
