"""Company networks: judges and systems behind a proxy, or with a private certificate."""

import ssl
import subprocess

import pytest

from support.llm import LLM, Raw, _Handler

COMMANDS = [("score", "a.jsonl"), ("generate", "cases.jsonl", "--system", "s", "--run", "r")]
pytestmark = pytest.mark.parametrize("command", COMMANDS, ids=["judge", "system"])


@pytest.fixture(autouse=True)
def no_proxy_yet(monkeypatch):
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)


def set_up(project, url):
    project.write("cases.jsonl", [{"id": "a", "input": "A question."}])
    project.write("a.jsonl", [{"id": "a", "input": "A question.", "output": "An answer."}])
    judge = f'[judges.good]\nmodel = "openai/m"\nbase_url = "{url}"\n'
    project.write(
        "kijun.toml", f'[criteria.good]\nquestion = "Good?"\n{judge}[systems.s]\nurl = "{url}"\n'
    )


def answer(request):
    return "pass" if "model" in request.body else Raw({"output": "An answer."})


@pytest.mark.parametrize("exempt", [False, True])
def test_the_proxy_is_used_unless_the_host_is_exempt(project, monkeypatch, command, exempt):
    with LLM(answer) as server, LLM(answer) as proxy:
        monkeypatch.setenv("HTTP_PROXY", f"http://127.0.0.1:{proxy.port}")
        monkeypatch.setenv("NO_PROXY", "127.0.0.1" if exempt else "")
        set_up(project, server.url)
        project.run(*command)
    assert (len(server.requests), len(proxy.requests)) == ((1, 0) if exempt else (0, 1))


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_a_proxy_that_refuses_is_named_without_its_password(project, monkeypatch, command, scheme):
    monkeypatch.setattr(_Handler, "do_CONNECT", _Handler.do_POST, raising=False)
    with LLM(lambda request: Raw(b"", 407)) as proxy:
        monkeypatch.setenv(f"{scheme}_proxy", f"http://me:made-up@127.0.0.1:{proxy.port}")
        set_up(project, proxy.url.replace("http", scheme))
        message = project.refused(*command)
    assert "HTTPS_PROXY" in message
    assert "made-up" not in message


def test_an_untrusted_certificate_is_named(project, tmp_path, command):
    key, certificate = tmp_path / "key", tmp_path / "certificate"
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=t"
    subprocess.run([*make.split(), "-keyout", key, "-out", certificate], check=True)
    context, server = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), LLM(answer)
    context.load_cert_chain(certificate, key)
    server._server.socket = context.wrap_socket(server._server.socket, server_side=True)
    with server:
        set_up(project, server.url.replace("http", "https"))
        assert "SSL_CERT_FILE" in project.refused(*command)
