"""`s3://bucket/path`: a file or folder in a bucket."""

import re
from contextlib import suppress
from typing import Any, Self

from farm.artifacts.download import Downloader, RemoteFile, UnreachableError
from farm.artifacts.hub import HubSource, Listing
from farm.artifacts.object_files import object_file, object_version, time_limit
from farm.model.errors import UserError

_ADVICE = "Check AWS_ENDPOINT_URL, AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."


class S3Source(HubSource):
    scheme = "s3"
    default_revision = ""

    @classmethod
    def parse(cls, source: str) -> Self:
        match = re.fullmatch(r"s3://([\w.-]+)(?:/([^?]*))?", source)
        if not match:
            raise UserError("write this source as s3://bucket/path, with no credentials and no '?' in it.")
        return cls(match[1], None, (match[2] or "").strip("/"))

    def __str__(self) -> str:
        return f"s3://{self.repo}/{self.path}".rstrip("/")

    @property
    def listing_key(self) -> tuple[str, ...]:
        """A bucket may be vast, so only what is near the path is listed."""
        return (self.scheme, self.repo, self.path)

    def ask(self, downloader: Downloader) -> Listing:
        fs, deadline = _file_system(), downloader.deadline
        path = f"{self.repo}/{self.path}"
        folder = re.sub(r"/[^/]*[*\[].*", "", path, flags=re.DOTALL)
        infos = []
        try:
            with suppress(FileNotFoundError):
                infos = [fs.info(path, **time_limit(fs, deadline))]
            if infos and infos[0]["type"] == "file":
                # Its neighbours may be its other parts, or a tokenizer's settings.
                with suppress(PermissionError):
                    infos += fs.ls(path.rpartition("/")[0], detail=True, **time_limit(fs, deadline))
            else:
                infos = fs.find(path if infos else folder, detail=True, **time_limit(fs, deadline)).values()
        except (FileNotFoundError, PermissionError) as error:
            raise UserError(f"cannot read {self} ({error}). {_ADVICE}") from None
        except Exception as error:  # botocore's and aiohttp's errors share no base.
            deadline.check(f"listing {self}")
            raise UnreachableError(f"cannot reach {self} ({error}). {_ADVICE}") from None
        versions = {
            info["name"].partition("/")[2]: object_version(info)
            for info in infos
            if info["type"] == "file" and not info["name"].endswith("/")
        }
        if not versions:
            raise UserError(f"there is nothing to fetch at {self}. Check the bucket and the path.")
        return Listing(commit="", files=dict.fromkeys(versions), versions=versions)

    def file(self, path: str, listing: Listing) -> RemoteFile:
        return object_file(_file_system(), f"{self.repo}/{path}", f"s3://{self.repo}/{path}")


def _file_system() -> Any:
    import fsspec

    try:
        return fsspec.filesystem("s3", use_listings_cache=False)  # type: ignore[no-untyped-call]
    except ImportError:
        raise UserError("a source in S3 needs the package s3fs. Install it beside farm.") from None
