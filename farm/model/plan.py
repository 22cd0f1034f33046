"""A job's matrix, expanded over the devices at hand and ready to be stored as a run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from farm.model.artifact import Artifact
from farm.model.provenance import Provenance
from farm.model.task import Pairing, TaskSpec


@dataclass(frozen=True)
class Pool:
    """The devices that may run a task."""

    label: str
    members: Mapping[str, int]
    """Each device's name, with the index of the task's `inputs` that suit it."""
    why_empty: str = ""
    ids: Mapping[str, str] = field(default_factory=dict)
    """The store's id of each, by name: by the time that a task runs, the name may stand for another."""


@dataclass(frozen=True)
class PlannedTask:
    spec: TaskSpec
    pool: int
    waits_for: tuple[int, ...] = ()
    """Earlier tasks, by index."""
    group: int | None = None
    """Tasks of one group run on one physical device."""


@dataclass(frozen=True)
class Plan:
    name: str
    job: str
    pools: Sequence[Pool]
    tasks: Sequence[PlannedTask]
    priority: int | None = None
    deadline: float | None = None
    wait_for_device: float | None = None
    baseline: str | None = None
    pairing: Pairing | None = None
    provenance: Provenance = field(default_factory=Provenance)
    job_text: str | None = None
    """With credentials masked."""

    @property
    def files(self) -> list[Artifact]:
        found = {
            each.digest: each for task in self.tasks for inputs in task.spec.inputs for each in inputs.files
        }
        return list(found.values())
