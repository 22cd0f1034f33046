"""What an engine plug-in provides."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from farm.model.artifact import ModelFacts
from farm.model.device import DeviceFacts
from farm.model.evidence import Step, StepResult
from farm.model.observation import Block, Observation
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


@dataclass(frozen=True)
class ChatSetup:
    """How a program turns a prompt into a chat. An engine may offer `chat_setup(read)` to tell."""

    system_prompts: tuple[str, ...] = ()
    """Those that it may pass of its own accord."""
    template: str | None = None
    """The one that the model's files hold."""
    variables: Mapping[str, str] = field(default_factory=dict)


class NoSettings(Frozen):
    """For an engine with no keys of its own under `engine:`."""


class Engine(Protocol):
    settings: type[Frozen]
    """The model of its own keys under `engine:`."""

    model_format: str | None
    """`gguf` has farm convert safetensors for it, and allows `quantize:`."""

    def parameters(self, kind: Kind, settings: Mapping[str, Any]) -> Mapping[str, Any]:
        """Every parameter that it can express, with the type that validates a value."""

    def programs(self, kind: Kind) -> Sequence[str]:
        """Programs that it may run, so that no more of a large build is staged. Empty means all."""

    def survey(self, task: TaskSpec, workspace: Workspace) -> Sequence[Step]:
        """Quick commands that ask what the build and model offer, once per hash unless a step `varies`."""

    def steps(self, task: TaskSpec, workspace: Workspace, survey: Mapping[str, StepResult]) -> Sequence[Step]:
        """The commands of one attempt. `survey` is by step name, and empty in a dry run.

        Raises UserError for what the task asks and this build cannot express.
        """

    def observe(self, task: TaskSpec, steps: Sequence[StepResult]) -> Observation:
        """Reads the output, whatever bytes it holds, and never raises."""

    def recognises(self, line: str) -> bool:
        """Whether this line of a hand-made log can only have come from this engine."""

    def blocks(self, lines: Sequence[tuple[int, str]]) -> Iterator[Block]:
        """Cuts numbered lines, the stretch of a log under one heading, into a block per result."""
