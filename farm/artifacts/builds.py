"""Which files of a folder make up an engine build."""

import os
from collections.abc import Sequence
from pathlib import Path

from farm.artifacts.cache import Cache
from farm.artifacts.files import Files, first_bytes, innermost, list_files
from farm.artifacts.libraries import ELF, is_library, needed_libraries
from farm.model.artifact import Artifact

QUANTIZER = "llama-quantize"
SELECTION_VERSION = "1"
"""Raise it when other files are chosen, so that cached builds are put together again."""

_LARGE_BYTES = 64 << 20
_MACH_O = (b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe")
_NOT_RUN = ("conda-meta/", "include/", "share/man/", "share/doc/", "share/info/")


def add_build(cache: Cache, folder: Path, programs: Sequence[str], *, name: str, origin: str) -> Artifact:
    files = _build_files(folder, programs, cache)
    executables = {relative for relative, path in files.items() if _is_executable(path)}
    return cache.add_folder(files, name=name, origin=origin, executables=executables)


def add_program(cache: Cache, program: Path, *, name: str, origin: str) -> Artifact:
    """One program, and any libraries of its own that it links to."""
    offered = _libraries_in(*_library_folders(program.parent), program.parent)
    libraries = {f"lib/{each}": path for each, path in needed_libraries([program], offered, cache).items()}
    files = {name: program} | libraries
    return cache.add_folder(files, name=name, origin=origin, executables=files.keys())


def _build_files(given: Path, programs: Sequence[str], cache: Cache) -> Files:
    folder = given if given.name == "bin" else innermost(given)
    if folder.name == "bin":
        return _with_libraries(folder, programs, cache)
    if _holds_any(folder, programs):
        return list_files(folder)
    if (folder / "build/bin").is_dir() and not _holds_any(folder / "bin", programs):
        return _with_libraries(folder / "build/bin", programs, cache)
    if _holds_any(folder / "bin", programs) and _can_be_cut(folder / "bin", programs):
        return _with_libraries(folder / "bin", programs, cache)
    files = list_files(folder)
    if (folder / "conda-meta").is_dir():
        return {relative: path for relative, path in files.items() if not relative.startswith(_NOT_RUN)}
    return files


def _with_libraries(folder: Path, programs: Sequence[str], cache: Cache) -> Files:
    files = list_files(folder)
    if _holds_any(folder, programs) and _can_be_cut(folder, programs):
        wanted = {*programs, QUANTIZER}
        files = {
            name: path
            for name, path in files.items()
            if name in wanted or is_library(name) or not _is_executable(path)
        }
    libraries = _libraries_in(*_library_folders(folder))
    # Only ELF files say what they need.
    if any(first_bytes(path) == ELF for path in files.values()):
        beside = {name: path for name, path in libraries.items() if name not in files}
        libraries = needed_libraries(files.values(), beside, cache)
    return {f"bin/{name}": path for name, path in files.items()} | {
        f"lib/{name}": path for name, path in libraries.items()
    }


def _can_be_cut(folder: Path, programs: Sequence[str]) -> bool:
    """Whether this bin/ is a large environment's, and no wanted program is a script that may call others."""
    wanted = [folder / program for program in programs if (folder / program).is_file()]
    if any(first_bytes(path).startswith(b"#!") for path in wanted):
        return False
    files = (*list_files(folder).values(), *_libraries_in(*_library_folders(folder)).values())
    return (folder.parent / "conda-meta").is_dir() or sum(p.stat().st_size for p in files) > _LARGE_BYTES


def _holds_any(folder: Path, programs: Sequence[str]) -> bool:
    return any((folder / program).is_file() for program in programs)


def _library_folders(programs: Path) -> list[Path]:
    return [programs.parent / "lib64", programs.parent / "lib"] if programs.name == "bin" else []


def _libraries_in(*folders: Path) -> Files:
    paths = (path for folder in folders if folder.is_dir() for path in folder.iterdir())
    return {path.name: path for path in paths if is_library(path.name) and path.is_file()}


def _is_executable(path: Path) -> bool:
    """Archives and some file systems lose the mode, so the content counts too."""
    return is_program(path) or os.access(path, os.X_OK)


def is_program(path: Path) -> bool:
    return first_bytes(path).startswith((ELF, b"#!", *_MACH_O))
