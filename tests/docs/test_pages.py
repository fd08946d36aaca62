"""Every example in the manual runs. A page runs from top to bottom, in one empty folder.

`<!-- file: NAME -->` or `<!-- append: NAME -->` writes the next block to that file, and
`<!-- not run: REASON -->` skips it. In a console block, `$ ` starts a command, `# exit N` gives its
exit code, and the lines below must appear in what it prints, with `...` for a gap. A command
that ends in `&` is a server: it is ready once it has printed a line, and stops with the page.
"""

import os
import re
import shlex
import subprocess
import sys
from contextlib import ExitStack, chdir
from pathlib import Path
from urllib.parse import unquote

import pytest
from markdown_it import MarkdownIt

from support import REPOSITORY

PAGES = sorted([*REPOSITORY.glob("*.md"), *REPOSITORY.glob("docs/**/*.md")])
DIRECTIVE = re.compile(r"<!-- (file|append|not run): (.+?) -->\s*$")
NEEDS_A_SHELL = re.compile(r"[|<>&;$*]")


def examples(page):
    before = ""
    for token in MarkdownIt().parse(page.read_text(encoding="utf-8")):
        if token.type == "fence":
            found = DIRECTIVE.search(before)
            action, name = found.groups() if found else (token.info.strip(), None)
            if action in ("file", "append", "console", "python"):
                yield action, name, token.content
        before = token.content


def name_of(page):
    return page.relative_to(REPOSITORY).as_posix()


@pytest.fixture
def serve(project):
    with ExitStack() as servers:

        def start(command):
            args = shlex.split(command.removesuffix("&"))
            server = subprocess.Popen(args, cwd=project.root, stdout=subprocess.PIPE, text=True)
            servers.enter_context(server)
            servers.callback(server.kill)
            return server.stdout.readline()

        yield start


@pytest.mark.parametrize("page", [page for page in PAGES if any(examples(page))], ids=name_of)
def test_examples_run(page, project, serve, monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    names = {}
    for action, name, text in examples(page):
        if action == "console":
            for command, shown in commands(text):
                is_server = command.endswith("&")
                printed = serve(command) if is_server else run(command, project, monkeypatch)
                for piece in (piece for line in shown for piece in line.split("...")):
                    assert squeezed(piece) in squeezed(printed), f"$ {command}\nlacks: {piece}"
        elif action == "python":
            with chdir(project.root):
                exec(compile(text, name_of(page), "exec"), names)
        else:
            path = project.root / name
            kept = path.read_text(encoding="utf-8") + "\n" if action == "append" else ""
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(kept + text, encoding="utf-8")


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    text = page.read_text(encoding="utf-8")
    inline = (child for token in MarkdownIt().parse(text) for child in token.children or ())
    targets = {token.attrs.get("href") or token.attrs.get("src") or "" for token in inline}
    local = {unquote(target) for target in targets if "://" not in target}
    assert [target for target in local if not leads_somewhere(page, target)] == []


def leads_somewhere(page, target):
    name, _, heading = target.partition("#")
    path = page.parent / name if name else page
    if not (heading and path.exists()):
        return path.exists()
    titles = re.findall(r"^#+ (.+)", path.read_text(encoding="utf-8"), re.MULTILINE)
    return heading in {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}


@pytest.mark.parametrize("readme", ["README.md", "README.ja.md"])
def test_the_readme_lists_every_page(readme):
    text = (REPOSITORY / readme).read_text(encoding="utf-8").replace(".ja.md", ".md")
    pages = [name_of(page) for page in REPOSITORY.glob("docs/**/*.md")]
    assert [page for page in pages if page.replace(".ja.md", ".md") not in text] == []


def commands(console):
    for entry in re.split(r"^\$ ", console.replace("\\\n", " "), flags=re.MULTILINE)[1:]:
        command, *shown = entry.splitlines()
        yield command, shown


def run(command, project, monkeypatch):
    exits = re.search(r"# exit (\d+)", command)
    code, (program, *args) = int(exits[1]) if exits else 0, shlex.split(command, comments=True)
    if program == "kijun" and not NEEDS_A_SHELL.search(command):
        result = project.run(*args, code=code)
        return result.out + result.err
    if program == "cd":
        project.root /= args[0]
    elif program == "export":
        name = args[0].partition("=")[0]
        monkeypatch.setenv(name, shell(f'{command}\nprintf %s "${name}"', project, code))
    else:
        return shell(command, project, code)
    return ""


def shell(command, project, code):
    done = subprocess.run(["bash", "-c", command], cwd=project.root, capture_output=True, text=True)
    assert done.returncode == code, f"$ {command}\n{done.stdout}{done.stderr}"
    return done.stdout + done.stderr


def squeezed(text):
    return "".join(text.split())
