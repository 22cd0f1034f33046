"""What a worker keeps on its own computer."""

from collections.abc import Callable, Iterable

import structlog

from farm.artifacts.cache import Cache
from farm.config.settings import Settings
from farm.model.artifact import Artifact

log = structlog.get_logger()


class Host:
    def __init__(self, settings: Settings) -> None:
        self._artifact_url = settings.artifact_url
        self.cache = Cache(
            settings.cache,
            report=lambda text: log.warning("damaged file in the cache", reason=text),
            fetch=self._fetch if self._artifact_url else None,
        )
        self.surveys = settings.home / "surveys"

    def obtain(self, artifacts: Iterable[Artifact], progress: Callable[[str], None]) -> None:
        """Fetches what was submitted on another host, and replaces what is damaged."""
        for artifact in artifacts:
            if not artifact.device_path:
                self.cache.restore(artifact, progress)

    def _fetch(self, artifact: Artifact) -> None:
        from farm.artifacts.shared import SharedStore

        assert self._artifact_url is not None
        SharedStore(self._artifact_url).download(artifact, self.cache)
