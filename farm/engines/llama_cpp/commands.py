"""The steps of a task."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from farm.engines.llama_cpp.build import BENCH, PERPLEXITY, SERVER, Build, Program, environment, uses_bench
from farm.engines.llama_cpp.offload import offload
from farm.engines.llama_cpp.options import require, tuning_flags
from farm.plugin import (
    LOGITS,
    PASSAGE,
    Listener,
    PlannedPrompt,
    Step,
    TaskSpec,
    UserError,
    Workspace,
    served_steps,
    server_capacity,
)

DIVERGENCE = "divergence"
PROMPT_FILE = "prompt.txt"
SAVING_LOGITS = "save-logits"
_LOGITS_CONTEXT = 128
_LOGITS_CHUNKS = 4

_DEFAULT_REPEATS = 5
_TEMPLATE_TOKENS = 1024
_GRAPH_TOKENS, _MOST_GRAPH_TOKENS = 32, 512


def benchmark_repeats(task: TaskSpec) -> int:
    return task.count("repeats") or _DEFAULT_REPEATS


def prompt_turns(task: TaskSpec) -> Iterator[tuple[str, int, PlannedPrompt]]:
    """Each generation of a correctness task: its step's name, and its prompt with that one's index."""
    for index, prompt in enumerate(task.correctness.prompts if task.correctness else ()):
        for repeat in range(1 if prompt.probe else task.count("repeats") or 1):
            yield f"prompt-{index + 1}-{repeat + 1}", index, prompt


def benchmark_steps(task: TaskSpec, workspace: Workspace, build: Build) -> list[Step]:
    prompt, decode = task.count("prompt_tokens") or 0, task.count("decode_tokens") or 0
    if not prompt and not decode:
        raise UserError("there is nothing to measure: set 'prompt_tokens' or 'decode_tokens' above 0.")
    if not uses_bench(task):
        return _generation_benchmark(task, workspace, build, prompt, decode)
    bench = build.program(BENCH)
    flags = ["-p", str(prompt), "-n", str(decode), "-r", str(benchmark_repeats(task))]
    if depth := task.count("depth"):
        flags += [require(bench, "-d", "'depth'"), str(depth)]
    # Without -v it hides where the model went, and why it would not load.
    flags += ["-o", "jsonl" if bench.mentions("jsonl") else "json", "-v"]
    return [_step("bench", bench, flags, task, workspace, build)]


def _generation_benchmark(
    task: TaskSpec, workspace: Workspace, build: Build, prompt: int, decode: int
) -> list[Step]:
    context = task.count("context") or 0
    if task.count("depth"):
        raise UserError("'depth' and 'context' cannot be set together: llama-bench sizes its own context.")
    # The program keeps four places free, and may add a start token.
    if context < (needed := prompt + decode + 6):
        raise UserError(
            f"'context: {context}' cannot hold the prompt and the answer. Make it {needed} or more."
        )
    generator = build.generator()
    # The first token comes from the prefill, and is not timed as decoding.
    flags = ["-c", str(context), "-n", str(decode + 1), "--ignore-eos", "--temp", "0"]
    flags += _offered(generator, "-no-cnv") + _generation_flags(task, generator)
    # Every common vocabulary has one token for this word, with or without its blank.
    text = " ".join(["the"] * max(prompt, 1))
    return [
        _step(f"repeat-{repeat + 1}", generator, flags, task, workspace, build, prompt=text)
        for repeat in range(benchmark_repeats(task))
    ]


def correctness_steps(task: TaskSpec, workspace: Workspace, build: Build) -> list[Step]:
    generator = build.generator()
    flags = _template_flags(task, generator) + _generation_flags(task, generator)
    flags += ["--temp", str(task.params.get("temperature", 0)), "--repeat-penalty", "1"]
    if not generator.is_chat:
        flags += _offered(generator, "--verbose-prompt", "--no-warmup")
    if "seed" in task.params:
        flags += ["-s", str(task.params["seed"])]
    steps = []
    for name, _, prompt in prompt_turns(task):
        # The model's own context may take gigabytes. No token is shorter than a byte.
        context = task.count("context") or len(prompt.text.encode()) + prompt.max_tokens + _TEMPLATE_TOKENS
        sized = ["-c", str(context), "-n", str(prompt.max_tokens), *flags]
        steps.append(_step(name, generator, sized, task, workspace, build, prompt=prompt.text))
    if LOGITS in workspace.extras and not build.lacks(PERPLEXITY):
        steps.append(_logits_step(task, workspace, build))
    return steps


def serving_steps(task: TaskSpec, workspace: Workspace, build: Build) -> list[Step]:
    server, (slots, needed) = build.program(SERVER), server_capacity(task)
    # `-c` is for all slots together.
    context = slots * (task.count("context") or needed)
    flags = ["--host", "127.0.0.1", "--port", str(workspace.port), "-np", str(slots), "-c", str(context)]
    flags += ["-fit", "off"] * server.offers("-fit")
    # It would keep every prompt in memory, and that would count as the server's peak.
    flags += ["--cache-ram", "0"] * server.offers("--cache-ram")
    # Builds with this flag hide the load log. Unlike -v, level 4 shows it without logging each token.
    flags += ["-lv", "4"] * (server.offers("--no-ui") and (task.wants_accelerator or not task.backend))
    step = _step("server", server, flags, task, workspace, build)
    return served_steps(task, step, Listener(port=workspace.port), {})


def graph_step(name: str, task: TaskSpec, workspace: Workspace, build: Build) -> Step:
    """One short pass with the task's own settings, which prints the device of every node."""
    tokens = min(
        max(task.count("prompt_tokens") or 0, _GRAPH_TOKENS), task.count("ubatch") or _MOST_GRAPH_TOKENS
    )
    if uses_bench(task):
        program, prompt = build.program(BENCH), None
        flags = ["-p", str(tokens), "-n", "0", "-r", "1", "-v"]
    else:
        program, prompt = build.generator(), " ".join(["the"] * tokens)
        flags = ["-c", str(task.count("context") or 2 * _MOST_GRAPH_TOKENS), "-n", "1"]
        flags += _offered(program, "-no-cnv", "--no-log-prefix", "--no-log-timestamps")
        flags += _generation_flags(task, program)
        flags += ["-v"] * ("-v" not in flags)
    step = _step(
        name, program, flags + _offered(program, "--no-warmup"), task, workspace, build, prompt=prompt
    )
    return step.model_copy(update={"env": step.env | {"GGML_SCHED_DEBUG": "2", "GGML_NO_BACKTRACE": "1"}})


