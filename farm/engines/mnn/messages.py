"""MNN's log lines, which a build sends either to stdout or to logcat."""

import re

from farm.engines.mnn.qnn import QNN
from farm.plugin import Placement, StepResult, decode

FALLBACK = re.compile(
    r"Can't Find type=\d+ backend|type=\d+ backend don't Support Low Power|Don't support \d+\s*$"
    r"|OpenCL init error|Parsing OpenCL symbols error"
)
START = re.compile(r"The device support(?:s:)? i8sdot|CPU Group: \[")
DEPRECATED = "[llm_bench] -kv true is deprecated"
LOG_LINE = re.compile(
    rf"(?:{FALLBACK.pattern}|{START.pattern}"
    r"|\[Error\]: (?:LLM |Load module failed|[\w ]{1,30} not found: )|LLM init error"
    r"|Error: (?:Response g|G)eneration failed due to internal error"
    r"|Unable to open (?:llm_)?config file: |File not exist: |Parse arguments error"
    r"|Update cache to |Cache invalid, will be reset|Load Cache file error|Can't open file:"
    r"|ReadQuanData_c return|Memory not Enough, can't extract|Prepare for tuning opt "
    r"|main, \d+, cost time: ).*\n?",
    re.MULTILINE,
)

_LOGCAT = re.compile(r"^.{0,60}? [VDIWEF] MNNJNI *: ?(.*)$", re.MULTILINE)
_ACCELERATORS = ("opencl", "vulkan", "metal", "cuda", "hexagon", "npu", "opengl")


def everything_said(result: StepResult) -> str:
    logged = _LOGCAT.findall(decode(result.system_log))
    return "\n".join([decode(result.stdout), decode(result.stderr), *logged])


def placement(text: str, backend: str | None) -> Placement:
    """`backend` is what MNN took the request to be."""
    if line := next((line for line in text.split("\n") if FALLBACK.search(line)), None):
        return Placement(fallback=line.strip())
    if backend == QNN:
        return Placement(accelerators=("QNN",))  # A compiled graph runs there or not at all.
    # MNN always logs a backend that it cannot start, so silence counts only where its log can be seen.
    if backend and backend.lower() in _ACCELERATORS and START.search(text):
        return Placement(accelerators=(backend.upper(),))
    return Placement()
