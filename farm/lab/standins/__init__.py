"""Simulated MNN, mllm and CANN builds and models, for the ARM programs and the NPU that a test machine lacks.

Each function lays out a folder inside `root` and returns it. The programs are POSIX shell.
"""

import json
import shutil
from pathlib import Path
from typing import Literal

SCRIPTS = Path(__file__).parent / "scripts"

_CHATML = (
    "{% for message in messages %}<|im_start|>{{ message['role'] }}\n{{ message['content'] }}<|im_end|>\n"
    "{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)


def mnn_build(
    root: Path, *, logcat: bool = False, early_stop: bool = True, prefill: int = 1400, decode: int = 35
) -> Path:
    """With `early_stop`, only prompts of 512 tokens or more at low precision decode to the end."""
    behaviour = f"logcat={logcat:d} early_stop={early_stop:d} prefill_speed={prefill} decode_speed={decode}"
    programs = {"llm_bench": "llm_bench", "llm_demo": "llm_demo", "mnn.sh": "mnn.sh"}
    return _build(root / "mnn-simulated", programs, behaviour)


def gemma_model(root: Path) -> Path:
    """The weight file holds only the size that llm_bench is to print, so that staging stays cheap."""
    files = {
        "config.json": _json(llm_model="llm.mnn", llm_weight="llm.mnn.weight", backend_type="cpu"),
        "llm_config.json": _json(hidden_size=1152, layer_nums=26),
        "llm.mnn": "simulated\n",
        "llm.mnn.weight": "994.65 MiB\n",
        "tokenizer.txt": "430 0\n3 2 1\n2 105 106 1 106 2 \n",
    }
    return _write(root / "gemma-3-1b-it-qat-q4_0-gguf-MNN", files)


def mllm_build(root: Path, *, think: bool = True, shows: Literal["all", "ends", "count"] = "all") -> Path:
    """With `think` it applies Qwen3's template, whose tags the vocabulary lacks, and answers garbage.

    Stock builds show the `count` of the prompt's ids, and some their `ends`. `all` is one of the latter
    after a call of `mllm::setPrintMaxElementsPerDim`.
    """
    programs = {f"mllm-{name}-aot-runner": "mllm-aot-runner" for name in ("qwen3", "qwen2")}
    folder = _build(root / "mllm-simulated", programs, f"think={think:d} shows={shows}")
    libraries = ("libQnnHtp.so", "libQnnSystem.so", "libQnnHtpV79Stub.so", "libQnnHtpV79Skel.so")
    return _write(folder, dict.fromkeys(libraries, "simulated\n"))


def qwen_model(root: Path) -> Path:
    """Also a Hugging Face tokenizer's folder: real, byte-level, with ChatML and without `<think>`."""
    files = {
        "qwen2.5-1.5b-qnn.bin": "simulated\n",
        "config.json": _json(model_type="qwen2", num_hidden_layers=28, vocab_size=260),
        "tokenizer.json": _tokenizer(),
        "tokenizer_config.json": _json(chat_template=_CHATML, eos_token="<|im_end|>", bos_token=None),
    }
    return _write(root / "qwen2.5-1.5b-qnn", files)


def cann_build(root: Path) -> Path:
    """llama.cpp for an Ascend NPU."""
    return _build(
        root / "cann-simulated", dict.fromkeys(("llama-bench", "llama-completion"), "llama-cann"), ""
    )


def cann_models(root: Path) -> Path:
    """Each file holds the fault that `cann_build` shows with it."""
    faults = {
        "sim-dense": {"F16": "", "Q8_0": "", "Q4_0": "", "Q4_K_M": "fallback"},
        "sim-partial-rope": {"F16": "assertion", "Q8_0": "assertion"},
        "sim-softcap": {"F16": "fallback", "Q8_0": "shape", "Q4_0": "garbled"},
    }
    files = {
        f"{model}-{quantization}.gguf": f"simulated {fault}\n"
        for model, own in faults.items()
        for quantization, fault in own.items()
    }
    return _write(root / "cann-models", files)


def variables(root: Path) -> dict[str, str]:
    """What the example jobs read."""
    qwen = qwen_model(root)
    folders = {
        "MNN_BUILD": mnn_build(root),
        "GEMMA_MODEL": gemma_model(root),
        "MLLM_BUILD": mllm_build(root),
        "QWEN_MODEL": qwen,
        "QWEN_TOKENIZER": qwen,
        "CANN_BUILD": cann_build(root),
        "CANN_MODELS": cann_models(root),
    }
    return {name: str(folder) for name, folder in folders.items()}


def _tokenizer() -> str:
    """In the format of Qwen's own file, which every version of the tokenizers library reads."""
    # The byte-level alphabet keeps printable bytes as they are, and moves the others, in order, above 255.
    moved = (chr(code) for code in range(256, 512))
    pieces = [char if char.isprintable() and char != " " else next(moved) for char in map(chr, range(256))]
    tags, newline = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"], pieces[ord("\n")]
    ordered = [*pieces[ord("!") :], *pieces[: ord("!")], *tags, newline * 2]
    vocabulary = {piece: at for at, piece in enumerate(ordered)}
    plain = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
    byte_level = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False, "use_regex": False}
    return _json(
        version="1.0",
        added_tokens=[{"id": vocabulary[tag], "content": tag, "special": True, **plain} for tag in tags],
        pre_tokenizer=byte_level,
        decoder=byte_level,
        model={"type": "BPE", "vocab": vocabulary, "merges": [f"{newline} {newline}"]},
    )


def _build(folder: Path, programs: dict[str, str], behaviour: str) -> Path:
    _write(folder, {"behaviour.sh": behaviour + "\n"})
    for name, script in {**programs, "pace.sh": "pace.sh"}.items():
        shutil.copyfile(SCRIPTS / script, folder / name)
        (folder / name).chmod(0o644 if name.endswith(".sh") else 0o755)
    return folder


def _write(folder: Path, files: dict[str, str]) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8")
    return folder


def _json(**keys: object) -> str:
    return json.dumps(keys, indent=1)
