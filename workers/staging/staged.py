from dataclasses import dataclass

from farm.model.artifact import Artifact


@dataclass(frozen=True)
class Staged:
    """An artifact on a device. All paths are absolute."""

    artifact: Artifact
    path: str
    programs: str | None = None
    """The folder that holds a folder artifact's programs."""
    libraries: tuple[str, ...] = ()
    """For LD_LIBRARY_PATH."""
