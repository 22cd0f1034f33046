"""A plan's files, put where workers on other hosts can fetch them."""

from collections.abc import Callable
from functools import partial

from farm.artifacts.cache import Cache
from farm.artifacts.integrity import with_intact_files
from farm.config.settings import Settings
from farm.model.plan import Plan


def share_files(plan: Plan, settings: Settings, notify: Callable[[str], None]) -> None:
    if settings.artifact_url is None:
        return
    from farm.artifacts.shared import SharedStore

    store, cache = SharedStore(settings.artifact_url), Cache(settings.cache, report=notify)
    for artifact in plan.files:
        notify(f"sharing {artifact.name}")
        with_intact_files(cache, [artifact], partial(store.upload, artifact, cache), notify)
