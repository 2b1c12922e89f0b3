"""A Block Kit message to an incoming webhook. Log text goes only where Slack reads no markup."""

import html

import msgspec

from monitor.channels import text
from monitor.channels.http import HttpChannel
from monitor.channels.settings import HttpSettings
from monitor.records.alert import Alert
from monitor.text.terminal import label

HEADER_LIMIT = 150
ICONS = {"CRITICAL": "🔴", "WARNING": "🟠", "INFO": "🔵", "RESOLVED": "✅"}


class SlackSettings(HttpSettings, frozen=True, kw_only=True, tag="slack"):
    url: str

    def open(self) -> "Slack":
        return Slack(self)


class Slack(HttpChannel):
    def __init__(self, settings: SlackSettings) -> None:
        super().__init__(settings)
        self._url = settings.url

    def send(self, alert: Alert) -> None:
        message = {
            "text": _escape(text.headline(alert)),  # what a phone's notification shows
            "mrkdwn": False,
            "unfurl_links": False,
            "unfurl_media": False,
            "blocks": _blocks(alert),
        }
        self.post(self._url, msgspec.json.encode(message))


def _blocks(alert: Alert) -> list[object]:
    header = text.clip(f"{ICONS[label(alert)]} {text.headline(alert)}", HEADER_LIMIT - 1)
    lines = text.reasons(alert)
    if header.endswith("…"):
        lines.insert(0, text.title(alert))
    blocks: list[object] = [{"type": "header", "text": _plain(header, HEADER_LIMIT - 1)}]
    blocks += [{"type": "section", "text": _plain(line, 3000)} for line in lines]
    if alert.status != "resolved":
        fields = [_plain(f"{name}: {value}", 2000) for name, value in text.facts(alert).items()]
        blocks += [{"type": "section", "fields": fields}] if fields else []
    context: list[object] = [_plain(text.footer(alert), 2000)]
    if alert.url:
        link = f"<{_escape(alert.url)}|Open in txmon>"
        context.append({"type": "mrkdwn", "text": link, "verbatim": True})
    return [*blocks, {"type": "context", "elements": context}]


def _plain(line: str, limit: int) -> dict[str, object]:
    return {"type": "plain_text", "text": _escape(line)[:limit], "emoji": False}


def _escape(line: str) -> str:
    return html.escape(line, quote=False)
