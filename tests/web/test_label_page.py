"""The label that is stored is the one that a person meant: in Chromium, on one real server."""

import http.client
import json
import socket
import ssl
import threading
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from playwright.sync_api import expect

from kijun.core.workspace import Workspace
from kijun.features.ingest.outputs import store_outputs
from kijun.files.options import ReadOptions
from kijun.records.outputs import Run
from support import shop
from support.browser import chromium, violations
from support.project import Folder
from support.web import serving

expect.set_options(timeout=30_000)

CRITERIA = """
[labelling]
show = ["task_rubric"]

[criteria.helpful]
question = "How helpful is it?"
scale = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10]

[criteria.better]
question = "Which is better?"
subject = "pair"

[criteria.needed]
question = "Was this call needed?"
subject = "step"
"""
PHONE = {"width": 375, "height": 667}


class Served:
    """One project and server for all these tests. Each adds a run and people of its own."""

    def __init__(self, project, link, browser):
        self.project, self.link, self.browser = project, link, browser
        self.address = link.partition("/?")[0]
        self.store = Workspace.find(project.root).store
        self.faults = []

    def add(self, name, rows):
        self.project.run("add", "outputs", self.project.write("rows.jsonl", rows), "--run", name)
        return self.store.runs.get(name)

    def link_of(self, name, role="rater"):
        return self.project.report("token", "add", name, "--role", role, "--url", self.address)[
            "link"
        ]

    def enter(self, name, role="rater"):
        page = self.browser.new_context(base_url=self.address).new_page()
        page.on("pageerror", lambda error: self.faults.append(error))
        page.goto(self.link_of(name, role))
        return page

    def labels(self, run, *columns, kind="person"):
        return self.store.ratings.frame(kind=kind, runs=[run]).select(columns).rows()


@pytest.fixture(scope="module")
def shared_server():
    with ExitStack() as stack:
        yield stack, []


@pytest.fixture
def served(shared_server, tmp_path_factory):
    stack, started = shared_server
    if not started:  # here, where the environment has been cleaned
        project = Folder(tmp_path_factory.mktemp("served"))
        shop.start(project, 2, config=shop.CONFIG + CRITERIA)
        link, browser = stack.enter_context(serving(project)), stack.enter_context(chromium())
        started.append(Served(project, link, browser))
    yield started[0]
    for context in started[0].browser.contexts:
        context.close()
    assert started[0].faults == []


def ask(page, run, criterion="faithful", queue="random"):
    page.goto(f"/label/next?criterion={criterion}&queue={queue}&run={run.key}")


def press(page, keys):
    page.evaluate("sessionStorage.clear()")  # or it could be taken for a double press
    with page.expect_navigation():
        page.keyboard.type(keys)


def click(page, name, role="button"):
    with page.expect_navigation():
        page.get_by_role(role, name=name).first.click()


def on_screen(page):
    field = page.locator("[name=output]")
    return int(field.input_value()) if field.count() else None


def reload_until(page, path, selector):
    """On a busy machine, a page may come before the figures behind it."""
    for _ in range(100):
        page.goto(path)
        if page.locator(selector).count():
            return
    pytest.fail(f"{path} never showed {selector}")


def test_a_blind_label_stands_once_the_verdicts_were_read(served):
    run = served.add("blind", shop.answers(5))
    served.project.run("score", "blind")
    page = served.enter("blind-rater")
    ask(page, run, queue="informative")
    first = []
    for _ in range(2):
        first.append(on_screen(page))
        press(page, "f")
    left_open = page.context.new_page()
    ask(left_open, run, queue="informative")
    reload_until(page, "/settle?view=judge&judge=faithful", "tbody a")
    press(left_open, "u")
    expect(left_open.get_by_role("button", name="Undo")).to_be_disabled()

    ask(page, run)
    while key := on_screen(page):
        assert key not in first
        press(page, "p")
    stored = served.labels(run, "output", "label", "queue")
    assert {key for key, label, _ in stored if label == "fail"} == set(first)
    assert [queue for *_, queue in stored] == ["random"] * 5  # the draw has passed them all


