"""The QNN route to Qualcomm's NPU. Its graphs are compiled into the model, and MNN itself runs on `cpu`."""

from collections.abc import Mapping

from farm.plugin import Step, StepResult, TaskSpec, Workspace, build_folders

QNN = "qnn"
QNN_CONFIG = "config_qnn.json"
_NAMES = (QNN, "htp")


def names_qnn(task: TaskSpec) -> bool:
    return (task.backend or "").lower() in _NAMES


def survey_build(workspace: Workspace) -> Step:
    return Step(name="build-files", argv=("ls", *build_folders(workspace)))


def takes_qnn(task: TaskSpec, survey: Mapping[str, StepResult]) -> bool:
    """`npu` means QNN where the model was compiled for it, unless the build has only MNN's own kernels."""
    if (task.backend or "").lower() != "npu" or "qnn-config" not in survey:
        return names_qnn(task)
    if survey["qnn-config"].exit_status != 0:
        return False
    files = survey["build-files"].stdout
    return b"libQnnHtp" in files or b"libMNN_htpops" not in files


def is_compiled_for_qnn(config: Mapping[str, object], *, by_name: bool) -> bool:
    """A config for a vision model may leave the language model on the CPU."""
    return QNN in str(config.get("llm_model", "")).lower() or (by_name and "visual_model" not in config)
