"""Another package adds a provider through an entry point."""

import subprocess
import sys

import pytest

from kijun.providers import provider_class
from support.judging import OUTPUTS, model_judge, truthful, write_outputs
from support.llm import LLM

PACKAGE = """
import json

from kijun.providers import Answer, Failure, OpenAIProvider, Provider, Service


class Local(Provider):
    service = Service(key_variable="ACME_API_KEY")
    default_params = {"effort": "low"}
    busy = True

    async def send(self, prompt):
        if self.config.model_name == "buggy":
            raise ValueError(f"bad key {self.access.key}")
        if self.busy:
            self.busy = False
            return Failure("throttled", "busy")
        reason = f"{self.access.key} {self.params['effort']}"
        return Answer(raw=json.dumps({"reason": reason, "verdict": "pass"}))


class Hosted(OpenAIProvider):
    service = Service(key_variable="ACME_API_KEY")
    batch_api = None
"""
ENTRY_POINTS = """
[kijun.providers]
acme = acme_kijun:Local
hosted = acme_kijun:Hosted
missing = acme_kijun:Missing
other = acme_kijun:Service
openai = acme_kijun:Local
"""
KEY = "made-up-acme-key"


@pytest.fixture(autouse=True)
def installed(tmp_path, monkeypatch):
    metadata = tmp_path / "site/acme_kijun-1.0.dist-info"
    metadata.mkdir(parents=True)
    (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: acme-kijun\nVersion: 1.0\n")
    (metadata / "entry_points.txt").write_text(ENTRY_POINTS)
    (metadata.parent / "acme_kijun.py").write_text(PACKAGE)
    monkeypatch.syspath_prepend(metadata.parent)
    monkeypatch.setenv("ACME_API_KEY", KEY)
    yield
    provider_class.cache_clear()
    sys.modules.pop("acme_kijun", None)


def judge_with(project, model):
    config = f'[criteria.good]\nquestion = "Is it good?"\n[judges.good]\nmodel = "{model}"\n'
    project.write("kijun.toml", config)
    project.write("one.jsonl", [{"id": "1", "input": "Hello?", "output": "Hello."}])


def test_a_provider_with_only_send_gets_retries_and_has_its_key_hidden(project):
    judge_with(project, "acme/small")
    project.run("add", "outputs", "one.jsonl", "--run", "v1")
    assert project.report("score", "v1")["calls"] == 2
    (rating,) = project.report("trace", "v1", "1")["ratings"]
    assert (rating["label"], rating["reason"]) == ("pass", "[hidden] low")


@pytest.mark.parametrize(
    ("model", "flags", "message"),
    [
        ("acme/small", ["--batch"], "acme takes no batch for the judge good"),
        ("acme/buggy", [], "raised ValueError: bad key [hidden]"),
        ("amce/small", [], "openai, anthropic, azure, foundry, bedrock, vertex, acme"),
        ("missing/small", [], "cannot be loaded from acme_kijun:Missing"),
        ("other/small", [], "not a subclass"),
    ],
)
def test_what_a_provider_cannot_do_is_explained(project, model, flags, message):
    judge_with(project, model)
    assert message in project.refused("score", "one.jsonl", *flags)


def test_a_subclass_speaks_a_built_in_protocol_with_its_own_key(project, monkeypatch):
    monkeypatch.setenv("OPENAI_ORG_ID", "made-up-organisation")
    write_outputs(project, 1)
    with LLM(truthful) as llm:
        model_judge(project, llm, 'api_key_env = "ACME_API_KEY"', provider="hosted")
        assert project.report("score", OUTPUTS)["calls"]
    headers = {name.lower(): value for name, value in llm.requests[0].headers.items()}
    assert headers["authorization"] == f"Bearer {KEY}"
    assert "openai-organization" not in headers


def test_no_package_replaces_a_built_in_provider():
    assert provider_class("openai").__module__ == "kijun.providers.openai"


def test_naming_a_provider_imports_no_sdk():
    code = "import sys, kijun.providers; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"openai", "anthropic", "aiohttp", "httpx2"} & set(loaded)
