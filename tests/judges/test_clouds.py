"""The clouds' real SDKs and sign-in libraries, with made-up credentials and loopback servers."""

import json
import os
import sys
from itertools import count

import pytest
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from kijun.providers import provider_for
from kijun.records.judges import JudgeConfig
from support.judging import OUTPUTS, configure, score, stored, verdicts, write_outputs
from support.llm import LLM, Raw, Reply, Request

PASS = json.dumps({"reason": "Because.", "verdict": "pass"})
CLAUDE = "bedrock/jp.anthropic.claude-x-v1:0"
PROFILE = "arn:aws:bedrock:eu-west-3:123456789012:application-inference-profile/abc"
ADDRESS_VARIABLES = {
    "azure": "AZURE_OPENAI_ENDPOINT",
    "foundry": "ANTHROPIC_FOUNDRY_BASE_URL",
    "bedrock": "ANTHROPIC_BEDROCK_BASE_URL",
    "vertex": "ANTHROPIC_VERTEX_BASE_URL",
}


def response(*parts, **more):
    output = [{"type": "reasoning", "summary": []}, {"type": "message", "content": list(parts)}]
    usage = {"input_tokens": 100, "output_tokens": 20}
    return Raw({"status": "completed", "model": "m", "output": output, "usage": usage} | more)


def passing(request):
    """A pass, in the protocol that the path belongs to."""
    path = request.path.partition("?")[0]
    if path.endswith("/responses"):
        return response({"type": "output_text", "text": PASS})
    if path.endswith("/converse"):
        message = {"content": [{"reasoningContent": {}}, {"text": PASS}]}
        usage = {"inputTokens": 100, "outputTokens": 20}
        return Raw({"output": {"message": message}, "stopReason": "end_turn", "usage": usage})
    if path.endswith(("/invoke", ":rawPredict")):
        return Reply(PASS, model="m").raw(Request("/v1/messages", {}, b""))
    return "pass"


@pytest.fixture
def cloud(project, monkeypatch):
    """A server that the environment names as each cloud's own."""
    write_outputs(project, 2)
    with LLM(passing) as llm:
        for variable in ADDRESS_VARIABLES.values():
            monkeypatch.setenv(variable, llm.url.removesuffix("/v1"))
        monkeypatch.setenv("AWS_REGION", "ap-northeast-1")
        monkeypatch.setenv("GOOGLE_CLOUD_PROJECT", "shop")
        monkeypatch.setenv("GOOGLE_CLOUD_LOCATION", "asia-northeast1")
        # These are for the SDKs' makers, and no cloud may see them.
        for maker in ("OPENAI", "ANTHROPIC"):
            monkeypatch.setenv(f"{maker}_API_KEY", "for-the-maker")
            headers = "Authorization: for-the-maker\nx-api-key: for-the-maker"
            monkeypatch.setenv(f"{maker}_CUSTOM_HEADERS", headers)
        yield llm
    assert not any("for-the-maker" in str(request.headers) for request in llm.requests)


def script(path, printed):
    """A command that prints JSON. In it, $$ differs each time and $SOON is a minute ahead."""
    soon = "SOON=$(($(date +%s) + 60)); SOON_ISO=$(date -u -d @$SOON +%FT%TZ)"
    path.write_text(f"#!/bin/sh\n{soon}\ncat <<END\n{printed}\nEND\n")
    path.chmod(0o755)


@pytest.fixture
def aws(tmp_path, monkeypatch):
    """A profile whose credentials are always about to expire."""
    keys = {"AccessKeyId": "MADEUP$$", "SecretAccessKey": "made-up", "SessionToken": "made-up-$$"}
    script(tmp_path / "keys", json.dumps(keys | {"Version": 1, "Expiration": "$SOON_ISO"}))
    (tmp_path / "config").write_text(f"[default]\ncredential_process = {tmp_path}/keys\n")
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))


@pytest.fixture
def entra(tmp_path, monkeypatch):
    """An `az` whose tokens are always about to expire, and name what they were asked for."""
    script(tmp_path / "az", '{"accessToken": "made-up-$$ $*", "expires_on": $SOON}')
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("AZURE_TOKEN_CREDENTIALS", "AzureCliCredential")


@pytest.fixture
def google(tmp_path, monkeypatch):
    """A service account, and the server of its tokens, which last `lifetime` seconds."""
    key = rsa.generate_private_key(65537, 2048).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    numbers = count()

    def token(request):
        return Raw({"access_token": f"made-up-{next(numbers)}", "expires_in": server.lifetime})

    with LLM(token) as server:
        server.lifetime = 1
        account = {"type": "service_account", "project_id": "shop", "token_uri": server.url}
        account |= {"client_email": "judge@example.test", "private_key": key.decode()}
        (tmp_path / "account.json").write_text(json.dumps(account))
        monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(tmp_path / "account.json"))
        yield server


