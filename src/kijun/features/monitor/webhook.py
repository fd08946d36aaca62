"""Posting a period's numbers to the address that the config names."""

import os

from kijun.errors import KijunError
from kijun.features.monitor.report import SENT, MonitorReport
from kijun.i18n import tr
from kijun.records.config import MonitorConfig

_TIMEOUT = 10  # seconds


class Webhook:
    """Posts reports. The address may be a secret, so no message repeats it."""

    def __init__(self, config: MonitorConfig) -> None:
        self._url, self._always = config.webhook, config.notify == "always"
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
        """Post the report if it is due. Return `SENT`, why it failed, or None if it was not due.

        It never raises, so that a failure loses no period.
        """
        warns = report.cause != "noise" or any(trend.moved for trend in report.trends)
        if not self._url or not (self._always or warns):
            return None
        import httpx2

        try:
            reply = httpx2.post(self._url, json=report.posted(), timeout=_TIMEOUT)
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            return tr("the request failed with {error}", error=type(error).__name__)
        if reply.is_success:
            return SENT
        return tr("it answered HTTP {status}", status=reply.status_code)
