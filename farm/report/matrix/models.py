"""Which names are spellings of one model. A wrong merge hides a result, so doubt keeps names apart."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from farm.model.result import Result
from farm.model.values import Name

# Qwen/Qwen2 and deepseek-ai_deepseek-coder. Any other owner may have changed the model.
_OWN_PUBLISHER = re.compile(r"^([a-z]{3,})(?:-[a-z]+)?[_/](?=\1)")


def model_key(name: str) -> str:
    """`Llama3-8B` is `llama-3-8b` and `1_6b` is `1.6b`, but `3.1-8B` is not `3-1.8B`."""
    text = _OWN_PUBLISHER.sub("", unicodedata.normalize("NFKC", name).casefold().strip())
    if "-" in text:
        text = re.sub(r"(?<=\d)_(?=\d)", ".", text)
    text = re.sub(r"[-_\s]+", "-", text)
    return re.sub(r"(?<!\d)[-.]|[-.](?!\d)", "", text) or name


def model_labels(results: Sequence[Result], aliases: Mapping[str, str]) -> dict[str, str]:
    """For each spelling, the name to show: the one that an alias leads to, or else the commonest."""
    uses = Counter(result.model for result in results if result.model)
    labels: dict[str, str] = {}
    for name in [*aliases.values(), *sorted(uses, key=lambda name: (-uses[name], len(name), name))]:
        labels.setdefault(model_key(name), name)
    targets = {model_key(name): model_key(target) for name, target in aliases.items()}
    apart = _told_apart(results) - targets.keys()
    return {
        name: name if model_key(name) in apart else labels[_followed(model_key(name), targets)]
        for name in uses
    }


def read_aliases(path: Path) -> dict[str, str]:
    from farm.config.document import Document

    document = Document.load(path)
    return document.parse(dict[Name, Name], document.data)


def _followed(key: str, targets: Mapping[str, str]) -> str:
    passed: list[str] = []
    while key in targets and key not in passed:
        passed.append(key)
        key = targets[key]
    return min(passed[passed.index(key) :]) if key in passed else key


def _told_apart(results: Sequence[Result]) -> set[str]:
    """Keys under which one run has different files, alike in all but spelling: its author meant two."""
    files: dict[tuple[str | None, ...], set[tuple[str, str]]] = defaultdict(set)
    for each in results:
        if each.model and each.model_hash:
            place = model_key(each.model), each.run, each.engine, each.device, each.quantization
            files[place].add((each.model, each.model_hash))
    return {
        str(place[0])
        for place, found in files.items()
        if all(len(set(column)) > 1 for column in zip(*found, strict=True))
    }
