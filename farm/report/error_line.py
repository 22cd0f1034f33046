"""The line of a log that shows what went wrong: the one that a finding quotes."""

import re
from collections.abc import Sequence

from farm.model.verdict import Finding, Verdict

# A wrong answer's finding quotes its question, whose echo in the log is no error.
_QUOTING = (Verdict.LOST, Verdict.FAILED, Verdict.DEGRADED)
_COMPLAINT = re.compile(r"error|fail|exception|fatal|panic|abort|assert|what\(\):", re.IGNORECASE)
# A short line, such as `done`, is part of many messages by chance.
_SHORTEST, _LONGEST_QUOTE = 12, 200


def quoted_line(streams: Sequence[Sequence[str]], findings: Sequence[Finding]) -> tuple[int, int] | None:
    """The index of the stream and that of the line. Among equals, an earlier stream wins."""
    for finding in (each for each in findings if each.verdict in _QUOTING and each.message.strip()):
        ranked = [
            (rank, stream, number)
            for stream, lines in enumerate(streams)
            for number, line in enumerate(lines)
            if (rank := _rank(line.replace("\0", "").lstrip(". \t").rstrip(), finding.message.strip()))
        ]
        if ranked:
            rank, stream, number = min(ranked)
            if rank == 4:  # Of a tail with no complaint, its end tells most.
                number = max(each[2] for each in ranked if each[:2] == (rank, stream))
            return stream, number
    return None


def _rank(line: str, message: str) -> int | None:
    """The lowest is the best. A message is one line of the log, or has one, or ends in its last few."""
    if line and message in line:
        return 1
    quote = line[:_LONGEST_QUOTE]
    if not quote or quote not in message:
        return None
    sentence, *tail = message.split("\n")
    if len(quote) >= _SHORTEST and quote in sentence:
        return 2
    if quote in tail:
        return 3 if _COMPLAINT.search(quote) else 4
    return None
