"""Short ways to make a finding."""

import traceback
from pathlib import PurePath

from farm.model.verdict import Finding, Verdict


def wrong(code: str, message: str, next_step: str | None = None, *, cause: str | None = None) -> Finding:
    signature = f"{code}: {cause}" if cause else code
    return Finding(
        code=code, message=message, verdict=Verdict.WRONG, next_step=next_step, signature=signature
    )


def note(code: str, message: str, next_step: str | None = None) -> Finding:
    return Finding(code=code, message=message, next_step=next_step)


def quoted(text: str, limit: int = 60) -> str:
    return repr(text[:limit]) + "…" * (len(text) > limit)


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


def disproof(code: str, metric: str, message: str, next_step: str | None = None) -> Finding:
    return Finding(
        code=code, message=message, verdict=Verdict.IMPLAUSIBLE, metrics=(metric,), next_step=next_step
    )
