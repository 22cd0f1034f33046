"""The values of a task's secrets: encrypting those that no variable holds, and finding and masking them."""

import json
import os
import re
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote, quote_plus, unquote

from farm.model.errors import UserError
from farm.model.secrets import Secret, url_credentials

_MASK = b"***"
# Masking what may also be a figure or a common word would change what the parsers read.
_TOO_PLAIN = re.compile(r".{0,5}|[\d.]{0,7}", re.DOTALL)


def as_sent(text: str) -> bytes:
    """As a device gets it, whatever this computer's locale."""
    return text.encode(errors="surrogateescape")


def encrypted(secret: Secret, key_file: Path) -> Secret:
    """The key stays beside the store, so a later `farm resume` can run what a copy of the store cannot."""
    # Few jobs have a secret to encrypt, and every submit imports this module.
    from cryptography.fernet import Fernet

    assert secret.value is not None
    try:
        if not key_file.exists():
            _write_key(key_file, Fernet.generate_key())
        token = Fernet(key_file.read_bytes()).encrypt(as_sent(secret.value))
    except OSError as error:
        raise UserError(f"{key_file}: cannot be used: {error.strerror}.") from None
    except ValueError:
        raise UserError(f"{key_file}: the key is damaged. Remove it, and farm makes a new one.") from None
    return secret.model_copy(update={"value": token.decode(), "key_file": str(key_file)})


def _write_key(key_file: Path, key: bytes) -> None:
    key_file.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=key_file.parent) as draft:
        draft.write(key)
        draft.flush()
        os.fsync(draft.fileno())
        # Of two submits at once, the first one's key stands.
        with suppress(FileExistsError):
            os.link(draft.name, key_file)


def value_of(secret: Secret) -> str:
    if secret.value is None:
        if value := os.environ.get(secret.name):
            return value
        raise UserError(
            f"the job needs the secret {secret.name}, which is not set where this task ran. "
            "Export it for `farm worker`, or for the command that runs the job, and submit the job again."
        )
    if secret.key_file is None:
        return secret.value
    from cryptography.fernet import Fernet, InvalidToken

    try:
        return (
            Fernet(Path(secret.key_file).read_bytes()).decrypt(secret.value).decode(errors="surrogateescape")
        )
    except (OSError, ValueError, InvalidToken):
        raise UserError(
            f"the secret {secret.name} was encrypted with {secret.key_file}, which is gone or has changed. "
            "Submit the job again."
        ) from None


def masked(output: bytes, values: Iterable[str]) -> bytes:
    for spelling in spellings_of(values):
        in_url = spelling.startswith(b":") and spelling.endswith(b"@")
        output = output.replace(spelling, b":" + _MASK + b"@" if in_url else _MASK)
    return output


def spellings_of(values: Iterable[str]) -> list[bytes]:
    """The longest first."""
    return sorted({as_sent(each) for value in values for each in _spellings(value)}, key=len, reverse=True)


def _spellings(value: str) -> Iterator[str]:
    """As programs print it: plain, in a URL, in JSON, in a shell's trace, or a line at a time."""
    for part in (value, *url_credentials(value)):
        yield f":{part}@"
        raw = as_sent(part)
        escaped = (quote(raw), quote(raw, safe=""), quote_plus(raw), part.replace("'", "'\\''"))
        in_json = (json.dumps(part, ensure_ascii=only_ascii)[1:-1] for only_ascii in (True, False))
        if not _TOO_PLAIN.fullmatch(part):
            every = (part, unquote(part), *escaped, *in_json, *map(str.strip, part.splitlines()))
            yield from (each for each in every if not _TOO_PLAIN.fullmatch(each))
