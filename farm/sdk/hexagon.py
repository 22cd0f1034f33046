"""What a program needs in order to reach Qualcomm's NPU."""

from farm.sdk.engine import Workspace

_DEVICE_FOLDERS = ("/vendor/lib/rfsa/adsp", "/system/lib/rfsa/adsp", "/dsp")


def build_folders(workspace: Workspace) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, (*workspace.libraries, workspace.programs))))


def dsp_environment(workspace: Workspace) -> dict[str, str]:
    """The NPU's own loader searches these folders, and wants semicolons between them."""
    return {"ADSP_LIBRARY_PATH": ";".join((*build_folders(workspace), *_DEVICE_FOLDERS))}
