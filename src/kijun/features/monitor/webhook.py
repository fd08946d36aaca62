"""Posting a period's numbers to the address that the config names."""

import os
import re
from typing import Any

from kijun.errors import KijunError
from kijun.features.monitor.report import ACCEPTED, SENT, MonitorReport
from kijun.i18n import tr
from kijun.records.config import MonitorConfig

_TIMEOUT = 10  # seconds
_TEAMS = re.compile(r"https://[^/]+\.(logic\.azure|powerplatform|webhook\.office)\.com[:/]")
_GOOGLE_CHAT = "https://chat.googleapis.com/"


class Webhook:
    """Posts reports. The address may be a secret, so no message repeats it."""

    def __init__(self, config: MonitorConfig) -> None:
        self._url, self._always = config.webhook, config.notify == "always"
        self._format = config.webhook_format
        if config.webhook_env:
            self._url = os.environ.get(config.webhook_env, "").strip()
            if not self._url.startswith(("http://", "https://")):
                raise KijunError(
                    tr(
                        "monitor.webhook_env: {name} is not set to an http(s) address.",
                        name=config.webhook_env,
                    ),
                    tr("Set it to the webhook's address, or remove webhook_env from kijun.toml."),
                )

    def post(self, report: MonitorReport) -> str | None:
        """Post the report if it is due. Return `SENT`, `ACCEPTED`, why it failed, or else None.

        It never raises, so that a failure loses no period.
        """
        warns = report.cause != "noise" or any(trend.moved for trend in report.trends)
        if not self._url or not (self._always or warns):
            return None
        import httpx2

        body = _body(report.posted(), self._format or format_for(self._url))
        try:
            reply = httpx2.post(self._url, json=body, timeout=_TIMEOUT)
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            return tr("the request failed with {error}", error=type(error).__name__)
        if reply.is_success:
            # Teams answers 202 before its workflow runs, and perhaps fails.
            return ACCEPTED if reply.status_code == 202 else SENT
        return tr("it answered HTTP {status}", status=reply.status_code)


def format_for(url: str) -> str:
    """The form of body that the service at this address takes."""
    if url.startswith(_GOOGLE_CHAT):
        return "text"
    return "teams" if _TEAMS.match(url) else "json"


def _body(posted: dict[str, Any], form: str) -> dict[str, Any]:
    if form == "text":  # Google Chat refuses a field that it does not know
        return {"text": posted["text"]}
    if form == "teams":  # it shows only a card; a workflow of one's own can still read the numbers
        block = {"type": "TextBlock", "text": posted["text"], "wrap": True}
        card = {"type": "AdaptiveCard", "version": "1.4", "body": [block]}
        attachment = {"contentType": "application/vnd.microsoft.card.adaptive", "content": card}
        return posted | {"type": "message", "attachments": [attachment]}
    return posted
