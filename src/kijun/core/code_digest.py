"""Finding the user's files that a function depends on, without running it.

Only the files' text and PYTHONPATH are consulted, so every Python version finds the same ones.
"""

import ast
import hashlib
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from os import environ, pathsep, scandir
from os.path import normpath
from pathlib import Path
from unicodedata import normalize

_OUTSIDE = "$PYTHONPATH/"  # stands for a folder outside the project, which differs between machines
_KIJUN = Path(__file__).resolve().parents[1]  # never the user's code, even on PYTHONPATH
_LARGEST = 16 * 2**20  # bytes; a larger file counts only where `reads` names it
_LONGEST = 256  # characters in a path
_UNKNOWN = "*"  # the part of a path that only running the code would tell
# Hidden files, logs and databases differ between machines, and Kijun's own change at each lock.
_NO_INPUT = re.compile(
    r"(^|/)(\.|__pycache__)|\.(log|db|sqlite3?)$|^kijun\.(toml|lock)$"
    r"|^evals/(anchors/|(baseline|best|reviews)\.jsonl$)"
)
_FILE_PATH = re.compile(r"(?:\*/)*((?:[^*\n]+/[^\n]*|[^*\n]+)\.\w+)")
_WRITE_MODE = re.compile(r"[rbt]*[wax+][bt+]*")
_WRITING_METHODS = ("write_text", "write_bytes", "touch", "unlink")
_WRITING_FUNCTIONS = ("FileHandler", "basicConfig", "to_csv", "to_json", "save")
_JOINING = ("Path", "join", "joinpath", "with_name", "glob", "resolve", "str")


def source_digests(root: Path, module: str, reads: Sequence[str] | None) -> dict[str, str]:
    """A digest of `module`, of the user's modules that it imports, and of the files they read.

    `reads` lists those files as patterns. Without it, they are the ones that the code names.
    """
    modules = _modules(root, module)
    roots = [root, *(found.root for found in modules.values())]
    if reads is None:
        named = {path for found in modules.values() for path in found.files(found.paths())}
        written = {path for found in modules.values() for path in found.files(found.written())}
        data = {path for path in named - written if _is_input(_name(path, roots), path)}
    else:
        data = {path for pattern in reads for path in files_matching(root, pattern)}
    return dict(sorted((_name(path, roots), file_digest(path)) for path in {*modules, *data}))


def places_of(root: Path, name: str) -> list[Path]:
    """Where the file that `source_digests` gave this name may be."""
    folders = _python_path() if name.startswith(_OUTSIDE) else [root]
    return [folder / name.removeprefix(_OUTSIDE) for folder in folders]


def files_matching(root: Path, pattern: str) -> list[Path]:
    """The files under `root` whose paths match `pattern`."""
    return [path for path in _matching(root, pattern) if path.is_file()]


def input_files(root: Path, pattern: str, start: Path) -> list[Path]:
    """The project's files that match `pattern` from `start`, and that a function may read."""
    files = filter(Path.is_file, _matching(root, pattern, start))
    return [path for path in files if _is_input(_name(path, [root]), path)]


@dataclass
class _Module:
    """One source file, and the imports and paths that its text shows."""

    project: Path
    root: Path  # the project, or else the folder on PYTHONPATH that holds it
    path: Path

    def __post_init__(self) -> None:
        self._nodes = list(_run_on_import(_parsed(self.path)))
        self._calls = [node for node in self._nodes if isinstance(node, ast.Call)]
        self._values: dict[str, str] = {}
        for node in self._nodes:
            match node:
                case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, value):
                    self._values[name] = self._text_of(value)[:_LONGEST]
        # A path may start from the module's folder, from the project's, or from one between.
        self._folders = [up for up in self.path.parents if up.is_relative_to(self.root)]

    def imports(self, folders: Iterable[Path]) -> Iterator[Path]:
        """The files that its imports lead to, those inside functions included."""
        for node in self._nodes:
            starts, names = folders, []
            match node:
                case ast.Import(aliases):
                    names = [alias.name for alias in aliases]
                case ast.ImportFrom(module, aliases, level):
                    starts = self._folders[level - 1 : level] if level else folders
                    package = f"{module}." if module else ""
                    names = [package + alias.name.replace("*", "__init__") for alias in aliases]
                case ast.Call(args=[name, *_]) if _called(node) in ("import_module", "__import__"):
                    text = self._text_of(name)
                    starts = self._folders[:1] if text.startswith(".") else folders
                    names = [] if text.startswith(_UNKNOWN) else [text.lstrip(".")]
            yield from (path for s in starts for name in names for path in _module_files(s, name))

    def search_path(self) -> Iterator[Path]:
        """The project's folders that it adds to `sys.path`."""
        for call in self._calls:
            match call:
                case ast.Call(ast.Attribute(ast.Attribute(ast.Name("sys"), "path")), [*_, added]):
                    yield from self._find(self._text_of(added).lstrip("*/"))

    def paths(self) -> set[str]:
        """Everything in it that may spell a path."""
        kinds = ast.Constant | ast.JoinedStr | ast.BinOp | ast.Call
        return {self._text_of(node) for node in self._nodes if isinstance(node, kinds)}

    def written(self) -> Iterator[str]:
        """The paths that it writes to, such as a cache. They change with every run."""
        for call in self._calls:
            given = [self._text_of(a) for a in (*call.args, *(k.value for k in call.keywords))]
            owner = self._text_of(getattr(call.func, "value", None))
            if _called(call) in _WRITING_METHODS:
                yield owner
            elif _called(call) in _WRITING_FUNCTIONS:
                yield from given
            elif _called(call) == "open" and any(map(_WRITE_MODE.fullmatch, given)):
                yield from (owner, *given)

    def files(self, paths: Iterable[str]) -> Iterator[Path]:
        """The files that `paths` name. Each needs an extension, and a name or a folder."""
        for path in paths:
            if known := _FILE_PATH.fullmatch(path[:_LONGEST]):
                yield from filter(Path.is_file, self._find(known[1]))

    def _find(self, pattern: str) -> list[Path]:
        near = [path for up in self._folders for path in _matching(self.root, pattern, up)]
        return near if self.root == self.project else near + _matching(self.project, pattern)

    def _text_of(self, node: ast.AST | None) -> str:
        """The string that `node` evaluates to, with a * for each part that is not known."""
        match node:
            case ast.Constant(str(text)):
                return text
            case ast.Name(name):
                return self._values.get(name, _UNKNOWN)
            case ast.FormattedValue(value):
                return self._text_of(value)
            case ast.JoinedStr(parts):
                return "".join(map(self._text_of, parts))
            case ast.BinOp(left, ast.Div() | ast.Add() as operator, right):
                between = "/" if isinstance(operator, ast.Div) else ""
                return self._text_of(left) + between + self._text_of(right)
            case ast.Call(function, args) if _called(node) in _JOINING:
                return "/".join(map(self._text_of, [getattr(function, "value", None), *args]))
        return _UNKNOWN


