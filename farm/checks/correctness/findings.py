"""The two kinds of finding that the correctness checks make."""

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
