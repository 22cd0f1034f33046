"""What a hand-made log tells of the task behind it: the model, and the parameters."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache

from farm.engines.llama_cpp.batched import settings_in
from farm.engines.llama_cpp.clues import CluedPattern
from farm.engines.llama_cpp.devices import family_of, is_host
from farm.engines.llama_cpp.fallback import absent_devices
from farm.engines.llama_cpp.load_log import read_placement
from farm.engines.llama_cpp.rows import Row
from farm.engines.llama_cpp.stages import COMMAND, SCORING
from farm.engines.llama_cpp.timings import measured, read_timings
from farm.plugin import Param, quantization_of, split_model_name, whole_number

_COMMAND = CluedPattern(rf"{COMMAND}(?:.*\\\n)*.*", clues=("llama-", "/main", "-m "))
_MODEL_FILE = CluedPattern(
    r"tensors from (.{1,1000}?) \(version |(?:load|with) model '(.{1,1000}?)'|^model +: (\S+\.gguf)",
    re.MULTILINE,
    clues=("tensors from ", " model '", ".gguf"),
)
_GENERAL_NAME = re.compile(r"general\.name +(?:str +)?= (.+)")
_FILE_TYPE = CluedPattern(
    r"(?:file type|model ftype) += (?!.*guessed)(.+)", clues=("file type", "model ftype")
)
_THREADS = re.compile(r"system_info: n_threads = ([0-9]{1,6})")
_NAMELESS = ("ggml-model", "model")
_EVERY_LAYER = 99

# A parameter, and the value that goes without saying.
_PARAMETER_OF_FIELD: dict[str, tuple[str, str | None]] = {
    "n_threads": ("threads", None),
    "n_depth": ("depth", "0"),
    "n_parallel": ("sequences", "1"),
    "n_batch": ("batch", "2048"),
    "n_ubatch": ("ubatch", "512"),
    "type_k": ("cache_type_k", "f16"),
    "type_v": ("cache_type_v", "f16"),
    "split_mode": ("split_mode", "layer"),
    "cpu_mask": ("cpu_mask", "0x0"),
    "n_cpu_moe": ("cpu_moe_layers", "0"),
}


def describe_model(log: str, row: Row | None) -> tuple[str | None, str | None]:
    """Its name and quantization. The file's name is best: the engine calls a 135M model "llama 256M"."""
    fields = row.fields if row else {}
    in_log = _MODEL_FILE.search(log)
    path = fields.get("model_filename") or (in_log and in_log[in_log.lastindex or 0])
    name, quantization = split_model_name(path or _flag(log, "-m", "--model", "-hf") or "")
    kind = fields.get("model_type", "")
    if not name or name.lower() in _NAMELESS:
        general = _GENERAL_NAME.search(log)
        name = general[1].strip() if general else re.split(r" (?:all )?(?:[IT]?Q|B?F|MXFP)[0-9]", kind)[0]
    file_type = _FILE_TYPE.search(log)
    return name or None, quantization or quantization_of(kind or (file_type[1] if file_type else ""))


def bench_params(log: str, rows: list[Row]) -> dict[str, Param]:
    fields = settings_in(log) | rows[0].fields
    params = _command_params(log)
    for name, field in (("prompt_tokens", "n_prompt"), ("decode_tokens", "n_gen")):
        if tokens := max(row.count(field) for row in rows):
            params[name] = tokens
    for field, (name, usual) in _PARAMETER_OF_FIELD.items():
        if fields.get(field, usual) not in (usual, ""):
            count = whole_number(fields[field])
            params[name] = fields[field] if count is None else count
    if fields.get("flash_attn") in ("1", "true", "on"):
        params["flash_attention"] = True
    if fields.get("use_mmap") in ("0", "false"):
        params["mmap"] = False
    if (mode := fields.get("load_mode", "auto")) != "auto":
        params |= {"mmap": "mmap" in mode} | ({} if mode in ("mmap", "none") else {"load_mode": mode})
    return params | _backend_params(log, fields, rows[0].backends)


def generation_params(log: str) -> dict[str, Param]:
    """The token counts are those that were timed. `-n` is only a limit: an answer may well end sooner."""
    params = _command_params(log)
    if threads := _THREADS.search(log):
        params["threads"] = int(threads[1])
    for metric, timing in measured(read_timings(log)).items():
        if timing.tokens and not (timing.untimed and SCORING.search(log)):
            params["prompt_tokens" if metric == "prefill_tps" else "decode_tokens"] = timing.tokens
    return params | _backend_params(log, {}, ())


def typed_prompt(log: str) -> str | None:
    return _flag(log, "-p", "--prompt")


def _command_params(log: str) -> dict[str, Param]:
    flags = {"threads": ("-t", "--threads"), "context": ("-c", "--ctx-size")}
    values = {name: whole_number(_flag(log, *spellings)) for name, spellings in flags.items()}
    return {name: value for name, value in values.items() if value and value > 0}


def _backend_params(log: str, fields: Mapping[str, str], built_with: Sequence[str]) -> dict[str, Param]:
    """What was meant to run the model. Nothing, where the log does not show it."""
    typed_layers = _flag(log, "-ngl", "--gpu-layers", "--n-gpu-layers")
    layers = whole_number(fields.get("n_gpu_layers") or typed_layers)
    device = fields.get("devices") or _flag(log, "-dev", "--device") or "auto"
    if layers == 0 or device == "none" or is_host(device):
        return {"backend": "cpu"}
    placement = read_placement(log, whole=False)
    absent = dict(absent_devices(log))
    offered = [family_of(name) for name in built_with if not is_host(name) and family_of(name) != "rpc"]
    # Unless told otherwise, the model is spread over every device that could be opened.
    shown = (
        [family_of(name) for name in placement.accelerators]
        or [f for f in offered if f not in absent]
        or offered
    )
    # A build for the CPU alone prints 99 layers too, so only a typed -ngl shows a wish.
    if device != "auto" or shown or typed_layers or absent:
        backend = device if device != "auto" else "+".join(dict.fromkeys(filter(None, shown))) or "gpu"
        some = layers is not None and 0 < layers < min(placement.layers or _EVERY_LAYER, _EVERY_LAYER)
        return {"backend": backend, "gpu_layers": layers} if some and layers else {"backend": backend}
    if built_with or (placement.load_log and not placement.layers):
        return {"backend": "cpu"}
    return {}


@lru_cache(maxsize=1)
def _command_in(log: str) -> str | None:
    found = _COMMAND.search(log)
    return found[0] if found else None


def _flag(log: str, *spellings: str) -> str | None:
    """The value of a flag in the command line that the log echoes."""
    command = _command_in(log)
    if not command:
        return None
    pattern = rf"""(?<!\S)(?:{"|".join(spellings)}) +(?:"([^"]*)"|'([^']*)'|(\S+))"""
    found = re.search(pattern, command)
    return found[found.lastindex or 0] if found else None
