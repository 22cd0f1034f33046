"""Unpacking zip and tar archives, whose members may not leave their folder."""

import errno
import os
import re
import stat
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

# The standard library's has no safe extraction before Python 3.11.4, and Debian 12 has 3.11.2.
from backports import tarfile

from farm.artifacts.files import stays_inside
from farm.model.errors import UserError

_SUFFIX = re.compile(r"\.(zip|tgz|tbz2|txz|tar(\.(gz|bz2|xz))?)$", re.IGNORECASE)
_DISK_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO, errno.EACCES, errno.EROFS)


def is_archive(name: str, path: Path) -> bool:
    """By its name, or by its first bytes where a URL gave it no extension."""
    if _SUFFIX.search(name):
        return True
    with path.open("rb") as file:
        return "." not in name and file.read(6).startswith((b"PK\3\4", b"\x1f\x8b", b"\xfd7zXZ", b"BZh"))


def archive_stem(name: str) -> str:
    return _SUFFIX.sub("", name) or name


def unpack(archive: Path, folder: Path, name: str) -> None:
    folder.mkdir()
    try:
        if name.lower().endswith(".zip") or (not _SUFFIX.search(name) and zipfile.is_zipfile(archive)):
            _unzip(archive, folder, name)
        else:
            with tarfile.open(archive) as tar:
                tar.extractall(folder, members=_tar_members(tar, name), filter="data")
    except tarfile.FilterError as error:
        raise _escapes(name, error.tarinfo.name) from None
    except UserError:
        raise
    except Exception as error:  # A damaged archive raises nearly every kind, from KeyError to OSError.
        if isinstance(error, OSError) and error.errno in _DISK_ERRORS:
            raise
        cause = (str(error) or repr(error)).splitlines()[0].rstrip(":").replace(f"{folder}/", "")[:300]
        raise UserError(f"cannot unpack {name}: {cause}. Is it a whole zip or tar archive?") from None
    for path in folder.rglob("*"):
        if path.is_symlink() and not Path(os.path.realpath(path)).is_relative_to(folder.resolve()):
            raise _escapes(name, str(path.relative_to(folder)))


def _tar_members(tar: Iterable[Any], name: str) -> Iterator[Any]:
    earlier = set()
    for member in tar:
        if member.islnk() and os.path.normpath(member.linkname) not in earlier:
            raise UserError(
                f"{name} holds {member.name!r}, a hard link to {member.linkname!r}, which is no file "
                "inside the archive. Pack it again."
            )
        earlier.add(os.path.normpath(member.name))
        yield member


def _unzip(archive: Path, folder: Path, name: str) -> None:
    links = {}
    with zipfile.ZipFile(archive) as zipped:
        for member in zipped.infolist():
            if not member.is_dir() and not stays_inside(member.filename):
                raise _escapes(name, member.filename)
            mode = member.external_attr >> 16
            if stat.S_ISLNK(mode):
                links[member.filename] = os.fsdecode(zipped.read(member))
            elif not member.is_dir():
                Path(zipped.extract(member, folder)).chmod(0o755 if mode & 0o100 else 0o644)
    # Links come last, so that nothing is written through one.
    for link, target in links.items():
        parent = Path(os.path.realpath((folder / link).parent))
        if not target or "\0" in target or not parent.is_relative_to(folder.resolve()):
            raise _escapes(name, link)
        (folder / link).parent.mkdir(parents=True, exist_ok=True)
        (folder / link).symlink_to(target)


def _escapes(name: str, member: str) -> UserError:
    return UserError(f"{name} holds {member!r}, which is no plain file inside the archive. Pack it without.")
