"""The finding for an exception in farm's code or a plug-in's, which another attempt would only meet again."""

import traceback
from pathlib import PurePath

from farm.model.verdict import Finding, Verdict


def internal_error(doing: str, error: BaseException) -> Finding:
    return Finding(
        code="internal-error",
        verdict=Verdict.LOST,
        message=f"{doing} failed: {describe(error)}",
        next_step="Report it to whoever maintains that code. The evidence is kept for `farm recheck`.",
        signature=f"internal-error: {type(error).__name__}",
    )


def describe(error: BaseException) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    place = (
        f" (at {'/'.join(PurePath(frames[-1].filename).parts[-2:])}:{frames[-1].lineno})" if frames else ""
    )
    return f"{type(error).__name__}: {str(error)[:300]}{place}"