def scored(project, cloud, model, *lines):
    """The two requests, one after the other, which must each have a token of its own."""
    configure(project, f'model = "{model}"', "concurrency = 1", *lines)
    assert score(project)["tokens"] == {"input": 200, "output": 40}
    assert verdicts(project) == [(0, "pass"), (1, "pass")]
    first, second = cloud.requests
    return first, second


@pytest.mark.parametrize(
    ("model", "path", "region", "schema_in"),
    [
        (CLAUDE, "/model/jp.anthropic.claude-x-v1:0/invoke", "ap-northeast-1", "output_config"),
        (
            "bedrock/amazon.nova-v1:0",
            "/model/amazon.nova-v1:0/converse",
            "ap-northeast-1",
            "outputConfig",
        ),
        (
            f"bedrock/{PROFILE}",
            f"/model/{PROFILE.replace('/', '%2F')}/converse",
            "eu-west-3",
            "outputConfig",
        ),
    ],
)
def test_bedrock_is_signed_with_fresh_keys(project, cloud, aws, model, path, region, schema_in):
    first, second = scored(project, cloud, model)
    assert first.path == path
    assert first.body.keys() & {"model", schema_in} == {schema_in}
    assert ("max_tokens" in first.body) == ("anthropic_version" in first.body) == (model == CLAUDE)
    assert first.headers["x-amz-security-token"] != second.headers["x-amz-security-token"]

    # The signature must fit what arrived, as AWS would check.
    fields = dict(part.strip(",").split("=") for part in first.headers["authorization"].split()[1:])
    signed = {name: first.headers[name] for name in fields["SignedHeaders"].split(";")}
    arrived = AWSRequest("POST", cloud.url.removesuffix("/v1") + path, signed, first.content)
    arrived.context["timestamp"] = signed["x-amz-date"]
    signer = SigV4Auth(Credentials("any", "made-up"), "bedrock", region)
    text = signer.string_to_sign(arrived, signer.canonical_request(arrived))
    assert signer.signature(text, arrived) == fields["Signature"]


@pytest.mark.parametrize(
    ("model", "path", "sent_as"),
    [
        ("claude-x@2027", "publishers/anthropic/models/claude-x@2027:rawPredict", None),
        ("gemini-x", "endpoints/openapi/chat/completions", "google/gemini-x"),
        ("meta/llama-x", "endpoints/openapi/chat/completions", "meta/llama-x"),
    ],
)
def test_vertex_renews_its_token(project, cloud, google, model, path, sent_as):
    first, second = scored(project, cloud, f"vertex/{model}")
    assert first.path == f"/v1/projects/shop/locations/asia-northeast1/{path}"
    assert first.body.get("model") == sent_as
    tokens = [request.headers["authorization"] for request in (first, second)]
    assert tokens == ["Bearer made-up-0", "Bearer made-up-1"]


def test_a_lasting_token_is_fetched_once_and_never_stored(project, cloud, google):
    google.lifetime = 3600
    cloud.answer = lambda request: {"reason": request.headers["authorization"], "verdict": "pass"}
    configure(project, 'model = "vertex/gemini-x"')
    score(project)
    assert len(google.requests) == 1
    assert {row["reason"] for row in stored(project)} == {b"Bearer [hidden]"}


@pytest.mark.parametrize(
    ("model", "version", "path", "audience"),
    [
        ("azure/d", "", "/openai/v1/chat/completions", "cognitiveservices"),
        (
            "azure/d",
            "1",
            "/openai/deployments/d/chat/completions?api-version=1",
            "cognitiveservices",
        ),
        ("azure/responses/d", "", "/openai/v1/responses", "cognitiveservices"),
        ("azure/responses/d", "1", "/openai/responses?api-version=1", "cognitiveservices"),
        ("foundry/d", "", "/anthropic/v1/messages", "ai"),
    ],
)
def test_entra_id_renews_its_token(
    project, cloud, entra, monkeypatch, model, version, path, audience
):
    monkeypatch.setenv("OPENAI_API_VERSION", version)
    first, second = scored(project, cloud, model)
    assert (first.path, first.model) == (path, "d")
    assert f"https://{audience}.azure.com" in first.headers["authorization"]
    assert first.headers["authorization"] != second.headers["authorization"]


@pytest.mark.parametrize(
    ("model", "variable", "header"),
    [
        ("foundry/d", "ANTHROPIC_FOUNDRY_API_KEY", "x-api-key"),
        ("azure/d", "AZURE_OPENAI_AD_TOKEN", "authorization"),
        (CLAUDE, "AWS_BEARER_TOKEN_BEDROCK", "authorization"),
    ],
)
def test_a_key_needs_no_sign_in(project, cloud, monkeypatch, model, variable, header):
    monkeypatch.setenv(variable, "made-up-key")
    first, _ = scored(project, cloud, model)
    assert first.headers[header].endswith("made-up-key")


