"""Posts a run's new alerts as plain JSON, or as a message in a chat. The URL is a secret."""

import asyncio
import html
import json
import logging
from collections.abc import Sequence
from typing import Any

import httpx

from farm.model.errors import ServiceError, UserError
from farm.model.result import SCHEMA, Run
from farm.report import wording
from farm.report.table import printable
from farm.store.alerts import Alert

_FORMAT_OF_HOST = {
    "hooks.slack.com": "slack",
    "hooks.slack-gov.com": "slack",
    "open.feishu.cn": "feishu",
    "open.larksuite.com": "feishu",
    "oapi.dingtalk.com": "dingtalk",
    "oapi.dingtalk.io": "dingtalk",
    "qyapi.weixin.qq.com": "wecom",
}
_FORMATS = ("json", "slack", "feishu", "dingtalk", "wecom")
# These refuse with status 200, and a code other than 0 in this field.
_CODE_FIELDS = {
    "feishu": ("Feishu", "code"),
    "dingtalk": ("DingTalk", "errcode"),
    "wecom": ("WeCom", "errcode"),
}
_TOTAL_SECONDS = 10
_MOST_ANSWER_BYTES = 64 << 10
# Of a message's text. WeCom takes 2,048, and Feishu a body of 20 kB. The last line needs some room too.
_MOST_BYTES, _MOST_WECOM_BYTES = 12_000, 1950


class Webhook:
    def __init__(self, address: str) -> None:
        """`slack+https://…` names the format, where the host does not tell it."""
        prefix, _, rest = address.strip().partition("+")
        named = prefix.lower() if prefix.lower() in _FORMATS else None
        try:
            self._url = httpx.URL(rest if named else address.strip())
        except httpx.InvalidURL:
            self._url = httpx.URL()
        if self._url.scheme not in ("http", "https") or not self._url.host:
            raise UserError(
                "FARM_WEBHOOK_URL should look like https://HOST/PATH, with slack+, feishu+, dingtalk+ or "
                "wecom+ before it where the host does not tell the format."
            )
        self.format = named or _FORMAT_OF_HOST.get(self._url.host, "json")

    def post(self, run: Run, alerts: Sequence[Alert]) -> None:
        # Below warnings, httpx logs every URL.
        logging.getLogger("httpx").setLevel(logging.WARNING)
        try:
            response, answer = asyncio.run(self._exchange(self._body(run, alerts)))
        except TimeoutError:
            raise ServiceError(f"the webhook did not answer in full within {_TOTAL_SECONDS} s") from None
        except (httpx.HTTPError, OSError, ValueError) as error:
            # Neither the error's text nor the answer's is passed on: both may quote the URL.
            raise ServiceError(f"the webhook cannot be reached ({type(error).__name__})") from None
        if not response.is_success:
            raise ServiceError(f"the webhook answered with status {response.status_code}")
        if self.format in _CODE_FIELDS:
            chat, field = _CODE_FIELDS[self.format]
            if (code := _code(answer, field)) != 0:
                raise ServiceError(f"{chat} refused the message ({field} {code})")
        elif code := _code(answer, "errcode"):
            raise ServiceError(
                f"the webhook refused the message (errcode {code}). "
                "For DingTalk or WeCom, write dingtalk+ or wecom+ before the URL"
            )

    async def _exchange(self, body: dict[str, Any]) -> tuple[httpx.Response, bytes]:
        """Asynchronous, because httpx's own limits are on each read, and every byte renews them."""
        answer = b""
        async with (
            httpx.AsyncClient(timeout=None) as client,
            asyncio.timeout(_TOTAL_SECONDS),
            client.stream("POST", self._url, json=body) as response,
        ):
            async for chunk in response.aiter_bytes():
                if len(answer := answer + chunk) > _MOST_ANSWER_BYTES:
                    break
        return response, answer

    def _body(self, run: Run, alerts: Sequence[Alert]) -> dict[str, Any]:
        most_bytes = _MOST_WECOM_BYTES if self.format == "wecom" else _MOST_BYTES
        # In a chat, < may open a link or a call to everyone. Only Slack has an escape for it.
        text = _message(run, alerts, most_bytes, bracket="<" if self.format == "slack" else "＜")
        if self.format == "slack":
            return {"text": html.escape(text, quote=False), "mrkdwn": False}
        if self.format == "feishu":
            return {"msg_type": "text", "content": {"text": text}}
        if self.format in ("dingtalk", "wecom"):
            return {"msgtype": "text", "text": {"content": text}}
        return {"schema": SCHEMA, "run": run.as_json(), "alerts": [each.as_json() for each in alerts]}


def _message(run: Run, alerts: Sequence[Alert], most_bytes: int, bracket: str) -> str:
    count = wording.counted(len(alerts), "new alert")
    text = printable(f"farm: {run.name} ({run.id}) ended with {wording.ending(run)}. {count}:")
    text = text.replace("<", bracket)
    for told, alert in enumerate(alerts):
        line = printable(f"\n{alert.id}. {alert.message}").replace("<", bracket)
        if len((text + line).encode()) > most_bytes:
            cut = text.encode()[:most_bytes].decode(errors="ignore")
            return f"{cut}\n… and {len(alerts) - told:,} more. See `farm alerts`."
        text += line
    return text


def _code(answer: bytes, field: str) -> int | None:
    try:
        return int(json.loads(answer)[field])
    except (ValueError, TypeError, LookupError, OverflowError, RecursionError):
        return None
