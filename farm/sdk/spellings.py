"""What engines and their users call farm's parameters, so that a mistake can name the right one."""

import re
from collections.abc import Collection

from farm.model.errors import did_you_mean
from farm.sdk.arguments import Spellings

_SYNONYMS = [
    names.split()
    for names in (
        "prompt_tokens p pp n_prompt prompt prefill prefill_tokens prompt_length prompt_len seq_len"
        " input_len input_length input_tokens random_input_len isl npp",
        "decode_tokens max_tokens n tg n_gen gen gen_len gen_tokens generated_tokens n_predict predict decode"
        " decode_len test_generation_length max_new_tokens new_tokens output_len output_length output_tokens"
        " random_output_len osl ntg",
        "threads t n_threads num_threads thread_num number_thread",
        "repeats r rep reps repetitions n_repeat n_repeats runs iterations",
        "backend backends backend_type dev device devices",
        "context c ctx n_ctx ctx_size context_size context_length cl cache_length max_model_len",
        "depth d n_depth",
        "gpu_layers ngl n_gpu_layers",
        "batch b n_batch batch_size",
        "ubatch ub n_ubatch ubatch_size",
        "flash_attention fa flash_attn",
        "cache_type_k ctk type_k",
        "cache_type_v ctv type_v",
        "mmap mmp use_mmap no_mmap",
        "split_mode sm",
        "cpu_moe_layers ncmoe n_cpu_moe",
        "temperature temp",
        "thinking enable_thinking",
        "concurrency parallel n_parallel np npl max_concurrency clients",
        "requests num_prompts num_requests",
        "npus tp tensor_parallel_size",
    )
]


def parameter_meant(word: str, known: Collection[str], flags: Spellings | None = None) -> str | None:
    """`flags` are one engine's own, and come first: -c is llama.cpp's context, but MNN's precision."""
    own = {name: each for name, each in (flags or {}).items() if name in known}
    plain = _plain(word)
    meant = (
        *(name for name in known if _plain(name) == plain),
        *(name for name in own if word.lstrip("-") in (flag.lstrip("-") for flag in own[name])),
        *(name for name in own if plain in map(_plain, own[name])),
        *(name for synonym in _synonyms(word) for name in known if _plain(name) == synonym),
    )
    return next(iter(meant), None)


def parameter_hint(word: str, known: Collection[str], flags: Spellings | None = None) -> str:
    """Like `did_you_mean`."""
    if meant := parameter_meant(word, known, flags):
        return f" Did you mean '{meant}'?"
    # A name that only looks like it would be another parameter.
    return did_you_mean("" if _synonyms(word) else word, known)


def _synonyms(word: str) -> list[str]:
    return next((alike for names in _SYNONYMS if _plain(word) in (alike := list(map(_plain, names)))), [])


def _plain(word: str) -> str:
    return re.sub(r"[-_\s]", "", word).casefold()
