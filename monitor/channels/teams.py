"""An Adaptive Card to a Teams workflow. Log text goes in text runs, which read no Markdown."""

import msgspec

from monitor.channels import text
from monitor.channels.http import HttpChannel
from monitor.channels.settings import HttpSettings
from monitor.records.alert import Alert
from monitor.text.terminal import label

COLOURS = {"CRITICAL": "Attention", "WARNING": "Warning", "INFO": "Accent", "RESOLVED": "Good"}
MAX_BYTES = 20_000  # Teams refuses 28,672, counted after it has expanded the card


class TeamsSettings(HttpSettings, frozen=True, kw_only=True, tag="teams"):
    url: str

    def open(self) -> "Teams":
        return Teams(self)


class Teams(HttpChannel):
    def __init__(self, settings: TeamsSettings) -> None:
        super().__init__(settings)
        self._url = settings.url

    def send(self, alert: Alert) -> None:
        reasons = text.reasons(alert)
        while len(body := _message(alert, reasons)) > MAX_BYTES and reasons:
            reasons.pop()
        self.post(self._url, body)


def _message(alert: Alert, reasons: list[str]) -> bytes:
    facts = {} if alert.status == "resolved" else text.facts(alert)
    colour = COLOURS[label(alert)]
    link = {"type": "Action.OpenUrl", "title": "Open in txmon", "url": alert.url}
    card = {
        "type": "AdaptiveCard",
        "version": "1.2",
        "msteams": {"width": "Full"},
        "body": [
            _line(_run(text.headline(alert), weight="Bolder", size="Medium", color=colour)),
            *(_line(_run(reason)) for reason in reasons),
            *(
                _line(_run(f"{name}: ", weight="Bolder"), _run(value), spacing="Small")
                for name, value in facts.items()
            ),
            _line(_run(text.footer(alert), isSubtle=True, size="Small")),
        ],
        "actions": [link] if alert.url else [],
    }
    attachment = {"contentType": "application/vnd.microsoft.card.adaptive", "content": card}
    return msgspec.json.encode({"type": "message", "attachments": [attachment]})


def _line(*runs: object, **style: object) -> object:
    return {"type": "RichTextBlock", "inlines": runs, **style}


def _run(words: str, **style: object) -> object:
    return {"type": "TextRun", "text": words, **style}
