"""Answers with nothing to read, with bytes that are no character, or with a chat template's tags."""

import re

from farm.checks.garbled.garbling import Garbling, excerpt


def empty(text: str, cut_short: bool) -> Garbling | None:
    # A reasoning model that was cut short may not have come to its answer yet.
    said = text if cut_short else text.rpartition("</think>")[2]
    if any(char.isprintable() and not char.isspace() for char in said):
        return None
    return Garbling("empty-output", f"The answer says nothing in {len(text)} characters: {excerpt(text)}")


def replaced(text: str, prompt: str, cut_short: bool) -> Garbling | None:
    """Some engines decode for themselves, and print U+FFFD for bytes that are no character."""
    whole = re.sub("\ufffd{1,3}\\Z", "", text) if cut_short else text
    if "\ufffd" not in whole or "\ufffd" in prompt:
        return None
    count, around = whole.count("\ufffd"), whole[max(0, whole.index("\ufffd") - 20) :]
    message = f"{count} of {len(text)} characters stand for bytes that are not UTF-8: {excerpt(around)}"
    return Garbling("invalid-utf8", message)


_FINAL_TAG = re.compile(
    r"(?:<\|(?:im_end|eot_id|eom_id|end|endoftext|end_of_text|return|user|END_OF_TURN_TOKEN)\|>"
    r"|<｜end▁of▁sentence｜>|<end_of_turn>|<eos>|</s>)\s*\Z"
)
_CONTROL_TOKEN = re.compile(
    r"<[|｜][\w▁]{2,40}[|｜]>|\[/?INST\]|<</?SYS>>|\[PAD\d*\]|\[UNK\]|<0x[0-9A-F]{2}>"
    r"|<(?:unk|pad|bos|eos|unused\d+|extra_id_\d+|(?:start|end)_of_turn)>|</?s>"
)
_STRUCK_OUT = re.compile(r"(?<=[^\n])<s>([^<>\n]{1,200})</(?:s>|s?\Z)")


def without_harmless_tags(text: str) -> str:
    """Some engines print the tag that ends the turn, and <s> also strikes text out in HTML."""
    return _FINAL_TAG.sub("", _STRUCK_OUT.sub(r"\1", text))


def leaked(text: str, prompt: str) -> Garbling | None:
    if re.search(r"chatml|chat template|(?:special|control) token", prompt, re.IGNORECASE):
        return None
    tags = _CONTROL_TOKEN.findall(text)
    # Who asks about one tag is told of its fellows.
    if _CONTROL_TOKEN.search(prompt) and len(tags) <= 6:
        return None
    if text.count("<think>") > 2 or text.count("</think>") > 2:
        tags += re.findall("</?think>", text) if "think>" not in prompt else []
    if not tags:
        return None
    around = text[max(0, text.index(tags[0]) - 30) :]
    message = f"The answer shows {len(tags)} control token(s), the first {tags[0]}: {excerpt(around)}"
    return Garbling("leaked-control-token", message)