def _modules(root: Path, name: str) -> dict[Path, _Module]:
    """The module `name`, and all that it imports from the project or through PYTHONPATH."""
    folders = [*dict.fromkeys([root, root / "src", *_python_path()])]
    modules: dict[Path, _Module] = {}
    waiting = [path for folder in folders for path in _module_files(folder, name)]
    while waiting:
        if (path := waiting.pop()) not in modules:
            module = modules[path] = _Module(root, next(filter(path.is_relative_to, folders)), path)
            folders += module.search_path()
            waiting += module.imports(folders)
    return modules


def _python_path() -> list[Path]:
    """The folders on PYTHONPATH, but for those that hold installed packages."""
    entries = filter(None, environ.get("PYTHONPATH", "").split(pathsep))
    folders = (Path(entry).resolve() for entry in entries)
    return [folder for folder in folders if not any(folder.glob("*.dist-info"))]


def _name(path: Path, roots: Sequence[Path]) -> str:
    """Its path from the first of `roots` that holds it. They begin with the project."""
    root = next(filter(path.is_relative_to, roots))
    return ("" if root == roots[0] else _OUTSIDE) + path_in(root, path)


def path_in(root: Path, path: Path) -> str:
    """Its path from `root`, spelled alike on every system."""
    return _composed(path.relative_to(root).as_posix())


def _composed(name: str) -> str:
    return normalize("NFC", name)  # macOS can keep ガ as カ and a mark, and opens it by either name


def _module_files(folder: Path, name: str) -> Iterator[Path]:
    """The files that importing `name` runs: for `a.b`, `a`'s and then `b`'s."""
    parts = name.split(".")
    if folder / parts[0] == _KIJUN:
        return
    for depth in range(1, len(parts) + 1):
        stem = "/".join(parts[:depth])
        yield from files_matching(folder, f"{stem}/__init__.py")
        yield from files_matching(folder, f"{stem}.py")


def _matching(root: Path, pattern: str, start: Path | None = None) -> list[Path]:
    """Like `glob`, but never outside `root`, and minding letter case on every file system."""
    whole = Path(normpath((start or root) / pattern))
    if not whole.is_relative_to(root):
        return []
    found = [root]
    for part in map(_composed, whole.relative_to(root).parts):
        inside = (entry for folder in found if folder.is_dir() for entry in scandir(folder))
        found = [Path(entry) for entry in inside if fnmatchcase(_composed(entry.name), part)]
    return sorted(found)


def _parsed(path: Path) -> ast.AST:
    """The file's syntax tree. That of a broken file is empty: loading it reports the fault."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(path.read_bytes())
    except (SyntaxError, ValueError):
        return ast.Pass()


def _run_on_import(node: ast.AST) -> Iterator[ast.AST]:
    """Every node in the order of the text, but for those under `if __name__ == "__main__"`."""
    match node:
        case ast.If(ast.Compare(ast.Name("__name__"), [ast.Eq()], [ast.Constant("__main__")])):
            children: Iterable[ast.AST] = node.orelse
        case _:
            children = ast.iter_child_nodes(node)
    yield node
    for child in children:
        yield from _run_on_import(child)


def _called(call: ast.Call) -> str:
    return getattr(call.func, "attr", None) or getattr(call.func, "id", "")


def _is_input(name: str, path: Path) -> bool:
    return not _NO_INPUT.search(name) and path.stat().st_size <= _LARGEST


def file_digest(path: Path) -> str:
    """A short digest of a file, whatever its line endings."""
    content = hashlib.sha256()
    with path.open("rb") as file:
        for line in file:
            content.update(line.replace(b"\r\n", b"\n"))
    return content.hexdigest()[:12]