@pytest.mark.parametrize("keys", [False, True])
def test_another_server_is_shown_no_clouds_identity(
    project, cloud, aws, entra, google, monkeypatch, keys
):
    for variable in ("ANTHROPIC_FOUNDRY_API_KEY", "AWS_BEARER_TOKEN_BEDROCK") if keys else ():
        monkeypatch.setenv(variable, "made-up-key")
    with LLM(passing) as other:
        for model in (
            CLAUDE,
            "bedrock/nova",
            "vertex/claude",
            "vertex/gemini",
            "azure/d",
            "foundry/d",
        ):
            configure(project, f'model = "{model}"', f'base_url = "{other.url}"')
            score(project)
    assert len(other.requests) == 12
    for request in other.requests:
        assert "made" not in str(request.headers).lower()
        assert "for-the-maker" not in str(request.headers)


@pytest.mark.parametrize(
    ("provider", "host", "own"),
    [
        ("bedrock", "bedrock-runtime.ap-northeast-1.amazonaws.com", True),
        ("bedrock", "vpce-1-a.bedrock-runtime.us-east-1.vpce.amazonaws.com", True),
        ("bedrock", "bedrock-runtime.s3-us-west-2.amazonaws.com", False),
        ("vertex", "asia-northeast1-aiplatform.googleapis.com", True),
        ("vertex", "aiplatform.storage.googleapis.com", False),
        ("foundry", "shop.services.ai.azure.com", True),
        ("foundry", "shop.services.ai.azure.com.example.test", False),
    ],
)
def test_which_addresses_are_a_clouds_own(provider, host, own):
    """This opens no connection."""
    config = JudgeConfig(model=f"{provider}/judge", base_url=f"https://{host}")
    assert provider_for("good", config).access.signs_in == own


@pytest.mark.parametrize(
    ("model", "command", "library"),
    [
        (CLAUDE, "aws sso login", "boto3"),
        ("vertex/claude", "gcloud auth", "google.auth"),
        ("vertex/gemini", "gcloud auth", "google.auth"),
        ("azure/d", "az login", "azure.identity"),
        ("foundry/d", "az login", "azure.identity"),
    ],
)
def test_it_says_how_to_sign_in(project, cloud, monkeypatch, model, command, library):
    configure(project, f'model = "{model}"')
    assert command in project.refused("score", OUTPUTS)
    monkeypatch.setitem(sys.modules, library, None)
    assert "` extra." in project.refused("score", OUTPUTS)
    assert cloud.requests == stored(project) == []


def test_a_missing_region_and_a_foreign_parameter_are_named(project, cloud, monkeypatch):
    monkeypatch.delenv("GOOGLE_CLOUD_LOCATION")
    configure(project, 'model = "vertex/gemini"')
    assert "needs GOOGLE_CLOUD_LOCATION" in project.refused("score", OUTPUTS)
    configure(project, 'model = "bedrock/nova"', "params = { max_tokens = 9 }")
    assert "takes no max_tokens" in project.refused("score", OUTPUTS)


@pytest.mark.parametrize(
    ("pasted", "path"),
    [
        ("/openai/v1/?api-version=preview", "/openai/v1/chat/completions?api-version=preview"),
        ("/openai/deployments/d/chat/completions?api-version=1",) * 2,
    ],
)
def test_azure_takes_an_address_as_the_portal_shows_it(project, cloud, monkeypatch, pasted, path):
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", "made-up-key")
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", cloud.url.removesuffix("/v1") + pasted)
    assert scored(project, cloud, "azure/d")[0].path == path


def test_the_responses_api_and_each_way_that_it_ends(project):
    text = {"type": "output_text", "text": PASS}
    endings = [
        (response(text), "pass"),
        (response({"type": "refusal", "refusal": "No."}), "refused"),
        (
            response(text, status="incomplete", incomplete_details={"reason": "max_output_tokens"}),
            "truncated",
        ),
        (
            response(status="incomplete", incomplete_details={"reason": "content_filter"}),
            "filtered",
        ),
        (response(text, status="failed", error={"message": "Broken."}), "server_error"),
    ]
    write_outputs(project, len(endings))

    def answer(request):
        return next(
            raw for n, (raw, _) in enumerate(endings) if f"answer {n}" in request.body["input"]
        )

    with LLM(answer) as llm:
        configure(project, 'model = "openai/responses/m"', f'base_url = "{llm.url}"', "retries = 0")
        score(project)
    assert verdicts(project) == [(n, cause) for n, (_, cause) in enumerate(endings)]
    first = llm.requests[0]
    assert (first.path, first.model, first.body["store"]) == ("/v1/responses", "m", False)
    assert first.body["text"]["format"]["strict"]
