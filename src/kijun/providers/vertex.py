"""Google's Vertex AI: Claude in Anthropic's protocol, and Gemini and the rest in OpenAI's."""

import re
from collections.abc import Callable
from typing import Any

from kijun.errors import KijunError
from kijun.i18n import tr
from kijun.providers.access import Service
from kijun.providers.anthropic import HostedClaudeProvider
from kijun.providers.cloud import TokenSource, required_setting, token_source
from kijun.providers.openai import OpenAIProvider
from kijun.providers.provider import Provider
from kijun.records.calls import Prompt

_LOGIN = "gcloud auth application-default login"  # not translated: a command
_SERVICE = Service(
    address_variable="ANTHROPIC_VERTEX_BASE_URL",
    own_hosts=r"([a-z0-9-]+-)?aiplatform(\.(us|eu)\.rep)?\.googleapis\.com",
    address_per_account=True,
    cloud_login=_LOGIN,
)
_HOSTS = {"global": "aiplatform", "us": "aiplatform.us.rep", "eu": "aiplatform.eu.rep"}


class VertexProvider(OpenAIProvider):
    """`vertex/gemini-NAME`, or `vertex/PUBLISHER/NAME`."""

    service = _SERVICE
    needs_address = False
    batch_api = None

    @classmethod
    def for_model(cls, name: str) -> type[Provider]:
        return VertexClaudeProvider if name.startswith("claude") else cls

    def new_client(self, **options: Any) -> Any:
        root, project, location = _place(self)
        return self.sdk.AsyncOpenAI(
            base_url=f"{root}/projects/{project}/locations/{location}/endpoints/openapi",
            api_key=_google_token(self) or self.access.key,
            **options,
        )

    def request(self, prompt: Prompt) -> dict[str, Any]:
        name = self.config.model_name
        return super().request(prompt) | {"model": name if "/" in name else f"google/{name}"}


class VertexClaudeProvider(HostedClaudeProvider):
    """`vertex/claude-NAME`."""

    service = _SERVICE

    def new_client(self, **options: Any) -> Any:
        root, project, location = _place(self)
        self._token = _google_token(self)
        return self.sdk.AsyncAnthropicVertex(
            base_url=root,
            project_id=project,
            region=location,
            access_token=self.access.key,
            **options,
        )

    async def post(self, body: dict[str, Any]) -> Any:
        if self._token:
            self.client.access_token = await self._token()
        return await super().post(body)


def _place(provider: Provider) -> tuple[str, str, str]:
    """The API's address, the project and the location. Where texts may go is never guessed."""
    project = required_setting(provider, "GOOGLE_CLOUD_PROJECT", "ANTHROPIC_VERTEX_PROJECT_ID")
    location = required_setting(provider, "GOOGLE_CLOUD_LOCATION", "CLOUD_ML_REGION")
    if not re.fullmatch(r"[a-z0-9-]+", location):
        raise KijunError(
            tr("{location!r} is not a location of Google Cloud.", location=location),
            tr("Set GOOGLE_CLOUD_LOCATION to one, such as asia-northeast1 or global."),
        )
    host = _HOSTS.get(location, f"{location}-aiplatform")
    root = provider.access.url.rstrip("/").removesuffix("/v1") or f"https://{host}.googleapis.com"
    return f"{root}/v1", project, location


def _google_token(provider: Provider) -> TokenSource | None:
    """Tokens from the Application Default Credentials, if this server may be shown them."""

    def start() -> Callable[[], str]:
        import google.auth
        from google.auth.transport.requests import Request

        credentials, _ = google.auth.default(["https://www.googleapis.com/auth/cloud-platform"])

        def current() -> str:
            if not credentials.valid:
                credentials.refresh(Request())  # type: ignore[no-untyped-call]
            return str(credentials.token)

        return current

    return token_source(provider, "vertex", start) if provider.access.signs_in else None
