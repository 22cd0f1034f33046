"""A user's git repository: its commits, and building one in a work tree of farm's own."""

import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

from farm.artifacts.builds import SELECTION_VERSION, add_build, add_program
from farm.artifacts.deadline import Deadline
from farm.artifacts.files import explaining_os_errors, remove
from farm.artifacts.host_programs import masked_output, require_success, run_program
from farm.artifacts.sources import Sources
from farm.model.artifact import Artifact
from farm.model.bisection import Build, Repository
from farm.model.errors import UserError

_MOST_COMMITS = 100_000
_SCRIPT = re.compile(
    r"""\s*(?:\w+=\S* +)*(?:(?:(?:ba|z)?sh|python3?) +(?:-\w+ +)*)?(?P<path>'[^']+'|"[^"]+"|[^\s;&|]+)"""
)


class BuildFailedError(UserError):
    """This commit does not build. Others may."""


def top_of(path: Path) -> Path:
    """A bare repository is its own top."""
    if not path.is_dir() or _git(path, "rev-parse", "--git-dir").returncode:
        raise UserError(f"--repo {path}: no git repository is there. Name a clone on this computer.")
    return Path(_text(_git(path, "rev-parse", "--show-toplevel")) or path).resolve()


def commit_named(repository: Path, name: str) -> str | None:
    return (
        _text(_git(repository, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}"))
        or None
    )


def commit_at(repository: Path, time: float) -> str | None:
    """The newest of the checked-out branch at that time."""
    before = f"--before={datetime.fromtimestamp(time, UTC).isoformat(timespec='seconds')}"
    return _text(_git(repository, "rev-list", "-1", "--first-parent", before, "HEAD")) or None


def commits_between(repository: Path, good: str, bad: str) -> list[Build]:
    """Both ends too, the oldest first. A merge counts as one commit."""
    ends = []
    for option, name in (("--good", good), ("--bad", bad)):
        if (commit := commit_named(repository, name)) is None:
            raise UserError(
                f"{option} {name}: {repository} has no such commit. Check the name, or `git fetch`."
            )
        ends.append(commit)
    if ends[0] == ends[1]:
        raise UserError(f"--good {good} and --bad {bad} are the same commit.")
    if _git(repository, "merge-base", "--is-ancestor", *ends).returncode:
        raise UserError(
            f"--good {good} is no ancestor of --bad {bad}. The good commit must be the older one."
        )
    log, between = ("log", "--no-show-signature", "--format=%H%x00%h%x00%P%x00%s"), "..".join(ends)
    later = _git(repository, *log, "--first-parent", "--reverse", f"-{_MOST_COMMITS}", between, "--")
    lines = [_text(_git(repository, *log, "-1", ends[0], "--")), *_text(later).split("\n")]
    if len(lines) > _MOST_COMMITS:
        raise UserError(f"{good}..{bad} has more than {_MOST_COMMITS:,} commits. Choose a later --good.")
    # Where the good commit came in by a merge, the commits before that merge lack what it had mended.
    descendants = {ends[0], *_text(_git(repository, "rev-list", "--ancestry-path", between, "--")).split()}
    builds: list[Build] = []
    for commit, short, parents, subject in (line.split("\0", 3) for line in lines):
        if commit in descendants:
            others = [each for each in parents.split() if builds and each != builds[-1].name]
            merged = others[0] if others and " " in parents else None
            builds.append(Build(name=commit, label=short, subject=subject, merged=merged))
    return builds


class CommitBuilder(Sources):
    def cancel(self) -> None:
        """From any thread. The build under way ends with a DeadlineError."""
        self._deadline.cancelled.set()

    @explaining_os_errors()
    def commit(self, repository: Repository, build: Build, programs: Sequence[str]) -> Artifact:
        """Each commit is built once for each command and script."""
        script = _script(repository)
        own = (
            [self.cache.sha256(script)] if script and not _is_tracked(repository, script, build.name) else []
        )
        key = (
            "commit",
            SELECTION_VERSION,
            build.name,
            repository.command,
            repository.output,
            *own,
            *programs,
        )
        return self._once(key, lambda: self._build(repository, build, programs))

    def _build(self, repository: Repository, build: Build, programs: Sequence[str]) -> Artifact:
        source = top_of(Path(repository.path))
        # One path for every commit lets ccache do its work. `farm gc` removes it like an old download.
        tree = self.cache.place("downloads", ("work tree", str(source)))
        with self.cache.guard(tree):
            self._progress(f"building {build.label} {build.subject}".strip())
            _check_out(source, tree, build.name)
            command = _in_the_work_tree(repository, tree, build.name)
            env = _without_git_variables() | {"FARM_COMMIT": build.name}
            done = run_program(
                ["sh", "-c", f"exec 2>&1; {command}"], "the build command", self._deadline, cwd=tree, env=env
            )
            output = tree / repository.output
            log = self.cache.place("downloads", ("build log", str(source), build.name))
            if done.returncode:
                log.write_bytes(masked_output(done))
            try:
                require_success(done, f"the build command failed, and its whole output is in {log}")
                if not output.exists():
                    raise UserError(f"the build command left nothing at {repository.output}.")
                arguments = {"name": build.label, "origin": f"{source}@{build.name}"}
                if output.resolve() == tree:
                    remove(tree / ".git")
                if output.is_dir():
                    return add_build(self.cache, output, programs, **arguments)
                return add_program(self.cache, output, **arguments)
            except UserError as error:
                raise BuildFailedError(str(error)) from None
            finally:
                remove(tree)


def _check_out(source: Path, tree: Path, commit: str) -> None:
    """A clone that borrows the user's objects. Unlike `git worktree`, it writes nothing among them."""
    remove(tree)
    require_success(
        _git(source, "clone", "-q", "--shared", "--no-checkout", ".", str(tree)), "git clone failed"
    )
    require_success(_git(tree, "checkout", "-q", "--detach", commit), f"git cannot check out {commit}")
    # Submodules may be named relative to it.
    if upstream := _text(_git(source, "remote", "get-url", "origin")):
        _git(tree, "remote", "set-url", "origin", upstream)


def _script(repository: Repository) -> Path | None:
    """The file that the command starts with, or gives to a shell, if it is where the command was given."""
    found = _SCRIPT.match(repository.command)
    if found is None:
        return None
    path = Path(repository.folder, Path(os.path.expandvars(found["path"].strip("'\""))).expanduser())
    return Path(os.path.normpath(path)) if path.is_file() else None


def _is_tracked(repository: Repository, script: Path, commit: str) -> bool:
    source, script = Path(repository.path), script.parent.resolve() / script.name
    if not script.is_relative_to(source):
        return False
    return not _git(source, "cat-file", "-e", f"{commit}:{script.relative_to(source)}").returncode


def _in_the_work_tree(repository: Repository, tree: Path, commit: str) -> str:
    """A script in the user's checkout might build beside itself, so the work tree's copy runs instead."""
    script, found = _script(repository), _SCRIPT.match(repository.command)
    if script is None or found is None:
        return repository.command
    resolved = script.parent.resolve() / script.name
    if resolved.is_relative_to(repository.path):
        copy = tree / resolved.relative_to(repository.path)
        if not _is_tracked(repository, script, commit):
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(script, copy)
        script = copy
    return (
        repository.command[: found.start("path")]
        + shlex.quote(str(script))
        + repository.command[found.end() :]
    )


def _git(folder: Path, *arguments: str) -> subprocess.CompletedProcess[bytes]:
    if shutil.which("git") is None:
        raise UserError("--repo needs git. Install it.")
    argv = ["git", "-C", str(folder), *arguments]
    return run_program(argv, "git", Deadline(None), env=_without_git_variables())


def _without_git_variables() -> dict[str, str]:
    """Inside a hook, these would lead every git command to the user's checkout."""
    own = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
    return {name: value for name, value in os.environ.items() if name not in own}


def _text(done: subprocess.CompletedProcess[bytes]) -> str:
    return "" if done.returncode else done.stdout.decode(errors="replace").strip()
