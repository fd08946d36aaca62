import mimetypes
import re
import socket
import sqlite3
from contextlib import closing

import pytest

from kijun.web.app import ALWAYS, IN_PROJECT
from support import shop
from support.web import App

ROUTES = [
    (method, re.sub(r"{\w+}", "1", path), role) for method, path, role, _ in ALWAYS + IN_PROJECT
]
FORM = {"criterion": "faithful", "queue": "random", "run": 1, "output": 1, "label": "pass"}
FORM |= {"reason": "Because.", "name": "rater-9", "role": "admin", "decision": "approve"}


@pytest.fixture
def app(project):
    shop.start(project, 10, labelled=5)
    return App(project)


def stored(project):
    with closing(sqlite3.connect(project.root / ".kijun/kijun.db")) as database:
        return list(database.iterdump()), sorted(project.root.glob("evals/*"))


def test_without_a_valid_token_no_route_returns_or_changes_data(app, project):
    revoked = app.person("rater-2", "admin")
    project.run("token", "revoke", "rater-2")
    replaced = app.person("rater-3", "admin")
    project.run("token", "add", "rater-3")
    mistyped = app.stranger()
    mistyped.cookies.set("kijun_token_8765", "not-the-token")
    before = stored(project)
    for client in (app.stranger(), mistyped, revoked, replaced):
        for method, path, _ in [*ROUTES, ("GET", "/no/such/page", "")]:
            reply = client.request(method, path, params=FORM, data=FORM)
            assert reply.status_code == 401, path
            assert not re.search("golden|case-0|rater-1|Is every claim", reply.text)
    assert stored(project) == before


def test_a_rater_is_kept_from_every_admin_route(app, project):
    rater, before = app.person("rater-2"), stored(project)
    for method, path, _ in (route for route in ROUTES if route[2] in ("viewer", "admin")):
        assert rater.request(method, path, params=FORM, data=FORM).status_code == 403, path
    assert stored(project) == before


def test_a_viewer_reads_and_changes_nothing(app, project):
    viewer = app.person("viewer-1", "viewer")
    for path in ("/", "/judges", "/releases", "/production", "/runs/1", "/settle"):
        assert 'href="/people"' not in viewer.read(path)
    before = stored(project)
    for method, path, _ in (route for route in ROUTES if route[2] in ("rater", "admin")):
        assert viewer.request(method, path, params=FORM, data=FORM).status_code == 403, path
    assert stored(project) == before


def test_a_rater_reads_others_labels_only_after_giving_their_own(app):
    rater = app.person("rater-2")
    rater.read("/outputs/1", 403, criterion="faithful")
    assert "/outputs/" not in rater.read("/settle")
    rater.submit("/label/next", **FORM)
    page = rater.read("/outputs/1", criterion="faithful")
    assert "rater-1" in page and "zeta-large" not in page and "Your ruling" not in page
    app.count()
    listed = rater.read("/settle")
    assert "/outputs/1?" in listed and "case-000" not in listed
    rater.read("/outputs/1", 403)
    rater.read("/outputs/2", 403, criterion="faithful")


@pytest.mark.parametrize(
    "headers",
    [{"origin": "http://127.0.0.1:9000"}, {"origin": "null"}, {"sec-fetch-site": "same-site"}],
)
def test_a_post_from_another_site_is_refused(app, headers):
    assert app.person("rater-2").post("/label/next", data=FORM, headers=headers).status_code == 403
    assert app.labels().height == 5


def test_a_foreign_host_header_is_refused(app):
    assert app.person("rater-2").get("/label", headers={"host": "other.invalid"}).status_code == 400


def test_the_token_leaves_the_address_for_a_cookie_that_scripts_cannot_read(app):
    reply = app.stranger().get(app.site.link, follow_redirects=False)
    assert reply.headers["location"] == "/"
    assert "HttpOnly" in reply.headers["set-cookie"]
    assert reply.headers["cache-control"] == "no-store"
    policy = reply.headers["content-security-policy"]
    assert "default-src 'none'" in policy and "unsafe" not in policy


def test_the_owner_gives_a_name_first(app):
    owner = app.stranger()
    assert "Who is working?" in owner.read(app.site.link)
    owner.submit("/welcome", status=400, name=" ")
    owner.submit("/welcome", name="評価者 1")
    owner.submit("/label/next", **FORM)
    assert app.labels()["rater"][-1] == "評価者 1"


def test_an_admin_makes_and_revokes_a_link_and_the_store_never_holds_it(app, project):
    admin, rater = app.person("rater-1", "admin"), app.stranger()
    token = re.search(r"token=([\w-]+)", admin.submit("/people", name="rater-2", role="rater"))[1]
    assert "What would you like to label?" in rater.read("/", token=token)
    assert token not in str(stored(project)) + admin.read("/people")
    asked = admin.submit("/people", revoke="rater-2")
    rater.read("/label")
    admin.submit("/people", asked)
    rater.read("/label", 401)
    assert project.report("token", "list")["people"]["rater-2"]["revoked"]


def test_bad_input_gets_a_page_and_stores_nothing(app):
    admin = app.person("rater-2", "admin")
    absent = ["/outputs/999", "/outputs/x", "/outputs/" + "9" * 30, "/runs/7", "/releases/1"]
    absent += ["/releases/bundle", "/judge?name=x&criterion=faithful", "/settle?view=x"]
    absent += ["/settle?page=-1", "/label/next?criterion=faithful&queue=random&run=9"]
    for path in absent:
        assert "no such page" in admin.read(path, 404)
    for change in ({"label": "maybe"}, {"output": 999}, {"step": 2}, {"criterion": "x"}):
        admin.submit("/label/next", status=404, **FORM | change)
    admin.submit("/label/next", status=400, **FORM | {"note": "x" * 4001})
    admin.submit("/label/next", status=413, **FORM | {"note": "x" * 200_000})
    admin.submit("/outputs/1", status=400, **FORM | {"reason": " "})
    assert app.labels().height == 5


def test_a_broken_config_is_explained_until_it_is_mended(app, project):
    admin = app.person("rater-1", "admin")
    project.write("kijun.toml", shop.CONFIG + "typo = 1")
    assert "typo" in admin.read("/judges", 400)
    project.write("kijun.toml", shop.CONFIG.replace("every claim", "each claim"))
    assert "Is each claim" in admin.read("/label")


def test_serve_explains_what_it_cannot_do(project):
    assert "kijun init" in project.refused("serve")
    assert "--bundle" in project.refused("serve", "--bundle", project.write("b.json", "{}"))
    shop.start(project, 2)
    assert "--url" in project.refused("serve", "--host", "0.0.0.0")
    for url in ("kijun.invalid", "https://kijun.invalid/app", "https://kijun.invalid:port"):
        assert "scheme and a host" in project.refused("serve", "--url", url)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "--port" in project.refused("serve", "--port", taken.getsockname()[1])
    assert "has no token" in project.refused("token", "revoke", "rater-9")


def test_the_script_keeps_its_type_whatever_the_system_calls_it(project):
    mimetypes.add_type("text/plain", ".js")  # as Windows' registry may
    shop.start(project, 10, labelled=5)
    reply = App(project).stranger().get("/static/app.js")
    assert reply.headers["content-type"].startswith("text/javascript")
