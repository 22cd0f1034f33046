"""A task's steps, each with its whole environment, and the shell text that runs one."""

import shlex
from collections.abc import Collection, Mapping, Sequence
from typing import Literal

from farm.model.device import DeviceFacts
from farm.model.evidence import Step, StepResult
from farm.model.secrets import REFERENCE, reference
from farm.model.task import TaskSpec
from farm.sdk.engine import Workspace, find_engine
from farm.sdk.placeholders import fill_known, fill_shell


def engine_steps(task: TaskSpec, workspace: Workspace, survey: Mapping[str, StepResult]) -> list[Step]:
    steps = find_engine(task.engine_kind).steps(with_paths(task, workspace), workspace, survey)
    return [with_environment(step, task, workspace) for step in steps]


def with_paths(task: TaskSpec, workspace: Workspace) -> TaskSpec:
    return task.model_copy(update={"args": tuple(fill_known(word, workspace.files) for word in task.args)})


def job_steps(task: TaskSpec, workspace: Workspace, role: Literal["setup", "teardown"]) -> list[Step]:
    """A step for each of the job's lines of shell."""
    paths = {"model": workspace.model, "build": workspace.programs, **workspace.files}
    paths = {name: path for name, path in paths.items() if path}
    steps = (
        Step(
            name=f"{role} {number}",
            role=role,
            argv=("sh", "-c", fill_shell(line, paths, shell_variable)),
            env={shell_variable(name): reference(name) for name in REFERENCE.findall(line)},
        )
        for number, line in enumerate(task.setup if role == "setup" else task.teardown, 1)
    )
    return [with_environment(step, task, workspace) for step in steps]


def with_environment(step: Step, task: TaskSpec, workspace: Workspace) -> Step:
    """Adds the build's libraries and the job's variables, so that the step alone tells how it ran."""
    loader = "DYLD_LIBRARY_PATH" if workspace.device.system == "macos" else "LD_LIBRARY_PATH"
    env = {loader: ":".join(workspace.libraries)} if workspace.libraries else {}
    env |= {secret.name: reference(secret.name) for secret in task.secrets if secret.exported}
    of_job = ((name, fill_known(value, workspace.files)) for name, value in task.env.items())
    for name, value in (*step.env.items(), *of_job):
        env[name] = value + _separator(name) + env[name] if name in env and _is_path(name) else value
    return step.model_copy(update={"env": env})


def shell_variable(secret: str) -> str:
    """Where `launch_script` expects the secret's value. It is not exported."""
    return f"farm_secret_{secret}"


def launch_script(step: Step, secrets: Collection[str] = ()) -> str:
    """Variables come after the files, because a build's libraries can break the system's own tools."""
    lines = [f"printf %s {shlex.quote(text)} >{shlex.quote(name)}" for name, text in step.files.items()]
    for name, value in step.env.items():
        inherited = f'"${{{name}:+{_separator(name)}${name}}}"' if _is_path(name) else ""
        lines.append(f"export {name}={_word(value, secrets)}{inherited}")
    return "\n".join([*lines, f"exec {' '.join(_word(word, secrets) for word in step.argv)}"])


def _word(text: str, secrets: Collection[str]) -> str:
    """A reference to anything but the task's own secrets is just text, as it may be in a prompt."""
    quoted = shlex.quote(text)
    return REFERENCE.sub(
        lambda found: f"'\"${shell_variable(found[1])}\"'" if found[1] in secrets else found[0], quoted
    )


def _is_path(name: str) -> bool:
    return name == "PATH" or name.endswith("LIBRARY_PATH") or name == "PYTHONPATH"


def _separator(name: str) -> str:
    return ";" if name.startswith(("ADSP_", "CDSP_", "DSP_")) else ":"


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
        files={name: each.device_path or f"FILES/{each.name}" for name, each in inputs.job_files.items()},
    )
    own = engine_steps(task, workspace, {})
    return [*job_steps(task, workspace, "setup"), *own, *job_steps(task, workspace, "teardown")]
