"""POSIX's `cksum`, with which a device checks a copy. In toybox, SHA-256 takes four times as long."""

import zlib
from collections.abc import Sequence

from workers.staging.shell import batches

_AT_ONCE = 4
_MIRRORED = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))


def script(paths: Sequence[str], scratch: str) -> str:
    """Several processes share the files. Each writes to a file of its own, or their lines could mix."""
    shares = filter(None, (paths[start::_AT_ONCE] for start in range(_AT_ONCE)))
    jobs = [
        f"{{ {'; '.join(f'cksum {batch}' for batch in batches(share))}; }} >{scratch}/sums{number} &"
        for number, share in enumerate(shares)
    ]
    return "\n".join([*jobs, f"wait; cat {scratch}/sums?"]) if jobs else ":"


def read(lines: Sequence[str]) -> dict[str, str]:
    rows = (line.split(" ", 2) for line in lines)
    return {row[2]: row[0] for row in rows if len(row) == 3}


def of(content: bytes) -> str:
    """It is the CRC of the bytes and their count, as zlib has it, but with all bits in the other order."""
    count = len(content).to_bytes((len(content).bit_length() + 7) // 8, "little")
    crc = zlib.crc32(count.translate(_MIRRORED), zlib.crc32(content.translate(_MIRRORED), 0xFFFFFFFF))
    return str(int.from_bytes(crc.to_bytes(4, "little").translate(_MIRRORED), "big"))
