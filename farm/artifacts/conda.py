"""`conda:SPEC`: a package and its dependencies, for a device's system and not this host's."""

import json
import os
import re
import sys
from dataclasses import dataclass
from pathlib import Path

from farm.artifacts.cache import Cache
from farm.artifacts.deadline import Deadline
from farm.artifacts.download import NETWORK_ADVICE, UnreachableError
from farm.artifacts.files import remove
from farm.artifacts.host_programs import run_program
from farm.model.device import DeviceFacts
from farm.model.errors import UserError

_SUBDIRS = {
    ("linux", "x86_64"): "linux-64",
    ("linux", "aarch64"): "linux-aarch64",
    ("linux", "ppc64le"): "linux-ppc64le",
    ("macos", "x86_64"): "osx-64",
    ("macos", "arm64"): "osx-arm64",
}


@dataclass(frozen=True)
class CondaSource:
    spec: str
    subdir: str
    glibc: str
    deadline: Deadline

    @classmethod
    def parse(cls, source: str, target: DeviceFacts, deadline: Deadline) -> "CondaSource":
        system = "macos" if target.system == "macos" else "linux"
        device = target.model or f"this {target.platform} device"
        advice = "Build the engine for it, and name that build in 'from' under a 'when'."
        if system == "linux" and not target.glibc:
            raise UserError(f"{source} needs the GNU C library, which {device} does not have. {advice}")
        subdir = _SUBDIRS.get((system, target.arch or ""))
        if subdir is None:
            raise UserError(f"conda has no packages for {device} ({system}, {target.arch}). {advice}")
        return cls(source.removeprefix("conda:").strip(), subdir, target.glibc or "", deadline)

    @property
    def moves(self) -> bool:
        return not re.fullmatch(r"[\w.-]+\s*==\s*[\w.]+([\s=]\S+)?", self.spec)

    def install(self, prefix: Path, cache: Cache, *, afresh: bool) -> tuple[str, str]:
        """Returns the package's name and its pinned source. `afresh` uses no earlier download."""
        channel = os.environ.get("FARM_CONDA_CHANNEL") or "conda-forge"
        packages = cache.place("downloads", ("conda",))
        order = {"spec": self.spec, "subdir": self.subdir, "glibc": self.glibc}
        order |= {"channel": channel, "prefix": str(prefix), "cache": str(packages)}
        with self.deadline.holding(cache.guard(packages)):
            if afresh or not packages.is_dir():
                remove(packages)
            packages.mkdir(exist_ok=True)
            os.utime(packages)
            child = run_program(
                [sys.executable, "-P", str(Path(__file__).with_name("conda_child.py"))],
                f"the download of conda:{self.spec}",
                self.deadline,
                stdin=json.dumps(order).encode(),
            )
        answer = json.loads(child.stdout or "{}")
        if "name" in answer:
            return answer["name"], f"conda:{answer['name']}=={answer['version']}={answer['build']}"
        cause = answer.get("message") or child.stderr.decode(errors="replace")[-500:]
        raise self._explain(answer.get("error", ""), _without_secrets(cause.strip())[:800])

    def _explain(self, kind: str, cause: str) -> UserError:
        if "MatchSpec" in kind or "PackageName" in kind:
            return UserError(
                f"conda:{self.spec} is not valid ({cause}). Write it like conda:llama.cpp==9222."
            )
        if "Solver" in kind:
            system = f"{self.subdir} with glibc {self.glibc}" if self.glibc else self.subdir
            return UserError(f"no conda:{self.spec} fits {system}. Check the name and version. {cause}")
        return UnreachableError(
            f"cannot fetch conda:{self.spec} ({cause}). {NETWORK_ADVICE} FARM_CONDA_CHANNEL names a mirror."
        )


def _without_secrets(text: str) -> str:
    """Channels also carry tokens in their path, as /t/TOKEN/."""
    return re.sub(r"(?<=://)[^/\s]*@|/t/[^/\s]+|\?[^\s)]+", "", text)
