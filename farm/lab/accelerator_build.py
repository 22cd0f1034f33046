"""Today's llama.cpp, from Debian unstable, as a build that runs from any folder of a lab device."""

import functools
import hashlib
import platform
import re
import shutil
import tempfile
from pathlib import Path

from filelock import FileLock

from farm.lab import apt
from farm.lab.apt import run
from farm.lab.cache import CACHE

SOURCES = Path(__file__).parent / "scripts" / "accelerator"
PACKAGES = (
    *("llama.cpp-tools", "llama.cpp-tools-extra", "llama.cpp-examples", "llama.cpp-tests"),
    *("libggml0-backend-rpc", "libggml-dev"),
)
PROGRAMS = (
    *("llama-bench", "llama-cli", "llama-completion", "llama-perplexity", "llama-quantize"),
    *("llama-batched-bench", "ggml-rpc-server", "test-backend-ops"),
)


@functools.cache
def location() -> Path:
    """Named by what it is made from, so that versions of farm which share a cache keep their own."""
    recipe = b"".join(each.read_bytes() for each in (*sorted(SOURCES.iterdir()), Path(__file__)))
    return CACHE / f"llama-current-{hashlib.sha256(recipe).hexdigest()[:8]}"


def build() -> Path:
    """A launcher for each program, and all that they load in `runtime/`."""
    folder = location()
    CACHE.mkdir(parents=True, exist_ok=True)
    with FileLock(CACHE / "llama-current.lock"):
        if not folder.exists():
            run(["cc", "--version"], "the lab's accelerator needs a C compiler")
            with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
                _assemble(_unpacked(), Path(scratch, "build"))
                Path(scratch, "build").rename(folder)
    return folder


def _unpacked() -> Path:
    root = CACHE / "llama.cpp"
    if not root.exists():
        apt.unpack_from_unstable(PACKAGES, root)
    return root


def _assemble(root: Path, folder: Path) -> None:
    runtime, libraries = folder / "runtime", root / "usr" / "lib" / f"{platform.machine()}-linux-gnu"
    runtime.mkdir(parents=True)
    loader = next(libraries.glob("ld-linux*"))
    # ggml looks for its backends beside the running program, which is the loader.
    shutil.copy(loader, runtime / "loader")
    backends = list(libraries.glob("ggml/backends*/*.so"))
    programs = [max(path for path in root.rglob(name) if _is_binary(path)) for name in PROGRAMS]
    search = ":".join({str(path.parent) for path in libraries.rglob("*.so*")})
    for path in (*programs, *backends):
        listing = [str(loader), "--library-path", search, "--list", str(path)]
        linked = re.findall(r"\.so\S* => (/.*) \(0x", run(listing, f"{path.name} cannot start"))
        for each in (path, *map(Path, linked)):
            if not (runtime / each.name).exists():
                shutil.copy(each, runtime)
    for name in PROGRAMS:
        shutil.copyfile(SOURCES / "launch.sh", folder / name)
        (folder / name).chmod(0o755)
    for name, links in (("driver", ["-lggml-rpc"]), ("fault", [])):
        # Only ggml's own headers: the compiler must keep to this machine's C library.
        headers = ["-idirafter", str(root / "usr" / "include")]
        files = [str(SOURCES / f"{name}.c"), "-o", str(runtime / f"{name}.so"), f"-L{runtime}", *links]
        run(["cc", "-shared", "-fPIC", "-O2", *headers, *files], f"cannot compile {name}.c")


def _is_binary(path: Path) -> bool:
    return path.is_file() and path.read_bytes()[:4] == b"\x7fELF"
