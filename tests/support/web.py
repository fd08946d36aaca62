"""The web app, as people reach it: in this process, or as the real `kijun serve`."""

import html
import re
from contextlib import contextmanager

from starlette.testclient import TestClient

from kijun.core.workspace import Workspace
from kijun.web.app import create_app
from kijun.web.site import Site

ADDRESS = "http://127.0.0.1:8765"  # nothing listens: the client calls the app directly


class Person(TestClient):
    def read(self, path, status=200, **query):
        reply = self.get(path, params=query or None)
        assert reply.status_code == status, reply.text
        return reply.text

    def submit(self, path, page="", status=200, **fields):
        """Posts the hidden fields of `page` too, as its form would."""
        reply = self.post(path, data=hidden(page) | fields)
        assert reply.status_code == status, reply.text
        return reply.text

    def ask(self, queue="random", criterion="faithful", run=1):
        return self.read("/label/next", criterion=criterion, queue=queue, run=run)

    def answer(self, page, **fields):
        return self.submit("/label/next", page, **fields)


class App:
    def __init__(self, project):
        self.project = project
        self.site = Site(Workspace.find(project.root), ADDRESS, None)
        self._app = create_app(self.site)

    def stranger(self):
        return Person(self._app, ADDRESS)

    def person(self, name, role="rater"):
        client = self.stranger()
        client.read(self.project.report("token", "add", name, "--role", role)["link"])
        return client

    def count(self):
        """Waits for the figures, which pages do for only a moment."""
        assert self.site.labelling().summaries(60)[1]

    def labels(self):
        return self.site.labelling().store.ratings.frame(kind="person")


def hidden(page):
    found = re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', page)
    return {name: html.unescape(value) for name, value in found}


def links(page, start="/"):
    found = (html.unescape(link) for link in re.findall(r'<a [^>]*href="([^"]+)"', page))
    return [link for link in found if link.startswith(start)]


@contextmanager
def serving(project, *args):
    """The link that the command prints."""
    with project.start("serve", "--port", 0, *args) as server:
        try:
            link = next((line.strip() for line in server.stdout if "?token=" in line), None)
            assert link, server.stderr.read()
            yield link
        finally:
            server.terminate()
        assert server.stderr.read() == ""
