"""What hubs and buckets share: a listing of files, and the choice among them."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any, ClassVar, Self

from pydantic import field_validator

from farm.artifacts import selection
from farm.artifacts.download import Downloader, RefusedError, RemoteFile, UnreachableError
from farm.artifacts.files import stays_inside
from farm.artifacts.http_files import request
from farm.model.errors import UserError
from farm.model.names import non_model_kind
from farm.model.values import Frozen

Select = Callable[[Collection[str]], list[str]]

_SOURCE = re.compile(r"\w+:(?://)?([\w.-]+/[\w.-]+)(?:@(refs/pr/\d+|[^/]+))?(?:/(.*))?", re.DOTALL)


class Listing(Frozen):
    commit: str
    files: dict[str, str | None]
    """Each path, with its SHA-256 where the hub tells it."""
    versions: dict[str, str] = {}
    """What changes with each file, where `commit` is only a name that can move."""

    @field_validator("files")
    @classmethod
    def _only_inside(cls, files: dict[str, str | None]) -> dict[str, str | None]:
        return {path: sha256 for path, sha256 in files.items() if stays_inside(path)}


@dataclass(frozen=True)
class HubSource(ABC):
    scheme: ClassVar[str]
    default_revision: ClassVar[str]

    repo: str
    revision: str | None
    path: str

    @classmethod
    def parse(cls, source: str) -> Self:
        match = _SOURCE.fullmatch(source)
        if not match:
            raise UserError(f"{source!r} names no repository. Write {cls.scheme}:org/repo[@revision][/path].")
        return cls(match[1], match[2], (match[3] or "").strip("/"))

    def __str__(self) -> str:
        revision = f"@{self.revision}" if self.revision else ""
        return f"{self.scheme}:{self.repo}{revision}/{self.path}".rstrip("/")

    @property
    def moves(self) -> bool:
        return not re.fullmatch(r"[0-9a-f]{40}", self.revision or "")

    @property
    def listing_key(self) -> tuple[str, ...]:
        return (self.scheme, self.repo, self.revision or self.default_revision)

    @abstractmethod
    def ask(self, downloader: Downloader) -> Listing: ...

    @abstractmethod
    def file(self, path: str, listing: Listing) -> RemoteFile: ...

    def paths(self, listing: Listing, select: Select, report: Callable[[str], None]) -> list[str]:
        """The files to fetch. Of a folder, those that `select` picks, with at most one GGUF model."""
        if self.path in selection.first_parts(listing.files):
            parts = selection.gguf_parts(self.path) or [self.path]
            selection.require_parts(str(self), parts, listing.files.__contains__)
            return parts
        prefix = f"{self.path}/" if self.path else ""
        inside = [path.removeprefix(prefix) for path in listing.files if path.startswith(prefix)]
        chosen = sorted(select(inside)) if inside else []
        if not chosen:
            # A later part gets advice of its own.
            selection.gguf_parts(self.path)
            near = get_close_matches(self.path, listing.files, n=1)
            raise UserError(
                f"there is nothing to fetch at {self}. " + (f"Did you mean {near[0]}?" if near else "")
            )
        models, others = selection.gguf_models(chosen, non_model_kind)
        if models:
            selection.only_model(str(self), models, others, report)
            selection.require_parts(
                f"{self}/{models[0]}", selection.gguf_parts(models[0]), chosen.__contains__
            )
        return [prefix + path for path in chosen if not (models and path in others)]

    @contextmanager
    def explaining(self, endpoint_variable: str) -> Iterator[None]:
        try:
            yield
        except RefusedError as error:
            raise UserError(f"cannot read {self}: {error}") from None
        except UnreachableError as error:
            raise UnreachableError(f"{error} {endpoint_variable} names a mirror.") from None
        except (ValueError, KeyError, TypeError, AttributeError):
            raise UnreachableError(
                f"the answer about {self} is not a hub's. Check {endpoint_variable}."
            ) from None


def ask_json(url: str, headers: Mapping[str, str], downloader: Downloader, advice: str) -> Any:
    def ask() -> bytes:
        with request(url, headers, downloader.deadline, advice) as response:
            return response.read()

    return json.loads(downloader.retrying("asking for a repository's files", ask))


def bearer(variable: str, token: str) -> dict[str, str]:
    # httpx would quote the token in its complaint.
    if not re.fullmatch(r"[!-~]*", token):
        raise UserError(f"{variable} holds a space or another character that no token has. Copy it again.")
    return {"Authorization": f"Bearer {token}"} if token else {}
