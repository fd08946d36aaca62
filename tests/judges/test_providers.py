"""What is sent, where to, and with which key."""

import pytest

from support.judging import OUTPUTS, configure, model_judge, number, score, write_outputs
from support.llm import LLM, Error, Raw, Reply, verdict

KEY = "sk-test-0123456789abcdefghij"
NAMED_KEY = 'api_key_env = "OPENAI_API_KEY"'


def sent(project, *entry, **options):
    write_outputs(project, 1)
    with LLM() as llm:
        model_judge(project, llm, *entry, **options)
        assert score(project)["judges"]["good"]["answered"] == 1
    [request] = llm.requests
    return request


def test_openai_is_sent_what_is_configured_and_no_more(project, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    request = sent(project, 'params = { reasoning_effort = "low" }', NAMED_KEY)
    assert (request.path, request.headers["authorization"]) == (
        "/v1/chat/completions",
        f"Bearer {KEY}",
    )
    assert request.body.keys() == {"model", "messages", "reasoning_effort", "response_format"}
    enforced = request.body["response_format"]["json_schema"]
    assert enforced["strict"]
    assert enforced["schema"]["properties"]["verdict"]["enum"] == ["fail", "pass", "review"]


def test_anthropic_is_sent_what_is_configured_and_the_limit_that_it_requires(project, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    params = 'params = { output_config = { effort = "low" } }'
    request = sent(project, params, NAMED_KEY, provider="anthropic")
    assert (request.path, request.headers["authorization"]) == ("/v1/messages", f"Bearer {KEY}")
    assert request.headers["anthropic-version"]
    assert request.body.keys() == {"model", "system", "messages", "max_tokens", "output_config"}
    assert request.body["output_config"]["effort"] == "low"
    assert request.body["output_config"]["format"]["type"] == "json_schema"


def test_structured_output_can_be_left_out(project, protocol):
    body = sent(project, "structured = false", provider=protocol).body
    assert not body.keys() & {"response_format", "output_config"}


def test_azure_with_and_without_an_api_version(project, monkeypatch):
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", KEY)
    write_outputs(project, 1)
    configure(project, 'model = "azure/my-deployment"')
    with LLM() as llm:
        monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", llm.url.removesuffix("/v1"))
        score(project)
        monkeypatch.setenv("OPENAI_API_VERSION", "2024-10-21")
        score(project, "--fresh")
    current, dated = llm.requests
    assert (current.path, current.model) == ("/openai/v1/chat/completions", "my-deployment")
    assert dated.path == "/openai/deployments/my-deployment/chat/completions?api-version=2024-10-21"
    assert dated.headers["api-key"] == KEY


def test_a_judge_may_have_a_key_of_its_own(project, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-for-another-provider")
    monkeypatch.setenv("GEMINI_API_KEY", KEY)
    request = sent(project, 'api_key_env = "GEMINI_API_KEY"')
    assert request.headers["authorization"] == f"Bearer {KEY}"


def test_a_token_in_an_address_is_sent_and_never_shown(project, protocol):
    write_outputs(project, 1)
    with LLM(lambda request: Error(401, request.path)) as llm:
        address = f"{llm.url}?code=a-long-token"
        configure(project, f'model = "{protocol}/judge"', f'base_url = "{address}"')
        said = project.refused("score", OUTPUTS)
    assert llm.requests[0].path.endswith("?code=a-long-token")
    assert "a-long" not in said


@pytest.mark.parametrize("path", ["", "/", "/v1", "/v1/", "/a%20b/v1"])
def test_an_address_may_have_any_path_or_none(project, path):
    write_outputs(project, 1)
    with LLM(lambda request: verdict("pass")) as llm:
        address = f"http://127.0.0.1:{llm.port}{path}"
        configure(project, 'model = "openai/judge"', f'base_url = "{address}"')
        score(project)
    assert llm.requests[0].path == path.rstrip("/") + "/chat/completions"


def test_anthropics_thinking_is_not_read(project):
    content = [
        {"type": "thinking", "thinking": verdict("pass").text},
        {"type": "text", "text": verdict("fail").text},
    ]
    usage = {"input_tokens": 5, "cache_read_input_tokens": 900, "output_tokens": 7}
    with LLM(lambda request: Raw({"content": content, "usage": usage})) as llm:
        model_judge(project, llm, provider="anthropic")
        write_outputs(project, 1)
        report = score(project)
    assert report["judges"]["good"]["labels"] == {"fail": 1}
    assert report["tokens"] == {"input": 905, "output": 7}


def test_a_missing_key_is_refused_before_any_judge_is_paid(project):
    write_outputs(project, 3)
    with LLM() as llm:
        other = ('criterion = "good"', 'model = "openai/judge"', f'base_url = "{llm.url}"')
        model_judge(project, llm, "[judges.other]", *other, 'api_key_env = "KIJUN_TEST_KEY"')
        assert "KIJUN_TEST_KEY is not set" in project.refused("score", OUTPUTS)
        assert score(project, "--dry-run")["planned"]["calls"] == 6
    assert llm.requests == []


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ('base_url = "127.0.0.1:8080"', "no valid address"),
        (f'params = {{ api_key = "{KEY}" }}', "params holds a key"),
        (f'base_url = "http://me:{KEY}@127.0.0.1:1/v1"', "holds a user or a password"),
        ("params = { stream = true }", "may not set stream"),
        ("params = { n = 3 }", "--repeats"),
    ],
)
def test_a_bad_entry_is_refused(project, entry, message):
    write_outputs(project, 1)
    configure(project, 'model = "openai/judge"', entry)
    said = project.refused("score", OUTPUTS)
    assert message in said
    assert KEY not in said


def test_a_key_that_the_server_echoes_is_shown_and_stored_nowhere(
    project, protocol, monkeypatch, caplog
):
    monkeypatch.setenv(f"{protocol.upper()}_API_KEY", KEY)
    echoes = {
        1: Error(500, f"Bad call with {KEY}"),
        2: Reply(f"Your key is {KEY}"),
        3: verdict("fail", KEY, model=KEY, fingerprint=KEY),
    }
    write_outputs(project, 6)
    with LLM(lambda request: echoes.get(number(request), "pass")) as llm:
        model_judge(project, llm, f'api_key_env = "{protocol.upper()}_API_KEY"', provider=protocol)
        project.run("add", "outputs", OUTPUTS, "--run", "v1")
        results = [project.run("score", "v1", "--format", form) for form in ("json", "html")]
        results += [project.run("trace", "v1", n, "--format", "json") for n in echoes]
        llm.answer = lambda request: Error(401, f"Incorrect API key: {KEY}")
        results.append(project.run("score", "v1", "--fresh", code=2))
    shown = caplog.text + "".join(result.out + result.err for result in results)
    assert "[hidden]" in shown
    assert KEY not in shown
    assert not any(KEY.encode() in f.read_bytes() for f in project.root.rglob("*") if f.is_file())
