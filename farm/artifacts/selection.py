"""Which of a repository's files a model, a tokenizer or a pattern means."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

from farm.model.errors import UserError
from farm.model.names import non_model_kind

_PART = re.compile(r"(.*)-(\d{5})-of-(\d{5})\.gguf", re.DOTALL)
_OTHER_FOLDERS = {"onnx", "openvino", "coreml", "original", "runs", "logs", "wandb"}
_NEVER_NEEDED = (
    *(".git*", "*.md", "*.png", "*.jpg", "*.jpeg", "*.gif", "*.pdf", "*.ipynb", "*.log"),
    *("*.tfevents.*", "training_args.bin", "trainer_state.json", "*_results.json", "optimizer.pt"),
)
_OTHER_WEIGHTS = (
    *("pytorch_model*", "consolidated*", "*.pth", "*.h5", "*.msgpack", "*.ot", "*.tflite"),
    *("*.onnx", "*.onnx_data", "*.gguf"),
)
_TOKENIZER = (
    *("tokenizer*", "*.tiktoken", "spiece.model", "vocab.*", "merges.txt", "added_tokens.json"),
    *("special_tokens_map.json", "chat_template*", "config.json", "generation_config.json"),
)


class NotAModelError(UserError):
    """What was named holds no model. Among the matches of a pattern, it is passed over."""

    def __init__(self, reason: str, advice: str) -> None:
        super().__init__(f"{reason}. {advice}")
        self.reason = reason


def model_files(paths: Collection[str]) -> list[str]:
    has_safetensors = any(fnmatchcase(path, "model*.safetensors") for path in paths)
    unwanted = _NEVER_NEEDED + (_OTHER_WEIGHTS if has_safetensors else ())
    has_weights = has_safetensors or any(path.endswith((".gguf", ".mnn", ".mllm")) for path in paths)
    return [
        path
        for path in paths
        if not _is_any(PurePosixPath(path).name, unwanted)
        and not (has_weights and _is_aside(PurePosixPath(path).parts[:-1]))
    ]


def tokenizer_files(paths: Collection[str]) -> list[str]:
    return [path for path in paths if "/" not in path and _is_any(path, _TOKENIZER)]


def gguf_parts(name: str) -> list[str]:
    """All the parts of the split GGUF that `name` begins, or none if it is not split."""
    match = _PART.fullmatch(name)
    if not match:
        return []
    parts = [f"{match[1]}-{number:05}-of-{match[3]}.gguf" for number in range(1, int(match[3]) + 1)]
    if int(match[2]) > 1:
        raise UserError(f"{name} is a later part of a split GGUF. Name the first: {match[1]}-00001-of-….")
    return parts


def first_parts(paths: Iterable[str]) -> list[str]:
    """With each split GGUF once, as its first part, even where that is the one that is missing."""
    matches = {path: _PART.fullmatch(path) for path in paths}
    firsts = (f"{m[1]}-00001-of-{m[3]}.gguf" if m and int(m[2]) > 1 else path for path, m in matches.items())
    return list(dict.fromkeys(firsts))


def require_parts(origin: str, parts: Sequence[str], exists: Callable[[str], bool]) -> None:
    if missing := [PurePosixPath(part).name for part in parts if not exists(part)]:
        more = f", and {len(missing) - 1} more" if len(missing) > 1 else ""
        raise UserError(
            f"{origin} is split, and its part {missing[0]} is missing{more}. "
            f"Put all {len(parts)} parts in one folder."
        )


def gguf_models(
    paths: Iterable[str], kind_of: Callable[[str], str | None]
) -> tuple[list[str], dict[str, str]]:
    """A folder's GGUF models, and its files that only accompany one, with what each is."""
    kinds = {
        path: kind_of(path) if path.lower().endswith(".gguf") else non_model_kind(path)
        for path in first_parts(sorted(paths))
    }
    models = [path for path, kind in kinds.items() if not kind and path.lower().endswith(".gguf")]
    return models, {path: kind for path, kind in kinds.items() if kind}


def only_model(
    folder: str, models: Sequence[str], others: Mapping[str, str], report: Callable[[str], None]
) -> str:
    """Of what `gguf_models` found."""
    listed = ", ".join(f"{path} ({kind})" for path, kind in others.items())
    if not models:
        reason = f"{folder} holds no GGUF model" + (f", only {listed}" if others else "")
        raise NotAModelError(reason, "Name the model's own file or folder.")
    if len(models) > 1:
        raise UserError(
            f"{folder} holds {len(models)} GGUF models. Name one, as in {folder}/{models[0]}, or use 'glob'."
        )
    if others:
        report(f"{folder}: taking {models[0]} as the model, and passing over {listed}")
    return models[0]


def refuse_non_model(name: str, kind: str | None) -> None:
    if kind:
        raise NotAModelError(f"{name} is {kind}, not a model", "Name the model that it belongs to.")


def matching(paths: Iterable[str], pattern: str) -> list[str]:
    """The files and folders that match, as a shell would find them; `**` spans folders."""
    everything = {str(each) for path in paths for each in (path, *PurePosixPath(path).parents[:-1])}
    return sorted(path for path in everything if _matches(path.split("/"), pattern.split("/")))


def _matches(parts: Sequence[str], pattern: Sequence[str]) -> bool:
    if not pattern or not parts:
        return not pattern and not parts
    if pattern[0] == "**":
        return _matches(parts, pattern[1:]) or _matches(parts[1:], pattern) or len(pattern) == 1
    return fnmatchcase(parts[0], pattern[0]) and _matches(parts[1:], pattern[1:])


def _is_any(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def _is_aside(folders: Sequence[str]) -> bool:
    return any(folder in _OTHER_FOLDERS or folder.startswith("checkpoint-") for folder in folders)
