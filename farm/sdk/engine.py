"""What an engine plug-in provides."""

from abc import abstractmethod
from collections.abc import Callable, Collection, Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Protocol

from farm.config.plugins import load_plugin
from farm.model.artifact import ModelFacts
from farm.model.device import DeviceFacts
from farm.model.evidence import Step, StepResult
from farm.model.observation import Block, Observation
from farm.model.operators import OperatorGoal
from farm.model.task import Kind, TaskSpec
from farm.model.values import Frozen

LOGITS = "logits"
"""The role, among a workspace's `extras`, of the reference's logits."""
PASSAGE = "passage"
"""That of the text to compute them on. With it, the engine is the reference, and writes `LOGITS`."""


@dataclass(frozen=True)
class Workspace:
    """Where a task's files lie on its device. Staged paths hold no blank, comma or quote of the user's."""

    device: DeviceFacts
    programs: str
    """The folder of the build's programs."""
    libraries: tuple[str, ...]
    """The folders of its libraries. The worker puts them on LD_LIBRARY_PATH."""
    model: str
    """The model's file or folder."""
    model_is_file: bool = True
    model_facts: ModelFacts = field(default_factory=ModelFacts)
    extras: Mapping[str, str] = field(default_factory=dict)
    files: Mapping[str, str] = field(default_factory=dict)
    """The job's `files`, by name. farm has already put them into the task's `args` and `env`."""
    port: int = 8000
    """A free one on the device, for the kinds of task that the engine `serves`."""


@dataclass(frozen=True)
class ChatSetup:
    """How a program turns a prompt into a chat."""

    system_prompts: tuple[str, ...] = ()
    """Those that it may pass of its own accord."""
    template: str | None = None
    """The one that the model's files hold."""
    variables: Mapping[str, str] = field(default_factory=dict)


class NoSettings(Frozen):
    """For an engine with no keys of its own under `engine:`."""


class Engine(Protocol):
    """Only `parameters`, `steps` and `observe` must be written. No member does I/O."""

    kinds: Collection[Kind] = ("benchmark", "correctness")
    """The kinds of task that it can run."""

    serves: Collection[Kind] = ()
    """Those for which it starts a server."""

    settings: type[Frozen] = NoSettings
    """The model of its own keys under `engine:`."""

    model_format: str | None = None
    """`gguf` has farm convert safetensors for it, and allows `quantize:`."""

    needs_build: bool = True
    """Whether a job must name a build under `from`."""

    own_template: str | None = None
    """What its program puts around every prompt, whatever the model's template says."""

    spellings: Mapping[str, Collection[str]] = {}
    """For each parameter, its program's flags. A job that writes one is told the parameter's name."""

    @abstractmethod
    def parameters(self, kind: Kind, settings: Mapping[str, Any]) -> Mapping[str, Any]:
        """Every parameter that it can express, with the type that validates a value."""

    @abstractmethod
    def steps(self, task: TaskSpec, workspace: Workspace, survey: Mapping[str, StepResult]) -> Sequence[Step]:
        """The commands of one attempt. `survey` is by step name, and empty in a dry run.

        Raises UserError for what the task asks and this build cannot express.
        """

    @abstractmethod
    def observe(self, task: TaskSpec, steps: Sequence[StepResult]) -> Observation:
        """Reads the output, whatever bytes it holds, and never raises."""

    def programs(self, kind: Kind) -> Sequence[str]:
        """Programs that it may run, so that no more of a large build is staged. Empty means all."""
        return ()

    def survey(self, task: TaskSpec, workspace: Workspace) -> Sequence[Step]:
        """Quick commands that ask what the build and model offer, once per hash unless a step `varies`."""
        return ()

    def operator_steps(
        self, goal: OperatorGoal, task: TaskSpec, workspace: Workspace, survey: Mapping[str, StepResult]
    ) -> Generator[Step, StepResult, None]:
        """For an engine that runs `operators` tasks. It is sent each step's result, failed or not.

        `observe` reads the results as those of an `operators` task, whatever the kind of this one.
        """
        raise NotImplementedError

    def chat_setup(self, read: Callable[[str], bytes]) -> ChatSetup:
        """`read` gives a file of the model's folder by its name."""
        return ChatSetup()

    def recognises(self, line: str) -> bool:
        """Whether this line of a hand-made log can only have come from this engine."""
        return False

    def continues(self, before: str, after: str) -> bool:
        """Whether two recognised lines are of one run, so that what lies between them is no heading."""
        return False

    def blocks(self, lines: Sequence[tuple[int, str]]) -> Iterator[Block]:
        """Cuts numbered lines, the part of a log under one heading, into a block per result."""
        return iter(())


@cache
def find_engine(name: str) -> Engine:
    engine: Engine = load_plugin("engine", name)()
    # A class that follows the protocol without inheriting from it gets the optional members too.
    for member, default in vars(Engine).items():
        if not member.startswith("_") and not hasattr(engine, member):
            setattr(type(engine), member, default)
    return engine
