"""A stand-in for GitHub: a real git remote, the REST API on loopback, and a runner for the Action.

The Action's scripts run in bash, as written. The three actions that it uses are imitated.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import yaml

from support.project import Folder
from support.releases import git

REPOSITORY = "team/shop"
BOT = {"login": "github-actions[bot]"}


@dataclass
class Job:
    code: int
    log: str
    summary: str


class GitHub:
    def __init__(self, root):
        self.root, self._ids = root, count(1)
        self.remote = root / "remote.git"
        git(Folder(root), "init", "-q", "--bare", "-b", "main", self.remote)
        self.pulls, self.comments, self.artifacts, self.caches = {}, [], [], {}
        self.checks = {}  # the last exit code, by commit
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Api)
        self._server.github = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def check(self, branch, fork=False, **env):
        """Run the Action on the branch's pull request, as merged into main."""
        new = {"number": len(self.pulls) + 1, "merged_at": None, "merge_commit_sha": None}
        pull, clone = self.pulls.setdefault(branch, new), self._clone()
        repo = {"full_name": "other/shop" if fork else REPOSITORY}
        pull["head"] = {"ref": branch, "sha": _sha(clone, f"origin/{branch}"), "repo": repo}
        git(clone, "merge", "-q", "--no-ff", "--no-edit", f"origin/{branch}")
        job = self._run(clone, "pull_request", pull, env | {"GITHUB_BASE_REF": "main"})
        self.checks[pull["head"]["sha"]] = job.code
        return job

    def merge(self, branch):
        """Merge, as the required check allows, and run the Action on that push."""
        clone = self._clone()
        assert self.checks[_sha(clone, f"origin/{branch}")] == 0, "the check is red"
        git(clone, "merge", "-q", "--no-ff", "--no-edit", f"origin/{branch}")
        git(clone, "push", "-q")
        self.pulls[branch] |= {"merged_at": "now", "merge_commit_sha": _sha(clone, "HEAD")}
        return self._run(clone, "push", None, {"GITHUB_REF": "refs/heads/main"})

    def comments_on(self, branch):
        return [c["body"] for c in self.comments if c["number"] == self.pulls[branch]["number"]]

    def add_comment(self, number, body, user=BOT):
        url = f"{self.url}/repos/{REPOSITORY}/issues/comments/{len(self.comments)}"
        self.comments.append({"number": number, "body": body, "user": user, "url": url})

    def download(self, folder):
        shutil.unpack_archive(self.artifacts[-1]["file"], folder)
        return folder / "bundle.json"

    def _clone(self):
        path = self.root / f"job-{next(self._ids)}" / "checkout"
        git(Folder(self.root), "clone", "-q", self.remote, path)
        return Folder(path)

    def _run(self, clone, event, pull, env):
        temp, run = clone.root.parent, str(next(self._ids))
        action = yaml.safe_load((clone.root / ".github/actions/kijun/action.yml").read_text())
        context = {f"inputs.{name}": about["default"] for name, about in action["inputs"].items()}
        context |= {"runner.temp": temp, "github.token": "job-token", "github.run_id": run}
        context |= {"github.event.number": pull and pull["number"], "github.run_attempt": 1}

        def filled(values):
            def fill(text):
                return re.sub(r"\$\{\{ (\S+) }}", lambda m: str(context[m[1]]), str(text))

            return {key: fill(value) for key, value in values.items()}

        (temp / "event.json").write_text(json.dumps({"pull_request": pull} if pull else {}))
        (temp / "summary.md").touch()
        env = os.environ | env | {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "CI": "true",
            "RUNNER_TEMP": str(temp),
            "GITHUB_API_URL": self.url,
            "GITHUB_REPOSITORY": REPOSITORY,
            "GITHUB_RUN_ID": run,
            "GITHUB_SHA": _sha(clone, "HEAD"),
            "GITHUB_EVENT_PATH": str(temp / "event.json"),
            "GITHUB_STEP_SUMMARY": str(temp / "summary.md"),
        }  # fmt: skip
        code, log = 0, ""
        for step in action["runs"]["steps"]:
            condition = r"(always\(\) && )?github.event_name (==|!=) '(\w+)'"
            always, sign, named = re.fullmatch(condition, step["if"]).groups()
            if (code and not always) or (event == named) != (sign == "=="):
                continue
            if "uses" in step:
                self._imitate(step["uses"].partition("@")[0], filled(step["with"]), pull)
                continue
            assert "${{" not in step["run"], "nothing may be interpolated into a script"
            done = subprocess.run(
                ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]],
                cwd=clone.root / filled(step)["working-directory"],
                env=env | filled(step["env"]),
                capture_output=True,
                text=True,
            )
            code, log = done.returncode, log + done.stdout + done.stderr
        return Job(code, log, (temp / "summary.md").read_text())

    def _imitate(self, action, given, pull):
        path = Path(given["path"])
        if action == "actions/cache/restore":
            if found := [v for k, v in self.caches.items() if k.startswith(given["restore-keys"])]:
                shutil.copytree(found[-1], path)
        elif action == "actions/cache/save":
            if path.exists():
                self.caches[given["key"]] = path
        elif path.exists():
            assert action == "actions/upload-artifact"
            id, head = len(self.artifacts), pull["head"]
            run = {"head_sha": head["sha"], "head_branch": head["ref"]}
            artifact = {
                "name": given["name"],
                "expired": False,
                "created_at": f"{id:04}",
                "archive_download_url": f"{self.url}/repos/{REPOSITORY}/actions/artifacts/{id}/zip",
                "workflow_run": run | {"repository_id": 1, "head_repository_id": 1},
                "file": shutil.make_archive(path, "zip", path),
            }
            self.artifacts.append(artifact)


def _sha(clone, ref):
    return git(clone, "rev-parse", ref).decode().strip()


class _Api(BaseHTTPRequestHandler):
    def answer(self):
        assert self.headers["Authorization"] == "Bearer job-token"
        github, url, link = self.server.github, urlsplit(self.path), ""
        query = {name: values[0] for name, values in parse_qs(url.query).items()}
        sent = json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "{}")
        match self.command, *url.path.removeprefix(f"/repos/{REPOSITORY}/").split("/"):
            case "GET", "issues", number, "comments":  # one to a page
                found = [c for c in github.comments if c["number"] == int(number)]
                page = int(query.get("page", 0))
                body = found[page : page + 1]
                if found[page + 1 :]:
                    link = f'<{github.url}{url.path}?page={page + 1}>; rel="next"'
            case "POST", "issues", number, "comments":
                body = github.add_comment(int(number), sent["body"])
            case "PATCH", "issues", "comments", id:
                body = github.comments[int(id)].update(sent)
            case "GET", "commits", sha, "pulls":
                body = [p for p in github.pulls.values() if p["merge_commit_sha"] == sha]
            case "GET", "actions", "artifacts":
                body = {"artifacts": [a for a in github.artifacts if a["name"] == query["name"]]}
            case "GET", "actions", "artifacts", id, "zip":
                body = Path(github.artifacts[int(id)]["file"]).read_bytes()
        self.send_response(200)
        self.send_header("Link", link)
        self.end_headers()
        self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

    do_GET = do_POST = do_PATCH = answer

    def log_message(self, *_):
        pass
