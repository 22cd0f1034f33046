"""Chooses among mllm's programs, and gives each the files and flags that it needs."""

import posixpath
from collections.abc import Mapping
from fnmatch import fnmatch

from farm.plugin import (
    Frozen,
    Name,
    Step,
    StepResult,
    TaskSpec,
    UserError,
    Workspace,
    build_folders,
    decode,
    dsp_environment,
    questions,
    refuse_overrides,
    refuse_unaskable,
)

CPU_BENCHMARK = "mllm-llm-benchmark"
REPEATS = 3
"""Fixed in the CPU benchmark, and our default for the runners."""

_CONTEXT = 1024
# The runners' own default of 128 fits no graph that the stock compilers build.
_AR_LEN = 32
_TAKES_A_PROMPT = {
    "mllm-qwen3-aot-runner": True,
    "mllm-qwen2-aot-runner": False,
    "mllm-llama-aot-runner": False,
}
FLAGS = {
    "prompt_tokens": ("--seq_len", "-pp", "--prompt_length"),
    "decode_tokens": ("--gen_len", "-tg", "--test_generation_length"),
    "context": ("-cl", "--cache_length"),
    "ar_len": ("--ar_len",),
}
_HTP_VERSIONS = {"SM8650": "V75", "SM8750": "V79", "SM8850": "V81"}


class MllmSettings(Frozen):
    runner: Name | None = None
    """`qwen3`, `qwen2`, `llama` or a program's whole name."""
    benchmark_runner: Name | None = None
    """Replaces `runner` in benchmarks."""
    model_file: Name | None = None
    config_file: Name | None = None
    tokenizer_file: Name = "tokenizer.json"
    model_name: Name = "qwen3-w4a32-kai"
    """Chooses the CPU benchmark's model class."""


def uses_cpu(task: TaskSpec) -> bool:
    return task.backend == "cpu"


def objection(text: str) -> str | None:
    return "mllm's runner reads only one line" if "\n" in text else None


def survey_files(workspace: Workspace) -> list[Step]:
    return [
        Step(name="build-files", argv=("ls", "-1", *build_folders(workspace))),
        Step(name="model-files", argv=("ls", "-1", _model_folder(workspace) + "/")),
    ]


def plan(task: TaskSpec, workspace: Workspace, survey: Mapping[str, StepResult]) -> list[Step]:
    settings = MllmSettings.model_validate(task.settings)
    prompt, generate = task.count("prompt_tokens") or 0, task.count("decode_tokens") or 0
    if task.kind == "benchmark" and not (prompt or generate):
        raise UserError("the benchmark measures nothing. Set prompt_tokens or decode_tokens above 0.")
    passed = {"prompt_tokens": prompt, "decode_tokens": generate, **task.params}
    refuse_overrides(task.args, FLAGS, passed)
    names = _listing(survey, "model-files")
    model = workspace.model
    if not workspace.model_is_file:
        patterns = ["*.mllm" if uses_cpu(task) else "*.bin"]
        model = _find(workspace, names, "model_file", settings.model_file, patterns)
    config = _find(workspace, names, "config_file", settings.config_file, ["config.json", "config*.json"])
    if uses_cpu(task):
        return [_cpu_benchmark(task, workspace, ("-n", settings.model_name, "-m", model, "-c", config))]
    _require_npu_libraries(task, workspace, _listing(survey, "build-files"))
    if task.count("context") not in (None, _CONTEXT) or prompt + generate > _CONTEXT:
        raise UserError(
            f"mllm's NPU runners have a fixed context of {_CONTEXT} tokens. Ask for no other or more."
        )
    tokenizer = _find(workspace, names, "tokenizer_file", settings.tokenizer_file, [])
    program = posixpath.join(workspace.programs, _runner(task, settings))
    argv = (
        program,
        "-m",
        model,
        "-t",
        tokenizer,
        "-c",
        config,
        "--ar_len",
        str(task.count("ar_len") or _AR_LEN),
    )
    env = dsp_environment(workspace)
    if task.kind == "correctness":
        refuse_unaskable(task, objection)
        return [
            Step(name=question.step, argv=argv + task.args, env=env, stdin=question.prompt.text + "\n")
            for question in questions(task, objection)
        ]
    lengths = ("--seq_len", str(prompt or 1), "--gen_len", str(generate))
    return [
        Step(name=f"repeat-{repeat + 1}", argv=argv + lengths + task.args, env=env)
        for repeat in range(task.count("repeats") or REPEATS)
    ]