def test_a_label_after_a_verdict_is_marked_and_tests_no_judge(served):
    run = served.add("seen", shop.answers(1, system="seen"))
    served.project.run("score", "seen")
    page = served.enter("seen-admin", "admin")
    ask(page, run)
    key = on_screen(page)
    page.goto(f"/outputs/{key}")
    ask(page, run)
    expect(page.get_by_text("Your label will be marked")).to_be_visible()
    press(page, "p")
    expect(page.get_by_text("This queue is done")).to_be_visible()
    assert served.labels(run, "label") == []
    assert served.labels(run, "label", kind="unblinded") == [("pass",)]
    assert "There is no label" in served.project.run("calibrate", "--run", "seen", code=4).out
    page.goto(f"/outputs/{key}")
    expect(page.get_by_text("so it tests no judge")).to_be_visible()


def test_an_old_form_cannot_replace_a_blind_label(served):
    run = served.add("old form", shop.answers(1, system="old"))
    page = served.enter("old-rater")
    old = page.context.new_page()
    for tab in (page, old):
        ask(tab, run)
    press(page, "f")
    page.goto(f"/outputs/{on_screen(old)}?criterion=faithful")
    press(old, "p")
    assert served.labels(run, "label") == [("fail",)]
    assert served.labels(run, "label", kind="unblinded") == [("pass",)]


def test_the_key_is_the_label(served):
    run = served.add("keys", shop.answers(5))
    page = served.enter("keys-rater")
    ask(page, run, "helpful")
    for keys in ("7", "0", "10", "1"):
        press(page, keys)
    ask(page, run)
    press(page, "1p")
    assert served.labels(run, "label") == [("7",), ("0",), ("10",), ("1",), ("pass",)]


def test_a_form_is_never_stored_under_another_person(served):
    run = served.add("tabs", shop.answers(2))
    page = served.enter("first-rater")
    ask(page, run)
    other = page.context.new_page()
    other.goto(served.link_of("second-rater"))
    press(page, "p")
    expect(page.get_by_text("that page was opened by first-rater")).to_be_visible()
    assert served.labels(run, "rater") == []
    click(other, "Sign out")
    assert other.goto("/label").status == 401


def test_a_double_click_gives_one_label(served):
    run = served.add("clicks", shop.answers(3))
    page = served.enter("quick-rater")
    ask(page, run)
    now = datetime.now(UTC)
    box = page.get_by_role("button", name="Pass").bounding_box()

    def click_after(milliseconds):
        page.clock.set_fixed_time(now + timedelta(milliseconds=milliseconds))
        page.mouse.click(box["x"] + 10, box["y"] + 10)

    with page.expect_navigation():
        click_after(0)
    second = on_screen(page)
    click_after(450)
    page.reload()
    assert on_screen(page) == second and len(served.labels(run, "label")) == 1
    with page.expect_navigation():
        click_after(1500)
    assert len(served.labels(run, "label")) == 2


def test_a_note_survives_undo_and_skip_and_names_a_pairs_sides(served):
    run = served.add("pair", [{"id": "p", "output_a": "the worse", "output_b": "the better"}])
    page = served.enter("noting-rater")
    page.set_viewport_size(PHONE)
    ask(page, run, "better")
    note = page.get_by_label("Note")
    assert note.bounding_box()["width"] > 280
    note.fill("The first is shorter.")
    note.blur()
    for keys in "s1u":
        press(page, keys)
    expect(note).to_have_value("The first is shorter.")
    first, second = "AB" if "worse" in page.locator(".answer").first.inner_text() else "BA"
    press(page, "1")
    assert served.labels(run, "label", "reason") == [
        (first, f"The first is shorter. (1 = {first}, 2 = {second})")
    ]


def test_a_key_pressed_while_composing_japanese_labels_nothing(served):
    run = served.add("composing", shop.answers(1))
    page = served.enter("評価者")
    ask(page, run)
    method = page.context.new_cdp_session(page)
    page.keyboard.press("n")
    method.send("Input.imeSetComposition", {"text": "ふ", "selectionStart": 1, "selectionEnd": 1})
    # Escape cancels a conversion. If it left the note, the next letters would be labels.
    for key in ("Escape", "f", "p"):
        method.send("Input.dispatchKeyEvent", {"type": "rawKeyDown", "key": key})
    method.send("Input.insertText", {"text": "不正確"})
    expect(page.get_by_label("Note")).to_be_focused()
    assert served.labels(run, "label") == []
    page.keyboard.press("Escape")
    press(page, "f")
    assert served.labels(run, "label", "reason") == [("fail", "不正確")]


