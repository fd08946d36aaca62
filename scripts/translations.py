"""Bring the Japanese catalogue up to date with the code, compile it, and list what it lacks.

Run `python scripts/translations.py` after changing a message, fill in the empty entries of
src/kijun/i18n/ja.po, and run it again. docs/glossary.md has the terms.
"""

import ast
import sys
from datetime import UTC, datetime
from io import BytesIO
from pathlib import Path

from babel.messages import Catalog
from babel.messages.extract import extract_from_file
from babel.messages.mofile import write_mo
from babel.messages.pofile import read_po, write_po

PACKAGE = Path(__file__).parents[1] / "src/kijun"
SOURCE, COMPILED = PACKAGE / "i18n/ja.po", PACKAGE / "i18n/ja.mo"
KEYWORDS = {"tr": None, "tr_later": None, "trn": (1, 2), "trc": ((1, "c"), 2)}
DATE = datetime(2027, 1, 1, tzinfo=UTC)  # fixed, so that the files change only with their messages


def calls_in(source, keywords, *_, **__):
    """Babel's own extractor for Python misses a message nested among another's values."""
    for node in ast.walk(ast.parse(source.read())):
        if isinstance(node, ast.Call) and getattr(node.func, "id", "") in keywords:
            texts = tuple(arg.value if isinstance(arg, ast.Constant) else None for arg in node.args)
            yield node.lineno, node.func.id, texts, []


METHODS = {".py": calls_in, ".html": "jinja2.ext:babel_extract"}


def messages_in(path):
    """Each message's English, and its context."""
    found = extract_from_file(METHODS[path.suffix], path, KEYWORDS, options={"silent": "false"})
    return [(english, context) for _, english, _, context in found]


def updated():
    """The code's messages, with the Japanese that the catalogue holds for them."""
    known = read_po(BytesIO(SOURCE.read_bytes()))
    catalogue = Catalog(
        "ja",
        header_comment="# Kijun in Japanese. scripts/translations.py keeps the entries up to date.",
        project="Kijun",
        version=" ",
        msgid_bugs_address=" ",
        last_translator=" ",
        language_team=" ",
        creation_date=DATE,
        revision_date=DATE,
        fuzzy=False,
    )
    for path in sorted(path for path in PACKAGE.rglob("*") if path.suffix in METHODS):
        place = path.relative_to(PACKAGE).as_posix()
        for english, context in messages_in(path):
            entry = known.get(english, context)
            catalogue.add(english, entry.string if entry else "", [(place, None)], context=context)
    return catalogue


def japanese(entry):
    """Japanese has no plural, so every entry has one form."""
    return entry.string if isinstance(entry.string, str) else entry.string[0]


def written(catalogue):
    """The content of each of the two files."""
    source, compiled = BytesIO(), BytesIO()
    write_po(source, catalogue, width=0)
    write_mo(compiled, catalogue)
    return {SOURCE: source.getvalue(), COMPILED: compiled.getvalue()}


if __name__ == "__main__":
    catalogue = updated()
    for path, content in written(catalogue).items():
        path.write_bytes(content)
    lacking = [f"No Japanese: {entry.id!r}" for entry in catalogue if not japanese(entry)]
    sys.exit("\n".join(lacking) or 0)
