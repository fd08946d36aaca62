"""Posting a period's numbers to the address that the config names."""

import os

from kijun.errors import KijunError
from kijun.features.monitor.report import MonitorReport
from kijun.records.config import MonitorConfig

_TIMEOUT = 10  # seconds


class Webhook:
    """The address may be a secret, so no message repeats it."""

    def __init__(self, config: MonitorConfig) -> None:
        self._url, self._always = config.webhook, config.notify == "always"
        if config.webhook_env:
            self._url = os.environ.get(config.webhook_env, "").strip()
            if not self._url.startswith(("http://", "https://")):
                raise KijunError(
                    f"monitor.webhook_env: {config.webhook_env} is not set to an http(s) address.",
                    "Set it to the webhook's address, or remove webhook_env from kijun.toml.",
                )

    def post(self, report: MonitorReport) -> str | None:
        """`"sent"`, why it was not, or None where nothing was due. A failure loses no period."""
        warns = report.cause != "noise" or any(trend.moved for trend in report.trends)
        if not self._url or not (self._always or warns):
            return None
        import httpx2

        try:
            reply = httpx2.post(self._url, json=report.posted(), timeout=_TIMEOUT)
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            return f"the request failed with {type(error).__name__}"
        return "sent" if reply.is_success else f"it answered HTTP {reply.status_code}"