def called(number, tool, result):
    call = {"id": f"c{number}", "type": "function", "function": {"name": tool, "arguments": "{}"}}
    return [
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": f"c{number}", "content": result},
    ]


def test_settle_gives_a_rater_no_id_and_no_later_step(served):
    messages = [*called(1, "find", "found"), *called(2, "cancel", "done")]
    messages.append({"role": "assistant", "content": "It is cancelled."})
    run = served.add("agent", [{"id": "zeta-1", "messages": messages}])
    other = served.project.write("l.jsonl", [{"id": "zeta-1", "step": 1, "label": "fail"}])
    served.project.run("add", "labels", other, "--run", "agent", "--criterion", "needed")
    page = served.enter("step-rater")
    ask(page, run, "needed")
    press(page, "p")
    reload_until(page, "/settle?criterion=needed", "tbody a")
    listed = page.content()
    click(page, "Read it", "link")
    expect(page.get_by_text("calls find")).to_be_visible()
    assert not [word for word in ("zeta", "cancel") if word in listed + page.content()]


def test_flagged_outputs_are_mixed_with_the_random_sample(served):
    workspace = Workspace.find(served.project.root)
    store_outputs(workspace, Run("period", "production"), shop.answers(8), ReadOptions())
    run = served.store.runs.get("period")
    keys = served.store.runs.frame([run])["output"].to_list()
    served.store.queues.add("production", dict.fromkeys(keys[:4], "failed by faithful"))
    served.store.queues.add("random", dict.fromkeys(keys[4:], "drawn at random"))
    page = served.enter("live-rater")
    assert "flagged" not in page.content().lower()
    ask(page, run, queue="production")
    while on_screen(page):
        press(page, "p")
    stored = served.labels(run, "output", "queue")
    assert sorted(stored) == list(zip(keys, ["production"] * 4 + ["random"] * 4, strict=True))
    assert len({queue for _, queue in stored[:4]}) == 2


def test_raters_are_pointed_at_a_set_and_answer_all_its_criteria_in_one_reading(served):
    run = served.add("this week", shop.answers(3))
    admin = served.enter("asking-admin", "admin")
    admin.goto("/label")
    row = admin.locator(".offer").first.locator("li", has_text="this week")
    if not row.is_visible():
        admin.locator(".offer").first.get_by_text("more").click()
    row.get_by_text("Point raters here").click()
    click(admin, "Random")
    page = served.enter("asked-rater")
    expect(page.locator(".wanted")).to_contain_text(f"Set {run.key} · 3 outputs left")
    click(page, "Start labelling", "link")
    press(page, "p8")
    press(page, "u")
    assert served.labels(run, "label") == []
    page.get_by_role("radio", name="Fail").check()
    page.get_by_role("button", name="Save").click()  # with a question still open
    page.get_by_role("radio", name="10").check()
    click(page, "Save")
    assert served.labels(run, "criterion", "label", "queue") == [
        ("faithful", "fail", "random"),
        ("helpful", "10", "random"),
    ]
    expect(page.get_by_text("2 outputs left")).to_be_visible()
    assert violations(page) == []
    admin.reload()
    expect(admin.locator(".wanted")).to_contain_text("this week · 2 outputs left")
    click(admin, "Stop asking")
    expect(admin.locator(".wanted")).to_have_count(0)


