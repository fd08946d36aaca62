"""What leaves the process, to the judge, the disk and the webhook, holds no personal data."""

import json

import pytest

from kijun.core.workspace import Workspace
from kijun.features.monitor.webhook import format_for
from support.llm import LLM, Raw, verdict
from support.traffic import CONFIG, Production, day, traffic

PLANTED = {
    "email": "planted.one@mailbox.example.org",
    "phone": "+1 415-555-2671",
    "card": "4111 1111 1111 1111",
    "address": "93.184.216.34",
    "key": "sk-proj-Zx81kQm4Vb7Nc2Lp9Rt5Wy3Hd6Fg0JsA",
    "member": "MBR-774411",
    "携帯": "０９０－１２３４－５６７８",
    "郵便": "〒150-0002",
    "個人番号": "1234 5678 9018",
}


def planted(number, **kind):
    english = "Reach me at {email} or {phone}. Card {card}, from {address}, {key}, {member}."
    japanese = "電話は{携帯}、住所は{郵便}、マイナンバーは{個人番号}です。"
    said = (english + japanese).format(**PLANTED)
    return [
        row
        | {
            "id": f"{row['id']}:{PLANTED['email']}",
            "input": said,
            "output": f"{row['output']} I will write to {PLANTED['email']}.",
            "messages": [{"role": "user", "content": [{"type": "text", "text": said}]}],
            "slices": {"account": PLANTED["email"]},
        }
        for row in traffic(number, size=25, style="confidential", **kind)
    ]


def judge(request):
    output = request.shown["output"]
    return verdict("fail" if "wrong" in output else "pass", reason=f"It says: {output}")


@pytest.mark.parametrize("key", ["", "a long and secret passphrase"])
def test_planted_data_reaches_no_request_and_no_byte_of_the_store(project, monkeypatch, key):
    monkeypatch.setenv("KIJUN_KEY", key)
    with LLM(judge) as llm:
        model = f'model = "openai/judge"\n    base_url = "{llm.url}"'
        config = CONFIG.replace('call = "judge:judge"\n    sees = ["output"]', model)
        config = config.replace("[gate.correct]", "[gate.correct]\nanchors = 60")
        production = Production(project)
        production.lock(config.replace("[monitor]", "patterns = ['MBR-\\d{6}']\n[monitor]"))
        production.send(0, rows=planted(0, passing=1.1))
        report = production.send(1, rows=planted(1, passing=0))
    assert report["cause"] == "system"  # so the bridge and the list of failures are covered too

    sent = "".join(json.dumps(request.body, ensure_ascii=False) for request in llm.requests)
    stored = b"".join(path.read_bytes() for path in (project.root / ".kijun").iterdir())
    for value in PLANTED.values():
        assert value not in sent
        assert value not in json.dumps(report, ensure_ascii=False)
        assert value.encode() not in stored
    shown = llm.requests[-1].shown
    assert "<EMAIL_1>" in shown["input"] and "<EMAIL_1>" in shown["output"]
    assert (b"confidential" in stored) == (not key)


def test_a_lock_that_quoted_production_keeps_none_of_it_past_retention(locked):
    project = locked.project
    quoting = "def judge(output): return {'verdict': 'wrong' not in output, 'reason': output}"
    project.write("judge.py", quoting)
    run = locked.send(0, rows=[{"id": "p", "output": "A wrong but confidential one."}])["run"]
    passed = project.write("labels.jsonl", [{"id": "p", "label": "pass"}])
    project.run("add", "labels", passed, "--run", run)
    project.write("kijun.toml", CONFIG.replace("[gate.correct]", "[gate.correct]\nanchors = 60"))
    reason = ["--reason", "So that it is not drawn."]
    lock = project.run("lock", "--baseline", "golden", *reason, "--verbose")
    assert "confidential" in lock.out
    project.run("db", "purge")
    assert b"confidential" not in (project.root / ".kijun" / "kijun.db").read_bytes()


