"""The commands that a task would run, before its build has been asked what it offers."""

from collections.abc import Sequence

from farm.engines.protocol import Workspace
from farm.engines.registry import find_engine
from farm.engines.script import with_environment
from farm.model.device import DeviceFacts
from farm.model.evidence import Step
from farm.model.task import TaskSpec


def preview_steps(task: TaskSpec, device: DeviceFacts) -> Sequence[Step]:
    """Raises UserError for what no build of this engine can express."""
    inputs = task.inputs[0]
    build, model = inputs.build, inputs.model
    workspace = Workspace(
        device=device,
        programs=(build.device_path or "BUILD") if build else "",
        libraries=(),
        model=(model.device_path or f"MODEL/{model.name}") if model else "",
        model_is_file=model is None or model.is_file or model.entry is not None,
        model_facts=inputs.model_facts,
        extras={role: role.upper() for role in inputs.extras},
    )
    steps = find_engine(task.engine_kind).steps(task, workspace, {})
    return [with_environment(step, task, workspace) for step in steps]
