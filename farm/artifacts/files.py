"""Listing, naming and sizing local files."""

import errno
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from farm.model.errors import UserError

Files = dict[str, Path]
"""Local files, by the relative path that each will have in an artifact."""

_LITTER = {".git", ".cache", "__pycache__", "__MACOSX", ".DS_Store"}


def list_files(folder: Path, prefix: str = "", above: frozenset[Path] = frozenset()) -> Files:
    """Links are followed, except those that dangle or lead in a circle."""
    above |= {folder.resolve()}
    found: Files = {}
    for path in sorted(folder.iterdir()):
        if path.name in _LITTER:
            continue
        if path.is_file():
            found[prefix + path.name] = path
        elif path.is_dir() and path.resolve() not in above:
            found |= list_files(path, f"{prefix}{path.name}/", above)
    return found


def innermost(folder: Path) -> Path:
    """Looks through folders that only wrap one other."""
    inside = [path for path in folder.iterdir() if path.name not in _LITTER]
    wraps = len(inside) == 1 and inside[0].is_dir() and not inside[0].is_symlink()
    return innermost(inside[0]) if wraps else folder


def stays_inside(relative: str) -> bool:
    path = PurePosixPath(relative)
    return bool(path.parts) and not path.is_absolute() and ".." not in path.parts and "\0" not in relative


def first_bytes(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(4)


def safe_name(name: str) -> str:
    """A name that no shell or engine splits or expands, with its extension kept."""
    plain = re.sub(r"[^A-Za-z0-9._-]+", "_", name)[-100:]
    return re.sub(r"^[.-]|^$", "_", plain)


def as_text(path: str) -> str:
    """With each name in it that is no UTF-8, such as a GBK one, spelled in bytes like %CB%B5."""
    return "/".join(
        "".join(chr(byte) if byte < 0x80 else f"%{byte:X}" for byte in os.fsencode(name))
        if re.search("[\udc80-\udcff]", name)
        else name
        for name in path.split("/")
    )


def from_text(name: str) -> str:
    return re.sub("%([89A-F][0-9A-F])", lambda match: chr(0xDC00 + int(match[1], 16)), name)


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def make_way(path: Path) -> None:
    """Removes anything but a plain file, as a repaired file system may leave in its place."""
    if path.is_symlink() or (path.exists() and not path.is_file()):
        remove(path)


def read_small(path: Path) -> str | None:
    """None if it is absent or cannot be read."""
    try:
        return path.read_bytes().decode() if path.is_file() else None
    except (OSError, ValueError):
        return None


def sync(path: Path) -> None:
    """Waits until a file's bytes, or a folder's names, would survive a power cut."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    except OSError as error:
        # Some network file systems cannot do it.
        if error.errno not in (errno.EINVAL, errno.ENOTSUP):
            raise
    finally:
        os.close(descriptor)


@contextmanager
def explaining_os_errors() -> Iterator[None]:
    """A full disk or an unreadable file is the user's to mend."""
    try:
        yield
    except OSError as error:
        raise UserError(
            f"cannot use {error.filename or 'a file'}: {error.strerror or error}. "
            "Check the path, its permissions and the free space ('farm gc' frees some)."
        ) from error