def test_ids_that_were_made_from_texts_go_with_the_texts(settled):
    project = settled.project
    rows = [
        {"input": f"Question {i // 2}?", "output": row["output"], "language": "en"}
        for i, row in enumerate(traffic(20, passing=0.3))
    ]
    report = settled.send(20, rows=rows)

    def held():
        store = Workspace.find(project.root).store
        return store.runs.frame([store.runs.get(report["run"])])

    ids = {*held()["id"], *held()["case_id"]}
    assert report["judges"]["correct"]["first_failed"][0]["id"] in ids
    project.run("db", "purge", "--case", held()["case_id"][0])
    assert held()["id"].is_in(ids).sum() == len(rows) - 2
    project.run("db", "purge")
    stored = b"".join(path.read_bytes() for path in (project.root / ".kijun").iterdir())
    assert not [id for id in ids if id.encode() in stored]
    assert held()["case_id"].n_unique() == len(rows) // 2


def test_the_webhook_gets_numbers_and_no_text(settled, monkeypatch):
    with LLM(lambda request: Raw({})) as hook:
        monkeypatch.setenv("ALERT_HOOK", f"{hook.url}/secret-path")
        settled.configure('webhook_env = "ALERT_HOOK"\nnotify = "alarms"')
        assert settled.send(5)["webhook"] is None
        report = settled.send(6, passing=0.4, style="confidential")
        settled.send(6, passing=0.4, style="confidential")
    [request] = hook.requests
    assert (report["webhook"], request.path) == ("sent", "/v1/secret-path")
    assert (request.body["cause"], request.body["since"]) == ("system", day(6))
    assert request.body["text"].startswith(f"{day(6)}: system. The system got worse")
    assert (
        request.body["judges"]["correct"]["pass_rate"] == report["judges"]["correct"]["pass_rate"]
    )
    for users_own in (b"confidential", b"d6-", b"language"):
        assert users_own not in request.content


def test_teams_gets_a_card_and_its_promise_is_not_called_sent(settled):
    with LLM(lambda request: Raw(b"", 202)) as hook:
        settled.configure(f'webhook = "{hook.url}"\nwebhook_format = "teams"')
        assert settled.send(5)["webhook"] == "accepted"
    body = hook.requests[0].body
    card = body["attachments"][0]["content"]
    assert (card["type"], card["body"][0]["text"]) == ("AdaptiveCard", body["text"])


def test_google_chat_gets_the_text_alone(settled):
    with LLM(lambda request: Raw({})) as hook:
        settled.configure(f'webhook = "{hook.url}"\nwebhook_format = "text"')
        assert settled.send(5)["webhook"] == "sent"
    assert list(hook.requests[0].body) == ["text"]


def test_a_chat_service_is_known_by_its_address():
    """This opens no connection."""
    hosts = [
        "a.japaneast.logic.azure.com:443",
        "a.api.powerplatform.com",
        "chat.googleapis.com",
        "hooks.slack.com",
    ]
    assert [format_for(f"https://{host}/x") for host in hosts] == ["teams", "teams", "text", "json"]


def test_a_failing_webhook_loses_no_period_and_no_secret(settled, monkeypatch):
    with LLM(lambda request: Raw({}, 307, {"location": f"{hook.url}/elsewhere"})) as hook:
        settled.configure(f'webhook = "{hook.url}/secret-path"')
        report = settled.send(5)
    assert (report["cause"], report["webhook"]) == ("noise", "it answered HTTP 307")
    assert len(hook.requests) == 1
    report = settled.send(6)
    assert (report["weighed"], report["webhook"]) == (True, "the request failed with ConnectError")
    assert "secret-path" not in json.dumps(report)


def test_a_webhook_without_its_address_is_refused_before_any_call(locked):
    locked.configure('webhook_env = "ALERT_HOOK"')
    file = locked.project.write("traffic.jsonl", traffic(0))
    assert "ALERT_HOOK is not set" in locked.project.refused("monitor", file)
