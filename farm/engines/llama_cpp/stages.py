"""Knows llama.cpp's lines in a hand-made log, and at which stage of a run each is printed."""

import re
from enum import IntEnum

from farm.engines.llama_cpp import batched
from farm.engines.llama_cpp.clues import CluedPattern
from farm.engines.llama_cpp.fallback import FALLBACK
from farm.engines.llama_cpp.rows import SPACED_ROW
from farm.plugin import by_shape


class Stage(IntEnum):
    COMMAND = 0
    BANNER = 1
    METADATA = 2
    TENSORS = 3
    CONTEXT = 4
    GRAPH = 5
    GENERATION = 6
    TIMINGS = 7
    TABLE = 8
    """Any line of llama-bench's results."""
    ERROR = 9
    OTHER = 10
    """Printed at any stage."""


COMMAND = (
    r"(?:(?:\bllama-[a-z][a-z0-9-]{1,30}(?:\.exe)?|/main)\"? +"
    r"(?=\\$|\\\n|(?=-).{0,2000}?(?<!\S)(?:-m|--model|-hf) )|/[\w-]{1,40} +(?=-m \S{1,300}\.gguf\b))"
)

SCORING = CluedPattern(
    r"\b(?:perplexity(?:_v2)?|kl_divergence|compute_imatrix): "
    r"(?:tokeniz(?:ing the input|ation took)|(?:calculating|computing).{0,20} over [0-9]|[0-9.]+ seconds per)"
    r"|^\[1\](?:[0-9]+\.[0-9]{4}|-?nan|inf),",
    re.MULTILINE,
    clues=("perplexity", "kl_divergence", "compute_imatrix", "[1]"),
)
"""Programs that only score a text, and decode nothing."""

# The first that matches decides.
_PATTERNS = {
    Stage.COMMAND: COMMAND,
    Stage.ERROR: r"GGML_ASSERT|GGML_ABORT|\b(?:CANN|CUDA|ROCm) error: |error loading model"
    r"|(?:main|llama_bench|llama_\w{1,40}|common_\w{1,40}): (?:error: )?(?:failed|unable) to (?:load|create)"
    r"|error while handling argument|error: invalid parameter for argument"
    r"|(?:ggml|llama)_\w{1,60}: .{0,120}(?:failed to allocate|[mM]alloc failed|\(\) failed)"
    r"|/ggml[-\w]{0,30}\.\w{1,3}:[0-9]+: |ggml_vulkan: (?:Compute pipeline creation failed|device lost)"
    r"|ggml_opencl: (?:.{1,400} error -[0-9]+ at |kernel compile error)",
    Stage.TABLE: r"[|\t] *(?:pp ?[0-9]+(?:\+tg ?[0-9]+)?|tg ?[0-9]+)(?: @ d[0-9]+)? *(?P<row>[|\t])"
    r"|^(?!.*modelSize).*[|\t] *test *[|\t] *t/s|avg_ts,stddev_ts|^build: [\w.+-]+ \([0-9]+\)\s*$"
    rf"|{batched.HEADER}|{batched.ROW}|{SPACED_ROW}"
    r"|^\"[0-9a-z]{7,12}\",\"[0-9]+\",\""
    r"|\"(?:build_commit|model_filename|n_gen|avg_ts|samples_ts)\":"
    r"|(?:INTO|EXISTS) (?:test|llama_bench) \(",
    Stage.TIMINGS: r"llama_print_timings:|llama_perf_\w{1,10}_print:|common_perf_print:|\[ Prompt: \S+ t/s"
    r"|eval time = .{1,30} ms / |\"predicted_per_second\":|Final estimate: PPL",
    Stage.BANNER: rf"{FALLBACK}|\bbuild(?::| =) [0-9]+ \([0-9a-z]+\)"
    r"|: (?:llama backend init|load the model and)|^Loading model\.\.\.|^(?:modalities|ftype) +: "
    r"|^version: \S{1,30} \([\w ,]{1,60}\)|^model +: \S+\.gguf|ggml_vulkan: [0-9]+ = "
    r"|ggml_opencl: select(?:ed|ing) platform|ggml-hex: (?:Hexagon (?:Arch|backend)|Loading driver)"
    r"|^Log start|^build +: b[0-9]+-|ggml_cuda_init: |ggml_vulkan: Found"
    r"|load_backend: loaded|: using device \S+ \(",
    Stage.METADATA: r"llama_model_loader: |llm_load_(?:vocab|print_meta): |\bprint_info: ",
    Stage.TENSORS: r"load_tensors: ",
    Stage.GRAPH: r": graph\b.{0,40}\b(?:nodes|splits) ",
    Stage.CONTEXT: r"\bllama_(?:new_context_with_model|init_from_model|context|kv_cache\w{0,20}): "
    r"|sched_reserve: ",
    Stage.GENERATION: r"system_info: n_threads|\bsampler (?:seed|params|chain):|generate: n_ctx = "
    r"|(?:main|llama_completion): (?:llama threadpool|chat template|interactive mode|number of tokens in)"
    r"|: model loaded$|: (?:server is )?listening on http|: chat template, "
    rf"|{batched.SETTINGS.pattern}|{SCORING.compiled.pattern}",
    Stage.OTHER: r"\b(?:ggml_|llama_|common_init_)\w{1,60}: |\bggml-hex: |\bslot +\w{1,20}: id +[0-9]"
    r"|\bsrv +\w{1,20}: |\((?:ggml|llama)_\w{1,80}\+\w+\)",
}
_COMPILED = [(stage, re.compile(pattern)) for stage, pattern in _PATTERNS.items()]


@by_shape
def stage_of(line: str) -> Stage | None:
    """None for a line that is not surely llama.cpp's."""
    for stage, pattern in _COMPILED:
        if found := pattern.search(line):
            return stage if not found.groupdict().get("row") or _is_own_row(line) else None
    return None


def _is_own_row(line: str) -> bool:
    """MNN names its tests alike, but has a column for its precision."""
    return not re.search(r"[|\t] *(?:Low|Normal|High) *[|\t]", line)


def begins_a_run(line: str) -> bool:
    """Whether a program prints this line only as it starts, or starts to load a model."""
    return stage_of(line) in (Stage.COMMAND, Stage.BANNER) or "loaded meta data" in line


def continues(before: str, after: str) -> bool:
    earlier, later = stage_of(before), stage_of(after)
    if earlier is None or later is None:
        return False
    if earlier is later is Stage.OTHER:
        return True
    if Stage.OTHER in (earlier, later):
        return earlier <= Stage.GENERATION or later in (Stage.GENERATION, Stage.TIMINGS)
    if "[ Prompt: " in before and "[ Prompt: " in after:
        return True  # The next turn of a chat.
    if later is Stage.ERROR:
        return earlier in (Stage.COMMAND, Stage.GENERATION)
    is_loading = max(earlier, later) < Stage.TIMINGS and not begins_a_run(after)
    return is_loading or earlier < min(later, Stage.TIMINGS)