def test_documents_and_tool_results_can_be_read_on_a_phone(served):
    documents = [
        {"title": "返品規定", "text": "30日以内。" * 200 + "The end."},
        {"page_content": "Ships in a day.", "metadata": {"source": "faq.md", "page": 3}},
    ]
    image = {"type": "image", "source": {"type": "base64", "data": "QUJD" * 50}}
    messages = [
        {"role": "user", "content": "Where is my order?"},
        *called(1, "find", json.dumps({"city": "東京", "order": 10**24 + 1, "cut": "\ud83d"})),
        *called(2, "look", [{"type": "text", "text": "The parcel:"}, image]),
        *called(3, "list", json.dumps(list(range(500)))),
        *called(4, "cancel", "done"),
    ]
    row = {"id": "r", "context": documents, "messages": messages, "task_rubric": "Be quick."}
    run = served.add("reading", [row])
    page = served.enter("reading-rater")
    page.set_viewport_size(PHONE)
    ask(page, run, "needed")
    for _ in range(3):
        press(page, "p")
    expect(page.locator("[aria-current=step]")).to_be_in_viewport()
    expect(page.locator("h1")).to_be_in_viewport()
    expect(page.locator(".in-sight")).to_contain_text("Where is my order?")
    found, looked, listed = page.locator(".result .quote").all()
    assert '{\n  "city": "東京",\n  "order": 1000000000000000000000001,' in found.inner_text()
    assert looked.inner_text() == "The parcel:\n[image]"
    expect(listed).to_be_hidden()
    expect(page.get_by_text("Be quick.")).to_be_visible()
    assert page.locator(".documents b").all_inner_texts() == ["[1] 返品規定", "[2] faq.md"]
    expect(page.get_by_text("The end.")).to_be_hidden()
    page.get_by_text("[1] 返品規定").click()
    expect(page.get_by_text("The end.")).to_be_visible()


def test_team_asks_before_it_ends_a_link(served):
    page = served.enter("team-admin", "admin")

    def works(link):
        return served.browser.new_context().request.get(link).ok

    page.goto("/people")
    page.get_by_label("Name").fill("new-viewer")
    page.get_by_label("Role").select_option("viewer")
    click(page, "Make a link")
    first = page.locator(".secret").input_value()
    page.reload()
    assert works(first)
    click(page, "Replace")
    second = page.locator(".secret").input_value()
    page.reload()
    assert works(second) and not works(first)
    page.goto("/people")
    click(page, "Revoke the link of new-viewer")
    assert works(second)
    click(page, "Revoke")
    assert not works(second)


@contextmanager
def https_proxy(folder, upstream):
    """A proxy on loopback that ends TLS and, as nginx does by default, rewrites `Host`."""

    class Forward(BaseHTTPRequestHandler):
        def do_GET(self):
            body = self.rfile.read(int(self.headers.get("content-length", 0)))
            headers = {name: v for name, v in self.headers.items() if name.lower() != "host"}
            connection = http.client.HTTPConnection("127.0.0.1", upstream)
            connection.request(self.command, self.path, body, headers)
            reply = connection.getresponse()
            self.send_response_only(reply.status)
            for name, value in reply.getheaders():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(reply.read())
            connection.close()

        do_POST = do_GET

    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=localhost")
    unsigned = x509.CertificateBuilder(name, name, key.public_key(), 1, now, now + timedelta(1))
    pem = serialization.Encoding.PEM
    (folder / "proxy.pem").write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        + unsigned.sign(key, hashes.SHA256()).public_bytes(pem)
    )
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(folder / "proxy.pem")
    with ThreadingHTTPServer(("127.0.0.1", 0), Forward) as server:
        server.socket = tls.wrap_socket(server.socket, True, do_handshake_on_connect=False)
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield f"https://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def test_it_serves_behind_an_https_proxy(served, tmp_path):
    run = served.add("proxied", shop.answers(2))
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with (
        https_proxy(tmp_path, port) as address,
        serving(served.project, "--port", port, "--url", address) as link,
    ):
        context = served.browser.new_context(base_url=address, ignore_https_errors=True)
        page = context.new_page()
        page.goto(link)
        page.get_by_label("Name").fill("proxied-admin")
        click(page, "Continue")
        ask(page, run)
        press(page, "p")
        assert page.url.startswith(f"{address}/label/next")
        assert served.labels(run, "rater", "label") == [("proxied-admin", "pass")]
        assert [cookie["secure"] for cookie in context.cookies()] == [True, True]
        page.goto("/people")
        page.get_by_label("Name").fill("proxied-rater")
        click(page, "Make a link")
        assert page.locator(".secret").input_value().startswith(f"{address}/?token=")
        click(page, "Sign out")
        assert context.cookies() == []
