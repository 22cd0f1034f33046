"""Cuts a stretch of a hand-made log where one run of a program ends and the next begins."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from farm.engines.llama_cpp import batched
from farm.engines.llama_cpp.stages import Stage, begins_a_run, stage_of
from farm.plugin import by_shape, is_crash

# What a run prints once, so that a second one belongs to the next run.
_MILESTONE = re.compile(
    r"loaded meta data|llama backend init|graph splits|generate: n_ctx|load time|prompt eval time"
    r"|(?<!prompt) eval time|\[ Prompt: |\"predicted_per_second\"|GGML_ASSERT|(?:CANN|CUDA) error: "
    r"|error loading model|fitting params|main: error|Final estimate"
)
_LAST_TIMINGS = {" eval time", "Final estimate", "[ Prompt: ", '"predicted_per_second"'}
_LOAD_FAILURE = re.compile(r"error loading model|failed to load model")
_HEADER = re.compile(rf"test *[|\t] *t/s|avg_ts,stddev_ts|CREATE TABLE|{batched.HEADER}")
_BATCHED = re.compile(f"{batched.HEADER}|{batched.ROW}")
_SERVES = re.compile(r"slot |\[ Prompt: ")
_TELLING = re.compile(
    r"loaded meta data|general\.name|file type|ftype|(?:file|model) size|n_expert |using device|^model +: "
    r"|buffer size =|offloaded|loading model tensors|graph\b.{0,80}splits|n_kv_max = |dsp-rsp"
    r"|ggml_vulkan: [0-9]+ = |ggml_opencl: (?:selecting )?device: "
)
_WITHOUT_CLOCK = re.compile(r"eval time = +0\.00 ms / +(?![01] )")
_SHORT_LINE = 1000  # `by_shape` sees the whole of it


@by_shape
def _milestone(line: str) -> str | None:
    found = _MILESTONE.search(line)
    return found[0] if found else None


@dataclass
class LoggedRun:
    """One load of a model and what came of it, or one request to a model that is loaded already."""

    lines: list[tuple[int, str]] = field(default_factory=list)
    inherited: list[tuple[int, str]] = field(default_factory=list)
    """Lines of an earlier run of the same process: its command, its table's header, a server's load log."""
    stages: set[Stage] = field(default_factory=set)
    milestones: set[str] = field(default_factory=set)
    has_rows: bool = False
    closed: bool = False
    """llama-bench has printed its last line."""
    crashed: bool = False
    is_batched: bool = False
    is_untimed: bool = False
    """It prints timings with no clock, as llama-bench does with -v."""

    def add(self, line: int, text: str, stage: Stage | None) -> None:
        self.lines.append((line, text))
        self.crashed |= bool(self.stages or stage) and is_crash(text)
        if stage is None:
            return
        self.stages.add(stage)
        if milestone := _milestone(text):
            self.milestones.add(milestone)
        if stage is Stage.TIMINGS:
            self.is_untimed |= _WITHOUT_CLOCK.search(text) is not None
        if stage is Stage.TABLE:
            self.has_rows |= not _HEADER.search(text)
            self.closed |= text.startswith("build: ")
            self.is_batched |= _BATCHED.search(text) is not None

    @property
    def has_outcome(self) -> bool:
        return self.has_rows or bool(self.stages & {Stage.TIMINGS, Stage.ERROR})

    @property
    def _is_amid_timings(self) -> bool:
        return Stage.TIMINGS in self.stages and not self.milestones & _LAST_TIMINGS

    def ends_before(self, text: str, stage: Stage) -> bool:
        if stage is Stage.COMMAND:
            return bool(self.stages)
        if self.crashed and self._answered_with_it(text, stage):
            self.crashed = False
        if self.crashed and stage not in (Stage.ERROR, Stage.OTHER):
            return True
        if self.is_batched and stage is Stage.TIMINGS:
            return False  # These only sum up the table.
        if self._is_fitting and stage is not Stage.TABLE:
            return ("backend init" in text or "fitting params" in text) and self._repeats(text)
        if stage is Stage.TABLE:
            if _HEADER.search(text):
                return (self.has_outcome and not self.is_untimed) or Stage.TABLE in self.stages
            if _BATCHED.search(text):
                return Stage.TIMINGS in self.stages
            return Stage.GENERATION in self.stages or (Stage.ERROR in self.stages and not self.has_rows)
        if stage is Stage.ERROR and _LOAD_FAILURE.search(text):
            crashed = "GGML_ASSERT" in self.milestones
            return crashed or self._repeats(text) or (self.has_outcome and Stage.ERROR not in self.stages)
        goes_on = self._is_amid_timings or self.is_untimed or not self.has_outcome
        if goes_on and stage < Stage.TIMINGS and not begins_a_run(text):
            return False
        if stage <= Stage.TENSORS and (self.has_outcome or Stage.GENERATION in self.stages):
            # A server prints some of these once more when it is ready.
            return self.has_outcome or stage is Stage.BANNER
        if (self.is_untimed or {Stage.TABLE, Stage.METADATA} <= self.stages) and not self.closed:
            # With -v, llama-bench makes a context and prints timings for every test.
            return False
        if stage is Stage.OTHER or stage is Stage.ERROR:
            return stage is Stage.ERROR and self._repeats(text)
        if stage < Stage.TIMINGS:
            return self.has_outcome and "~llama_context" not in text and not self._is_failing(stage)
        return self.has_rows or self._repeats(text)

    @property
    def _is_fitting(self) -> bool:
        """To fit a model to memory, a run loads it on trial first, and so may fail to load it twice."""
        ended = (
            self.milestones & {"main: error", "generate: n_ctx", "GGML_ASSERT"}
            or Stage.TIMINGS in self.stages
        )
        return "fitting params" in self.milestones and not ended

    def _answered_with_it(self, text: str, stage: Stage) -> bool:
        """A run that goes on to its timings has not crashed: the words were the model's."""
        is_generating = Stage.GENERATION in self.stages and not self.has_outcome
        return stage is Stage.TIMINGS and (is_generating or "[ Prompt: " in text)

    def _repeats(self, text: str) -> bool:
        return _milestone(text) in self.milestones

    def _is_failing(self, stage: Stage) -> bool:
        """A context that cannot be made says so in several lines."""
        return stage is Stage.CONTEXT and Stage.ERROR in self.stages