def _cpu_benchmark(task: TaskSpec, workspace: Workspace, files: tuple[str, ...]) -> Step:
    if task.kind == "correctness":
        raise UserError("mllm's CPU benchmark prints no text. Check correctness with 'backend: npu'.")
    if task.count("repeats") not in (None, REPEATS):
        raise UserError(
            f"mllm's CPU benchmark always runs {REPEATS} times. Set 'repeats: {REPEATS}' or none."
        )
    if "ar_len" in task.params:
        raise UserError("'ar_len' is for mllm's NPU runners. Remove it from the benchmark on the CPU.")
    lengths = ("-pp", str(task.count("prompt_tokens") or 1), "-tg", str(task.count("decode_tokens") or 1))
    context = ("-cl", str(task.params["context"])) if "context" in task.params else ()
    program = posixpath.join(workspace.programs, CPU_BENCHMARK)
    return Step(name="bench", argv=(program, *files, *lengths, *context, *task.args))


def _runner(task: TaskSpec, settings: MllmSettings) -> str:
    needs_prompt = task.kind == "correctness"
    name = (
        settings.runner or "qwen3"
        if needs_prompt
        else settings.benchmark_runner or settings.runner or "qwen2"
    )
    if f"mllm-{name}-aot-runner" in _TAKES_A_PROMPT:
        name = f"mllm-{name}-aot-runner"
    if _TAKES_A_PROMPT.get(name, needs_prompt) == needs_prompt:
        return name
    if needs_prompt:
        raise UserError(
            f"{name} takes no prompt. Set 'runner: qwen3', and name this one as 'benchmark_runner'."
        )
    raise UserError(f"{name} prints no timings. Set 'benchmark_runner' to qwen2 or llama.")


def _model_folder(workspace: Workspace) -> str:
    return posixpath.dirname(workspace.model) if workspace.model_is_file else workspace.model


def _listing(survey: Mapping[str, StepResult], name: str) -> list[str] | None:
    """None in a dry run, or where nothing could be listed."""
    return decode(survey[name].stdout).splitlines() or None if name in survey else None


def _find(
    workspace: Workspace, names: list[str] | None, key: str, chosen: str | None, patterns: list[str]
) -> str:
    """A missing file is refused here, because a runner would log one line about it and exit 0."""
    patterns = [chosen] if chosen else patterns
    if names is None or "/" in patterns[0]:
        return posixpath.join(_model_folder(workspace), patterns[0])
    found = next(filter(None, ([name for name in names if fnmatch(name, each)] for each in patterns)), [])
    if len(found) != 1:
        held = f"several files like {patterns[-1]} ({', '.join(found)})" if found else f"no {patterns[-1]}"
        raise UserError(f"the model's folder holds {held}. Name the right file with '{key}' under engine.")
    return posixpath.join(_model_folder(workspace), found[0])


def _require_npu_libraries(task: TaskSpec, workspace: Workspace, names: list[str] | None) -> None:
    soc = (workspace.device.soc or "").upper()
    version = _HTP_VERSIONS.get(soc[:6])
    if version is None or names is None:
        return
    needed = {
        f"libQnnHtp{version}Stub.so": ("LD_LIBRARY_PATH", "aarch64-android"),
        f"libQnnHtp{version}Skel.so": ("ADSP_LIBRARY_PATH", f"hexagon-{version.lower()}/unsigned"),
    }
    absent = [
        f"{library} (from the QNN SDK's lib/{folder})"
        for library, (variable, folder) in needed.items()
        # A job that sets the search path may keep the library anywhere.
        if library not in names and variable not in task.env
    ]
    if absent:
        raise UserError(f"the NPU of {soc} needs {' and '.join(absent)}. Add that to the build's libraries.")
