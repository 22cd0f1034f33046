"""Decides how each of a job's secrets reaches the worker: by its name, or with the task."""

from collections.abc import Callable, Collection, Sequence

from farm.config.settings import load_settings
from farm.model.secrets import REFERENCE, Secret
from farm.model.task import TaskSpec
from farm.planning.job_file import JobFile

KEY_FILE = "secrets.key"


def plan_secrets(
    file: JobFile,
    workers_variables: Collection[str] | None,
    warn: Callable[[str], None],
    *,
    runs: bool,
    over_http: bool,
) -> list[Secret]:
    """`workers_variables` is None in embedded mode. `runs` is false where the plan is only looked at."""
    document, planned = file.document, []
    for line, name in document.exposed_secrets:
        warn(
            f"{document.path}:{line}: {name} is a secret, but here its value is stored and shown. "
            "Use it only in 'run', 'generate', 'args', 'env', 'setup' or 'teardown'."
        )
    for name, found in document.secrets.items():
        secret, where = Secret(name=name, exported=name in file.job.secrets), f"{document.path}:{found.line}"
        if (workers_variables is None or over_http) and runs and not found.value:
            raise document.error(("secrets",), f"the secret {name} is not set. Export it.")
        on_workers = workers_variables is None or secret.exported or name in workers_variables
        if over_http:
            secret = secret.model_copy(update={"value": found.value})
            if workers_variables is not None:
                warn(
                    f"{where}: the value of the secret {name} goes into the fleet's store. "
                    "farm masks it wherever it is shown."
                )
        elif found.origin != "environment" or not on_workers:
            secret = secret.model_copy(update={"value": found.value})
            if workers_variables is not None:
                warn(f"{where}: {_why_stored(name, found.origin)}")
            elif runs:
                from farm.config.secret_values import encrypted

                secret = encrypted(secret, load_settings().home / KEY_FILE)
        elif workers_variables is not None and name not in workers_variables:
            warn(f"{where}: not every worker has the secret {name}. One without it refuses the task.")
        planned.append(secret)
    return planned


def _why_stored(name: str, origin: str) -> str:
    subject = {
        "environment": f"not every worker has the secret {name}",
        "--set": f"the secret {name} comes from --set",
        "text": "a URL here holds a password or a token",
    }[origin]
    return (
        f"{subject}, so its value goes into the store. farm masks it wherever it is shown. "
        "To keep it out, set it as a variable on the workers, and list that under 'secrets'."
    )


def with_secrets(spec: TaskSpec, secrets: Sequence[Secret]) -> TaskSpec:
    """Only those that it needs, so that one engine's secret does not hold up another's tasks."""
    if not secrets:
        return spec
    used = REFERENCE.findall(
        spec.model_dump_json(include={"settings", "args", "env", "baseline", "setup", "teardown"})
    )
    return spec.model_copy(update={"secrets": tuple(s for s in secrets if s.exported or s.name in used)})
