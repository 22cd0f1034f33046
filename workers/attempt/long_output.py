"""Shortens an engine's long output for the store, without changing what its parser reads."""

from collections import Counter
from collections.abc import Callable
from io import BytesIO

from farm.model.evidence import CUT_MARK, StepResult

_LONGEST_LINE = 4096
_IN_A_NUMBER = b"0123456789.,+-"
_SHARE_OF_ONE_SHAPE = 64

Observe = Callable[[StepResult], object]


def shortened(result: StepResult, limit: int, observe: Observe) -> StepResult:
    """Left whole where the parser would read a shorter one differently."""
    if max(len(result.stdout), len(result.stderr)) <= limit:
        return result
    stdout, stderr = _thinned(result.stdout, limit), _thinned(result.stderr, limit)
    dropped = result.dropped_bytes + len(result.stdout) + len(result.stderr) - len(stdout) - len(stderr)
    short = result.model_copy(
        update={
            "stdout": stdout,
            "stderr": stderr,
            "dropped_bytes": dropped,
            "read_before_cut": not result.dropped_bytes,
        }
    )
    if result.dropped_bytes:
        return short  # Its figures are in doubt already.
    try:
        # As text, because NaN does not equal itself.
        return short if repr(observe(short)) == repr(observe(result)) else result
    except Exception:
        return result  # Judging will report the parser's fault, and a mended one may need all of it.


def with_cut_marked(stream: bytes, at: int) -> bytes:
    """For a stream whose two ends were joined `at` a place, perhaps in the middle of two numbers."""
    head, _, tail = _around(stream, at, at)
    return head + CUT_MARK + tail


def _thinned(stream: bytes, limit: int) -> bytes:
    """Its two ends, and from between them the lines that are unlike most: results and errors are rare."""
    if len(stream) <= limit:
        return stream
    head, middle, tail = _around(stream, limit * 3 // 8, len(stream) - limit * 3 // 8)
    sizes: Counter[bytes] = Counter()
    for line in BytesIO(middle):
        sizes[_shape(line)] += len(line)
    rare, room = set(), limit // 4
    for shape, size in reversed(sizes.most_common()):
        if (room := room - size) < 0 or size > limit // _SHARE_OF_ONE_SHAPE:
            break
        rare.add(shape)
    kept = b"".join(line for line in BytesIO(middle) if _shape(line) in rare) if rare else b""
    return head + CUT_MARK + kept + tail


def _shape(line: bytes) -> bytes:
    return line.translate(None, _IN_A_NUMBER)


def _around(stream: bytes, start: int, end: int) -> tuple[bytes, bytes, bytes]:
    """What comes before, between and after two places, each moved outwards to the edge of its line."""
    near = max(0, start - _LONGEST_LINE)
    start = stream.rfind(b"\n", near, start) + 1 or len(stream[:near].rstrip(_IN_A_NUMBER))
    far = end + _LONGEST_LINE
    end = stream.find(b"\n", end, far) + 1 or len(stream) - len(stream[far:].lstrip(_IN_A_NUMBER))
    return stream[:start], stream[start:end], stream[end:]
