"""What a survey finds in a model's folder, and a config of our own that points into that folder."""

import json
import posixpath
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from pydantic import JsonValue, TypeAdapter, ValidationError

from farm.engines.mnn.qnn import QNN, QNN_CONFIG, is_compiled_for_qnn, names_qnn, survey_build, takes_qnn
from farm.plugin import ChatSetup, Step, StepResult, TaskSpec, UserError, Workspace, decode, whole_number

OWN_CONFIG = "farm-config.json"

_TOKENIZERS = ("tokenizer.txt", "tokenizer.mtok")
_ROUTE = "farm_route"  # MNN ignores it
_TO_THE_ROOT = "../" * 32

Keys = dict[str, JsonValue]


def survey_model(workspace: Workspace) -> list[Step]:
    path = config_path(workspace)
    folder = posixpath.dirname(path)
    return [
        Step(name="config", argv=("cat", path)),
        Step(name="qnn-config", argv=("cat", f"{folder}/{QNN_CONFIG}")),
        Step(name="llm-config", argv=("cat", f"{folder}/llm_config.json")),
        Step(name="model-files", argv=("ls", f"{folder}/")),
        *(Step(name=name, argv=("head", "-n", "3", f"{folder}/{name}")) for name in _TOKENIZERS),
        survey_build(workspace),
    ]


def config_path(workspace: Workspace, name: str = "config.json") -> str:
    return workspace.model if workspace.model_is_file else posixpath.join(workspace.model, name)


@dataclass(frozen=True)
class Model:
    path: str
    config: Keys | None
    """None where it could not be read. Empty in a dry run."""
    fixed: Keys
    """The keys of llm_config.json, which win over any config."""
    stop_tokens: tuple[int, ...]
    on_qnn: bool = False

    def overruled(self, keys: Keys) -> list[str]:
        return [key for key, value in keys.items() if self.fixed.get(key, value) != value]

    def own_config(self, keys: Keys) -> dict[str, str]:
        """The user's config with `keys` changed, as a file for the step's folder."""
        config = self.config or {}
        base = str(config.get("base_dir") or posixpath.dirname(self.path) + "/")
        weight = posixpath.join(base, str(config.get("llm_weight", "llm.mnn.weight")))
        # The engine looks for the weights under base_dir, but llm_bench measures them beside the config.
        # A path that first climbs to the root leads to the same file from both.
        places = {"base_dir": base, "llm_weight": _TO_THE_ROOT + weight.lstrip("/")}
        # A time limit in the config would cut generation short. The job's own timeout holds instead.
        route = {"backend_type": "cpu", _ROUTE: QNN} if self.on_qnn else {}
        return {OWN_CONFIG: json.dumps({**config, **places, "timeout_ms": -1, **keys, **route}, indent=1)}


def backend_of(step: Step) -> str | None:
    """What the step's own config asks for, if it has one."""
    config = json.loads(step.files.get(OWN_CONFIG, "{}"))
    return str(config.get(_ROUTE) or config.get("backend_type", "")) or None


def read_model(task: TaskSpec, workspace: Workspace, survey: Mapping[str, StepResult]) -> Model:
    takes_its_config = not workspace.model_is_file and takes_qnn(task, survey)
    path = config_path(workspace, QNN_CONFIG if takes_its_config else "config.json")
    if not survey:
        return Model(path, {}, {}, (), on_qnn=names_qnn(task))
    config = _keys(survey.get("qnn-config" if takes_its_config else "config"))
    fixed = _keys(survey.get("llm-config"))
    if workspace.model_is_file and not path.endswith(".json"):
        raise UserError(
            f"{posixpath.basename(path)} is not an MNN config. Give the model's folder as 'from'."
        )
    if (
        workspace.model_is_file
        and config
        and fixed is None
        and not {"base_dir", "llm_config"} & config.keys()
    ):
        raise UserError(
            f"{posixpath.basename(path)} has no llm_config.json beside it on the device. "
            "Give the model's folder as 'from', so that all of it is copied."
        )
    tokenizer = {**(config or {}), **(fixed or {})}.get("tokenizer_file", _TOKENIZERS[0])
    head = survey.get(str(tokenizer))
    on_qnn = config is not None and is_compiled_for_qnn(config, by_name=path.endswith(QNN_CONFIG))
    _check_route(task, posixpath.basename(path), on_qnn=on_qnn, wanted=takes_its_config or names_qnn(task))
    if config and on_qnn and "model-files" in survey:
        config = _without_missing_weights(config, decode(survey["model-files"].stdout).split("\n"))
    return Model(path, config, fixed or {}, _stop_tokens(decode(head.stdout)) if head else (), on_qnn)


def _check_route(task: TaskSpec, config_name: str, *, on_qnn: bool, wanted: bool) -> None:
    if wanted and not on_qnn:
        raise UserError(
            f"the model's {config_name} is absent, or does not put the language model on QNN. "
            "Compile the model for this SoC with MNN's npu/generate_llm_qnn.py."
        )
    if on_qnn and not wanted and (task.backend or "npu").lower() != "npu":
        raise UserError(
            f"{config_name} runs the model on QNN, whatever 'backend: {task.backend}' says. "
            "Set 'backend: qnn', or give the model's folder as 'from'."
        )


def _without_missing_weights(config: Keys, names: list[str]) -> Keys:
    """A compiled model needs no weight file, but llm_bench's size of a missing one reads as a failure."""
    if config.get("llm_weight", "llm.mnn.weight") in names or "base_dir" in config:
        return config
    return config | {"llm_weight": config.get("llm_model", "llm.mnn")}


def chat_setup(read: Callable[[str], bytes]) -> ChatSetup:
    """llm_demo passes the config's system prompt. Up to 3.4.1 it does so even where that is empty."""
    configs = [_parsed(read(name)) or {} for name in ("config.json", QNN_CONFIG)]
    fixed = _parsed(read("llm_config.json")) or {}
    systems = tuple(
        dict.fromkeys(str((each | fixed).get("system_prompt", "")) for each in configs if each)
    ) or ("",)
    parts = [part for each in (configs[0], fixed) if isinstance(part := each.get("jinja"), dict)]
    jinja = {key: str(value) for part in parts for key, value in part.items()}
    variables = {f"{role}_token": jinja[role] for role in ("bos", "eos") if role in jinja}
    return ChatSetup(systems, jinja.get("chat_template"), variables)


def _keys(result: StepResult | None) -> Keys | None:
    return _parsed(result.stdout) if result else None


def _parsed(content: bytes) -> Keys | None:
    try:
        return TypeAdapter(Keys).validate_json(content)
    except ValidationError:
        return None


def _stop_tokens(head: str) -> tuple[int, ...]:
    """The second line counts the special, stop and prefix ids, and the third lists them in that order."""
    lines = [
        [n for word in line.split() if (n := whole_number(word)) is not None] for line in head.split("\n")
    ]
    match lines[1:3]:
        case [[special, stop, prefix], ids] if len(ids) == special + stop + prefix:
            return tuple(ids[special : special + stop])
    return ()
