"""What the GitHub Action adds to `ci gate` and `ci promote`: the artifact and the comment."""

import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import httpx2

from kijun.errors import KijunError
from kijun.features.ci.command import BUNDLE, GATED, NotPromoted
from kijun.features.gate import Decision
from kijun.i18n import Translated, tr
from kijun.records import json_text
from kijun.render.blocks import Block, Headline, Next, Text
from kijun.render.report import Report

_AUTHOR = "github-actions[bot]"
_LONGEST = 60_000  # characters of a report; GitHub takes 65,536 in a comment
_SECRET = re.compile("KEY|TOKEN|SECRET|PASSWORD")  # in the name of a variable
_TIMEOUT = 60  # seconds


class Stopped(Report):
    """An exit 2, for those who read the pull request and not its log."""

    problem: Translated
    fix: Translated

    def blocks(self) -> Iterator[Block]:
        yield Headline(tr("Kijun could not finish, so this says nothing about the release."))
        yield Text(self.problem)
        yield Next(self.fix)


class GitHubJob:
    """The running job. `name` keeps one gate's comment and artifact apart from another's."""

    def __init__(self, name: str, keep: Path) -> None:
        self.name, self.keep = name, keep
        self._event = json_text.loads(Path(_variable("GITHUB_EVENT_PATH")).read_bytes())
        self._repository = _variable("GITHUB_REPOSITORY")
        self._api = f"{_variable('GITHUB_API_URL')}/repos/{self._repository}"
        self._headers = {"Authorization": f"Bearer {_variable('GITHUB_TOKEN')}"}

    def gate(self, run: Callable[[], Decision]) -> Decision:
        """Gate the pull request, from its last evidence, and say on it what came of that."""
        pull = self._event.get("pull_request")
        with self._explained(pull):
            if pull is None or (pull["head"]["repo"] or {}).get("full_name") != self._repository:
                raise KijunError(
                    tr(
                        "Only pull requests from this repository's own branches are gated, since "
                        "GitHub gives a fork no secrets."
                    ),
                    tr("Read the change, push it to a branch here, and open a pull request."),
                )
            if not (self.keep / BUNDLE).exists():  # the cache has dropped it
                self._download(pull, head_branch=pull["head"]["ref"])
            decision = run()
        self._say(pull, decision, self._what_follows(pull, decision))
        return decision

    def promote(self, run: Callable[[], Report]) -> Report:
        """Promote the pull request that this push merged."""
        commit = _variable("GITHUB_SHA")
        pulls = self._request("GET", f"{self._api}/commits/{commit}/pulls").json()
        pull = next((p for p in pulls if p["merged_at"] and p["merge_commit_sha"] == commit), None)
        if pull is None:
            return NotPromoted(why=tr("This push merged no pull request."))
        with self._explained(None):
            self._download(pull, head_sha=pull["head"]["sha"])
            report = run()
        self._say(None, report)
        return report

    @contextmanager
    def _explained(self, pull: Any) -> Iterator[None]:
        try:
            yield
        except KijunError as error:
            self._say(pull, Stopped(problem=error.problem, fix=error.fix))
            raise
        except Exception as error:
            self._say(pull, Stopped(problem=type(error).__name__, fix=tr("See the job's log.")))
            raise

    def _artifact(self, pull: Any) -> str:
        return f"{self.name}-{pull['number']}"

    def _download(self, pull: Any, **of_run: str) -> None:
        """Fetch the newest evidence from such a run. A fork can upload under any name."""

        def is_wanted(artifact: Any) -> bool:
            run = artifact["workflow_run"]
            own = run["head_repository_id"] == run["repository_id"]
            return own and not artifact["expired"] and of_run.items() <= run.items()

        pages = self._pages("actions/artifacts", name=self._artifact(pull))
        found = [artifact for page in pages for artifact in page["artifacts"]]
        newest = max(filter(is_wanted, found), key=lambda a: a["created_at"], default=None)
        if newest:
            with ZipFile(
                BytesIO(self._request("GET", newest["archive_download_url"]).content)
            ) as z:
                z.extractall(self.keep, {BUNDLE, GATED}.intersection(z.namelist()))

    def _what_follows(self, pull: Any, decision: Decision) -> str:
        if decision.outcome == "pass":
            return tr("Once this is merged, the workflow moves the baseline for you.")
        if not decision.approvable:
            return ""
        # not translated: a command
        download = f"gh run download {_variable('GITHUB_RUN_ID')} --name {self._artifact(pull)}"
        return tr(
            "To review it, check out this branch and fetch `{bundle}` with `{download}`. Then push "
            "`evals/reviews.jsonl` alone, and these same answers are decided again.",
            bundle=BUNDLE,
            download=download,
        )

    def _say(self, pull: Any, report: Report, footer: str = "") -> None:
        """Write the job's summary and the comment. A comment that fails changes no outcome."""
        commit = tr("Commit: {sha}", sha=pull["head"]["sha"]) if pull else ""
        parts = _without_secrets(report.render("markdown"))[:_LONGEST], footer, commit
        text = "\n\n".join(filter(None, parts))
        with Path(_variable("GITHUB_STEP_SUMMARY")).open("a", encoding="utf-8") as summary:
            summary.write(text + "\n")
        try:
            if pull:
                self._comment(pull["number"], text)
        except KijunError as error:
            warning = tr("The report is only in the job's summary. {why}", why=error.problem)
            print(f"::warning::{warning}", file=sys.stderr)

    def _comment(self, number: int, text: str) -> None:
        """Other workflows comment under the same account, so a mark tells this gate's apart."""
        mark, path = f"<!-- kijun: {self.name} -->\n", f"issues/{number}/comments"
        comments = (comment for page in self._pages(path) for comment in page)
        own = (c for c in comments if c["body"].startswith(mark) and c["user"]["login"] == _AUTHOR)
        if earlier := next(own, None):
            self._request("PATCH", earlier["url"], json={"body": mark + text})
        else:
            self._request("POST", f"{self._api}/{path}", json={"body": mark + text})

    def _pages(self, path: str, **query: str) -> Iterator[Any]:
        reply = self._request("GET", f"{self._api}/{path}", params={"per_page": 100, **query})
        yield reply.json()
        while following := reply.links.get("next"):
            reply = self._request("GET", following["url"])
            yield reply.json()

    def _request(self, method: str, url: str, **more: Any) -> httpx2.Response:
        try:
            return httpx2.request(
                method, url, headers=self._headers, timeout=_TIMEOUT, follow_redirects=True, **more
            ).raise_for_status()
        except httpx2.HTTPError as error:
            refused = isinstance(error, httpx2.HTTPStatusError) and error.response.status_code
            raise KijunError(
                tr("A request to GitHub failed: {why}.", why=refused or type(error).__name__),
                tr("Check the workflow's `permissions`, then run the job again."),
            ) from None


def _variable(name: str) -> str:
    if not (value := os.environ.get(name)):
        raise KijunError(
            tr("--github needs the variable {name}.", name=name),
            tr("Outside GitHub Actions, leave --github out."),
        )
    return value


def _without_secrets(text: str) -> str:
    """GitHub hides secrets in logs, but not in comments, and a user's error may quote one."""
    for name, value in os.environ.items():
        if _SECRET.search(name) and len(value) >= 12:
            text = re.sub(r"\\?".join(map(re.escape, value)), "***", text)  # Markdown may escape it
    return text
