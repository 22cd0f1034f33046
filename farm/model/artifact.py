"""Engine builds, models and other files, known by their content."""

from farm.model.values import Frozen


class Artifact(Frozen):
    """A file or a folder. The cache holds its manifest and bytes under `digest`."""

    digest: str
    """A file's SHA-256, or that of a folder's manifest. Empty for a `device:` path not yet looked at."""
    name: str
    """The file's or folder's own name, as the user knows it."""
    is_file: bool
    size: int | None = None
    origin: str = ""
    """Where it came from, pinned and without credentials."""
    device_path: str | None = None
    """Set when it is already on the device, and so is never copied."""
    entry: str | None = None
    """The file that stands for this folder, and to which its paths lead: a split GGUF's first part."""


class ManifestEntry(Frozen):
    path: str
    """Relative, with forward slashes."""
    sha256: str
    size: int
    executable: bool = False


class Manifest(Frozen):
    """An artifact's files. Links are followed, so two paths may share their content."""

    entries: tuple[ManifestEntry, ...]


class ModelFacts(Frozen):
    architecture: str | None = None
    quantization: str | None = None
    layers: int | None = None
    weight_bytes: int | None = None
    bytes_per_token: int | None = None
    """The weights that decoding one token must read: no idle experts, no unread embedding table."""


def file_role(name: str) -> str:
    return f"file-{name}"


class Inputs(Frozen):
    """All that a task needs on one kind of device."""

    build: Artifact | None = None
    """A folder with programs in `bin/` or at its top, and libraries in `lib/` or beside them."""
    model: Artifact | None = None
    model_facts: ModelFacts = ModelFacts.model_construct()
    extras: dict[str, Artifact] = {}
    """More files to stage, by role. `logits` holds the reference model's."""
    job_files: dict[str, Artifact] = {}
    """Those under the job's `files`, by name."""
    trusted_build: Artifact | None = None
    """A build for the host's CPU, on which triage tries the same model."""

    @property
    def by_role(self) -> dict[str, Artifact]:
        """All that a device needs."""
        given = {"build": self.build, "model": self.model, **self.extras}
        given |= {file_role(name): each for name, each in self.job_files.items()}
        return {role: each for role, each in given.items() if each}

    @property
    def files(self) -> list[Artifact]:
        """All that comes from the host."""
        every = (self.build, self.model, self.trusted_build, *self.extras.values(), *self.job_files.values())
        return [each for each in every if each and not each.device_path]
