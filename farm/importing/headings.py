"""The headings that people write between runs, and what they say of the model. `segments` cuts at them."""

import re
from dataclasses import dataclass

from farm.importing.log_patterns import is_failure, is_result
from farm.model.names import quantization_of, split_model_name

_PLAIN = 7
"""The level of a heading with no `#`, below all those with one."""

_MARKED = re.compile(r" {0,3}(#{1,6}) ?(?=[^#\s!])(.{1,200})")
_FRAME = "*`=-_#:： \t"
_BULLET = re.compile(r"(?:[0-9]{1,3}[.)]|[-*+]) +")
_NOT_A_TITLE = re.compile(
    r"""[|\t={}<>$"]|[.!?。！？,，;…\]]$|^[\[(~/]|^\w+_\w+: |^[a-z]+: .* .* """
    r"|\b0x[0-9a-f]{5}|\bpc [0-9a-f]{8}"  # a backtrace's frame
    r"|^[0-9]+(?:\.[0-9]{2,3}){3} [A-Z]\b"  # a log's own time and level
)
_MODEL_LIKE = re.compile(r"[A-Za-z].*[0-9]|[0-9][BbMm]\b")
_SIZED = re.compile(r"[0-9][BbMm]\b")
_LABEL = re.compile(r"(?i)^(?:model|模型) ?[:：] ?")
_REMARK = re.compile(r"[:：] .*| ?[(（].*")


@dataclass(frozen=True, slots=True)
class Heading:
    level: int
    text: str

    @property
    def is_marked(self) -> bool:
        return self.level < _PLAIN

    @property
    def is_model_like(self) -> bool:
        """One word with a figure in it, which neither an engine nor a model is likely to print alone."""
        return bool(_MODEL_LIKE.search(self.text)) and " " not in (self.model or "")

    @property
    def model(self) -> str | None:
        """`phi: 1.6 GB` names `phi`, and `Q4_0` names none."""
        words = _REMARK.sub("", _LABEL.sub("", self.text)).strip()
        name, quantization = split_model_name(words.replace("/", "-") if " " in words else words)
        is_bare = quantization is not None and name == words
        return None if is_bare else name.strip(" ,") or None


def heading_of(line: str) -> Heading | None:
    """A plain heading is short, and is no sentence."""
    if marked := _MARKED.fullmatch(line.rstrip()):
        # A debugger numbers its frames alike.
        is_frame = re.match(r"[0-9]+ +(?:0x|pc )", marked[2])
        return None if is_frame else Heading(len(marked[1]), marked[2].strip(_FRAME))
    if len(line) > 100:
        return None
    text = line.strip().removeprefix("<summary>").removesuffix("</summary>")
    text = _BULLET.sub("", text, count=1) if _BULLET.match(text) else text
    text = text.strip(_FRAME)
    if not re.search(r"[^\W\d_]", text) or len(text.split()) > 6 or _NOT_A_TITLE.search(text):
        return None
    return None if is_failure(text) or is_result(text) else Heading(_PLAIN, text)


def is_remark(heading: Heading, above: Heading | None) -> bool:
    """Whether a plain line just under a heading only comments on it, as 'no chat' does under 'Qwen-7B'."""
    return (
        above is not None
        and not heading.is_marked
        and not _MODEL_LIKE.search(heading.text)
        and (bool(_MODEL_LIKE.search(above.text)) or not heading.text.isascii() or " " in heading.text)
    )


@dataclass(frozen=True, slots=True)
class Outline:
    """The headings above a place in the log, outermost first."""

    headings: tuple[Heading, ...] = ()

    def under(self, heading: Heading) -> "Outline":
        return Outline((*(outer for outer in self.headings if outer.level < heading.level), heading))

    @property
    def text(self) -> str | None:
        return self.headings[-1].text if self.headings else None

    @property
    def quantization(self) -> str | None:
        return next(
            filter(None, (quantization_of(heading.text) for heading in reversed(self.headings))), None
        )

    def model(self, printed: str | None) -> str | None:
        """The output's name counts, unless it is a description (`llama 7B`) and a heading has a name."""
        names = [name for heading in reversed(self.headings) if (name := heading.model)]
        sized = [name for name in names if _SIZED.search(name)]
        if printed:
            return next((name for name in sized if " " not in name), printed) if " " in printed else printed
        return next(iter(sized + names), None)