def _logits_step(task: TaskSpec, workspace: Workspace, build: Build) -> Step:
    perplexity, passage = build.program(PERPLEXITY), workspace.extras.get(PASSAGE)
    flags = ["--kl-divergence-base", workspace.extras[LOGITS]]
    flags += ["-f", passage, "--chunks", str(_LOGITS_CHUNKS)] if passage else ["--kl-divergence"]
    flags += ["-c", str(_LOGITS_CONTEXT), *_load_flags(task, perplexity)]
    known = task.model_copy(update={"args": _known_arguments(task.args, perplexity)})
    return _step(SAVING_LOGITS if passage else DIVERGENCE, perplexity, flags, known, workspace, build)


def _template_flags(task: TaskSpec, generator: Program) -> list[str]:
    """Without --jinja, a built-in look-alike stands in for the model's own chat template."""
    if generator.offers("-st") and generator.offers("--jinja"):
        return ["--jinja"]
    plan = task.correctness
    if plan and (plan.has_tokenizer or any(prompt.reference_answer for prompt in plan.prompts)):
        for flag in ("-st", "--jinja"):
            require(generator, flag, "the chat template that 'tokenizer' and 'reference' rely on")
    return [] if generator.offers("-st") else _offered(generator, "-no-cnv")


def _generation_flags(task: TaskSpec, generator: Program) -> list[str]:
    """-st ends a chat after one turn. Without it, llama-cli may ask for the next for ever."""
    quiet = _offered(generator, "-st", "--no-escape", "--no-display-prompt", "--simple-io")
    return ["-f", PROMPT_FILE, *quiet, *_load_flags(task, generator)]


def _load_flags(task: TaskSpec, program: Program) -> list[str]:
    """Fitting would quietly change what was asked for, and newer builds hide the load log without -v."""
    flags = ["-fit", "off"] if program.offers("-fit") else []
    return flags if task.backend and not task.wants_accelerator else flags + _offered(program, "-v")


def _offered(program: Program, *flags: str) -> list[str]:
    return [flag for flag in flags if program.offers(flag)]


def _known_arguments(arguments: Sequence[str], program: Program) -> tuple[str, ...]:
    """Raw arguments are meant for generation. llama-perplexity refuses some, such as a system prompt."""
    kept, keeping = [], True
    for argument in arguments:
        if argument.startswith("-") and argument.lstrip("-")[:1].isalpha():
            keeping = program.offers(argument)
        if keeping:
            kept.append(argument)
    return tuple(kept)


def _step(
    name: str,
    program: Program,
    flags: Sequence[str],
    task: TaskSpec,
    workspace: Workspace,
    build: Build,
    *,
    prompt: str | None = None,
) -> Step:
    device = offload(task, program, build)
    # llama-bench would measure on farm's choice of devices and on the job's narrower one.
    if "-dev" in device.flags and {"-dev", "--device"} & set(task.args):
        device = replace(device, flags=device.flags[: device.flags.index("-dev")])
    tuning = tuning_flags(task, program)
    return Step(
        name=name,
        argv=(program.path, "-m", workspace.model, *flags, *tuning, *device.flags, *task.args),
        env=device.env | environment(workspace),
        # -f drops one final newline, so it gets one to drop.
        files={} if prompt is None else {PROMPT_FILE: prompt + "\n"},
    )