def describes_the_load(line: str) -> bool:
    """Whether a line says which model was loaded, how, or on which device."""
    return _is_telling(line) if len(line) <= _SHORT_LINE else _TELLING.search(line) is not None


@by_shape
def _is_telling(line: str) -> bool:
    return _TELLING.search(line) is not None


def split_runs(lines: Sequence[tuple[int, str]]) -> Iterator[LoggedRun]:
    runs = _split(lines)
    previous = next(runs)
    for run in runs:
        if _is_log_of(run, previous) or _is_afterword(run):
            previous.lines += run.lines
            previous.stages |= run.stages
        else:
            yield previous
            run.inherited = _inheritance(previous, run)
            previous = run
    if previous.stages:
        yield previous


def _split(lines: Sequence[tuple[int, str]]) -> Iterator[LoggedRun]:
    run = LoggedRun()
    loading: Stage | None = None
    for entry in lines:
        line, text = entry
        if loading is not None and _routine_stage(text) is loading:
            run.lines.append(entry)  # The line before has told all that this one could.
            continue
        stage = stage_of(text)
        if stage is not None and run.ends_before(text, stage):
            yield run
            run = LoggedRun()
        run.add(line, text, stage)
        loading = None if run.crashed or run.has_outcome else _routine_stage(text)
    yield run


@by_shape
def _routine_stage(line: str) -> Stage | None:
    """The stage of a line that only tells how a load goes on. It cannot end a run that has no outcome yet."""
    stage = stage_of(line)
    if stage is None or not Stage.METADATA <= stage <= Stage.GENERATION or len(line) > _SHORT_LINE:
        return None
    return None if _milestone(line) or is_crash(line) or begins_a_run(line) else stage


def _is_log_of(run: LoggedRun, previous: LoggedRun) -> bool:
    """Whether this is llama-bench's stderr, pasted after its stdout."""
    if not previous.has_rows or run.stages & {Stage.TABLE, Stage.COMMAND, Stage.ERROR}:
        return False
    return any(_WITHOUT_CLOCK.search(text) for _, text in run.lines)


def _is_afterword(run: LoggedRun) -> bool:
    """Whether this is only what a build prints as it ends, in the words of its load log."""
    is_loading = run.stages <= {Stage.METADATA, Stage.TENSORS, Stage.CONTEXT, Stage.TIMINGS, Stage.OTHER}
    return is_loading and not (run.milestones or run.crashed)


def _inheritance(previous: LoggedRun, run: LoggedRun) -> list[tuple[int, str]]:
    if Stage.COMMAND in run.stages or previous.closed or previous.crashed:
        return []
    earlier = previous.inherited + previous.lines
    if previous.has_rows and run.has_rows:
        headers = [entry for entry in earlier if _HEADER.search(entry[1])]
        has_own = any(_HEADER.search(text) for _, text in run.lines)
        return [] if has_own else headers[-1:]
    if run.stages <= {Stage.TIMINGS, Stage.OTHER} and any(_SERVES.search(text) for _, text in previous.lines):
        return previous.inherited or [
            entry
            for entry in previous.lines
            if ((stage := stage_of(entry[1])) is not None and stage < Stage.TIMINGS)
            or describes_the_load(entry[1])
        ]
    return []
