"""A provider's key, and whatever else its SDK finds in the environment, goes to no other server."""

import pytest

from kijun.providers import provider_for
from kijun.records.judges import JudgeConfig
from support.batches import BatchLLM
from support.judging import OUTPUTS, configure, model_judge, score, truthful, write_outputs
from support.llm import LLM, Error

AMBIENT = {
    "OPENAI_API_KEY": "made-up-openai-key",
    "OPENAI_ADMIN_KEY": "made-up-admin-key",
    "OPENAI_ORG_ID": "made-up-organisation",
    "OPENAI_PROJECT_ID": "made-up-project",
    "OPENAI_CUSTOM_HEADERS": "X-Gateway: made-up-token\nAuthorization: Bearer made-up-bearer",
    "ANTHROPIC_API_KEY": "made-up-anthropic-key",
    "ANTHROPIC_AUTH_TOKEN": "made-up-anthropic-token",
    "ANTHROPIC_CUSTOM_HEADERS": "X-Gateway: made-up-token\nx-api-key: made-up-header-key",
    "AZURE_OPENAI_API_KEY": "made-up-azure-key",
    "AZURE_OPENAI_AD_TOKEN": "made-up-azure-token",
}


@pytest.fixture(autouse=True)
def ambient(clean_environment, monkeypatch, project):
    for name, value in AMBIENT.items():
        monkeypatch.setenv(name, value)
    write_outputs(project, 2)


def secrets(llm):
    assert llm.requests
    values = (value for request in llm.requests for value in request.headers.values())
    return {value.split()[-1] for value in values if "made-up" in value}


@pytest.mark.parametrize(("server", "flags"), [(LLM, ()), (BatchLLM, ("--batch",))])
def test_another_server_is_sent_nothing_of_the_providers(project, protocol, server, flags):
    with server(truthful) as llm:
        model_judge(project, llm, provider=protocol)
        score(project, *flags)
    assert secrets(llm) == set()


def test_nor_is_one_that_the_environment_names(project, protocol, monkeypatch):
    with LLM() as llm:
        monkeypatch.setenv(f"{protocol.upper()}_BASE_URL", llm.url)
        configure(project, f'model = "{protocol}/judge"')
        score(project)
    assert secrets(llm) == set()


@pytest.mark.parametrize("provider", ["openai", "anthropic", "azure"])
def test_a_server_with_a_key_of_its_own_is_sent_only_that(project, provider, monkeypatch):
    monkeypatch.setenv("SERVER_KEY", "made-up-for-this-server")
    with LLM() as llm:
        model_judge(project, llm, 'api_key_env = "SERVER_KEY"', provider=provider)
        score(project)
    assert secrets(llm) == {"made-up-for-this-server"}


def test_naming_the_providers_key_trusts_a_gateway(project, protocol, monkeypatch):
    monkeypatch.setenv(f"{protocol.upper()}_CUSTOM_HEADERS", "X-Gateway: made-up-token")
    with LLM() as llm:
        model_judge(project, llm, f'api_key_env = "{protocol.upper()}_API_KEY"', provider=protocol)
        score(project)
    assert {f"made-up-{protocol}-key", "made-up-token"} <= secrets(llm)


@pytest.mark.parametrize("version", ["", "2024-10-21"])
def test_azures_key_goes_only_to_its_resource(project, monkeypatch, version):
    monkeypatch.setenv("OPENAI_API_VERSION", version)
    with LLM() as resource, LLM() as other:
        monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", resource.url.removesuffix("/v1"))
        for llm in (resource, other):
            model_judge(project, llm, provider="azure")
            score(project)
    assert (secrets(resource), secrets(other)) == ({"made-up-azure-key"}, set())


def test_a_server_that_wants_a_key_is_met_with_how_to_name_it(project):
    with LLM(lambda request: Error(401, "No key.")) as llm:
        model_judge(project, llm)
        assert "api_key_env under [judges.good]" in project.refused("score", OUTPUTS)


@pytest.mark.parametrize(
    ("provider", "address", "own"),
    [
        ("openai", None, True),
        ("openai", "https://eu.api.openai.com/v1", True),
        ("anthropic", "https://API.anthropic.com", True),
        ("azure", "https://shop.openai.azure.com", True),
        ("openai", "http://api.openai.com/v1", False),
        ("openai", "https://api.openai.com.example.test/v1", False),
        ("openai", "https://api.anthropic.com/v1", False),
    ],
)
def test_which_addresses_are_a_providers_own(provider, address, own):
    """This opens no connection."""
    access = provider_for("good", JudgeConfig(model=f"{provider}/judge", base_url=address)).access
    assert (access.key == f"made-up-{provider}-key") == own
