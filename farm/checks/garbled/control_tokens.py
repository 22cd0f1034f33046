"""Tags of a chat template that show in the answer."""

import re

from farm.checks.garbled.garbling import Garbling, excerpt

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
