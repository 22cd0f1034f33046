"""What the name of a model's file says about it."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase

_QUANTIZATION = re.compile(
    r"""(?<![a-z0-9])(
        q4_0_[48]_[48]
      | q[1-8]_[01]
      | q[2-8]_k(?:_(?:xl|[sml]))?
      | iq[1-4]_(?:xxs|xs|nl|[sm])
      | tq[12]_0
      | (?:mx|nv)fp4
      | w[0-9]{1,2}a[0-9]{1,2}
      | int[2-8]
      | (?:bf|fp?|b?float)(?:16|32)
      | fp8
    )(?![a-z0-9])""",
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)
# llama.cpp describes Q4_K_M as "Q4_K - Medium", and IQ3_M as "IQ3_S mix".
_SPELT_OUT = {"_K - Small": "_K_S", "_K - Medium": "_K_M", "_K - Large": "_K_L", "IQ3_S mix": "IQ3_M"}
_ENDING = re.compile(r"(?:-[0-9]{5}-of-[0-9]{5})?\.(?:gguf|mnn|mllm|bin|safetensors)$", re.IGNORECASE)
_SPARSE_NAME = re.compile(
    r"[0-9]x[0-9.]{1,6}[BM]\b|(?<![a-z0-9])A[0-9.]{1,6}[BM](?![a-z])|[0-9]Bx[0-9]{1,3}E|[0-9]B-[0-9]{1,3}E\b"
    r"|moe|mixtral|gpt-oss|deepseek-?(?:2|v[23]|coder-v2)|dbrx|grok|arctic|llama-?4\b|jamba",
    re.IGNORECASE,
)
_SEPARATORS = "-_. :"

PROJECTOR = "a multimodal projector"
IMATRIX = "an importance matrix"
ADAPTER = "a LoRA adapter"
VOCABULARY = "a vocabulary without weights"
_UNQUANTIZED = (None, "f16", "bf16", "f32")


def quantization_of(text: str) -> str | None:
    """The quantization named in a file's name or a model's description, in one spelling.

    Of several, the last counts: `llama-f16-q4_0.gguf` was made from an F16 file.
    """
    for long, short in _SPELT_OUT.items():
        text = text.replace(long, short)
    found = _QUANTIZATION.findall(text)
    return re.sub(r"(?:fp|float)(?=16|32)", "f", found[-1].lower()) if found else None


def split_model_name(file_name: str) -> tuple[str, str | None]:
    """`Qwen2-7B-Q4_0.gguf` is the model `Qwen2-7B` in `q4_0`."""
    stem = _ENDING.sub("", re.split(r"[/\\]", file_name.rstrip("/\\"))[-1])
    found = list(_QUANTIZATION.finditer(stem))
    if not found:
        return stem, None
    before, after = stem[: found[-1].start()].rstrip(_SEPARATORS), stem[found[-1].end() :]
    return (before + after).strip(_SEPARATORS) or stem, quantization_of(found[-1][0])


def non_model_kind(path: str) -> str | None:
    """What a file that only accompanies a GGUF model is, going by its name.

    Models are named after these too: `Qwen2-7B-IQ4_XS-imatrix.gguf`, `alpaca-lora-7b.Q8_0.gguf`.
    """
    name = path.rpartition("/")[2].lower()
    if re.search(r"\.imatrix(\.gguf)?$|imatrix[\w.-]*\.(dat|gguf_file)$", name):
        return IMATRIX
    if not name.endswith(".gguf"):
        return None
    stem, quantization = split_model_name(name)
    words = re.findall(r"[a-z0-9]+", stem) or [""]
    if "mmproj" in words:
        return PROJECTOR
    if "imatrix" in words and quantization in _UNQUANTIZED:
        return IMATRIX
    if (words[:2] == ["ggml", "vocab"] or words[-1] == "vocab") and quantization is None:
        return VOCABULARY
    is_adapter = "adapter" in words or "lora" in (words[0], words[-1])
    if is_adapter and "merge" not in stem and quantization in (*_UNQUANTIZED, "q8_0"):
        return ADAPTER
    return None


def names_experts(name: str) -> bool:
    """Whether a model or an architecture of this name is a mixture of experts."""
    return _SPARSE_NAME.search(name) is not None


def fits(value: str, patterns: Iterable[str]) -> bool:
    """In any letter case. * and ? stand for any text, but brackets are part of names."""
    return any(fnmatchcase(value.casefold(), each.casefold().replace("[", "[[]")) for each in patterns)
