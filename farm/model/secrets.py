"""A job's secrets: telling them from other text, and the references that are stored in their place."""

import re
from collections.abc import Collection, Iterator
from typing import Annotated

from farm.model.values import Frozen, Private

REFERENCE = re.compile(r"\$\{secret:(\w+)\}", re.ASCII)

_NAME = re.compile(
    r"(?:^|_)(?:TOKEN|SECRET|PASS|(?:GITHUB|GITLAB|GH)_PAT|CREDENTIALS?|(?:API_?|ACCESS_|SECRET_|PRIVATE_|OPENAI_|HF_)KEY)$"
    r"|PASSW(?:OR)?D$",
    re.IGNORECASE,
)
# A model has tokens, and an engine or a compiler has passes.
_HARMLESS = re.compile(
    r"(?:^|_)(?:BOS|EOS|EOT|PAD|UNK|SEP|MASK|START|STOP|END|FIRST|LAST|MAX|MIN|NUM|NEW|PER)_TOKEN$"
    r"|(?:^|_)(?:OPT|GRAPH|FUSION|FORWARD|PREFILL|DECODE|WARMUP|FIRST|SECOND|LAST|SINGLE|MULTI|NUM|PER)_PASS$",
    re.IGNORECASE,
)
# Quotes and braces belong to the command's own syntax, and a leading $ to a shell on the device.
URL_CREDENTIAL = re.compile(
    r"""://[^\s/:@]*:(?!\$)(?P<password>[^\s/'"\\{}]+)@"""
    r"|://(?P<user>[\w-]{20,})@"
    r"|[?&](?:[\w-]{0,30}[_-])?(?:token|secret|password|key|apikey|sig|signature)="
    r"(?P<query>[\w%.~+/=-]+)(?![\w%.~+/={-])",
    re.IGNORECASE,
)

_URL_LOGIN_OR_QUERY = re.compile(
    r"""(://)(?:([^\s/'"]+)(?=@))?([^\s'"?]{0,2000})(?:(\?)([^\s'"]*=[^\s'"]*))?"""
)
_ASSIGNMENT = re.compile(r"""(?<![\w-])(?P<head>(?P<name>[\w-]+)(?:=|:-)['"]?)[^\s'"$,;}]+""")
# In capitals only, since a job's own keys and parameters are no variables.
_YAML_ENTRY = re.compile(
    r"""(?<![\w-])(?P<head>(?P<name>[A-Z][A-Z0-9_]*)['"]?:[ \t]+['"]?)[^\s'"$,{}\[\]#|>][^\s'",}]*"""
)
_AUTHORIZATION = re.compile(r"""(Authorization:[ \t]*(?:Bearer|Basic|token)[ \t]+)[^\s'"$]+""", re.IGNORECASE)


class Secret(Frozen):
    """Without a `value`, the worker reads the variable of this name."""

    name: str
    exported: bool = False
    """The job lists it, so the engine gets it as a variable."""
    value: Annotated[str, Private] | None = None
    key_file: str | None = None
    """The key with which `value` is encrypted."""

    def __repr_args__(self) -> Iterator[tuple[str, str]]:
        yield "name", self.name


def reference(name: str) -> str:
    return f"${{secret:{name}}}"


def is_secret(name: str, value: str) -> bool:
    """By a variable's name, or by a credential in a URL in its value."""
    return bool(_NAME.search(name) and not _HARMLESS.search(name)) or any(url_credentials(value))


def url_credentials(text: str) -> Iterator[str]:
    for match in URL_CREDENTIAL.finditer(text) if "://" in text else ():
        yield match[match.lastgroup or 0]


def private_parts(text: str) -> Iterator[str]:
    """The login and the query of each URL. Either may hold a credential, under any name."""
    for match in _URL_LOGIN_OR_QUERY.finditer(text):
        yield from filter(None, (match[2], match[5]))


def without_private_parts(text: str) -> str:
    return _URL_LOGIN_OR_QUERY.sub(
        lambda match: f"://{'***' * bool(match[2])}{match[3]}{'?***' * bool(match[5])}", text
    )


def without_assigned_secrets(text: str, names: Collection[str]) -> str:
    """Masks the values in `HF_TOKEN=…`, `HF_TOKEN: …`, `--api-key=…`, `${HF_TOKEN:-…}` and a header.

    `names` are secret whatever they look like.
    """

    def mask(match: re.Match[str]) -> str:
        name = match["name"]
        return f"{match['head']}***" if name in names or is_secret(name.replace("-", "_"), "") else match[0]

    return _AUTHORIZATION.sub(r"\1***", _YAML_ENTRY.sub(mask, _ASSIGNMENT.sub(mask, text)))
