"""Finds a file that an attempt collected: in this host's cache, or else in the shared store."""

from pathlib import Path

from farm.artifacts.cache import Cache
from farm.config.settings import Settings
from farm.model.artifact import Artifact
from farm.model.errors import UserError


def collected_file(artifact: Artifact, settings: Settings) -> Path:
    """It has its hash, or this raises UserError."""
    cache = Cache(settings.cache)
    if cache.has(artifact) and cache.read_sha256(path := cache.path(artifact)) != artifact.digest:
        cache.distrust(path)
    if not cache.has(artifact):
        if settings.artifact_url is None:
            elsewhere = " In a fleet, set FARM_ARTIFACT_URL on every host." * settings.is_fleet
            raise UserError(
                f"{artifact.name} is not in this host's cache: it was damaged, or `farm gc` removed it."
                + elsewhere
            )
        from farm.artifacts.shared import SharedStore

        SharedStore(settings.artifact_url).download(artifact, cache)
    return cache.path(artifact)
