"""Every message has its Japanese."""

import ast
import re
from io import BytesIO
from string import Formatter

import jinja2
import pytest
from babel.messages.mofile import read_mo
from jinja2 import nodes

from scripts import translations

SOURCES = sorted(translations.PACKAGE.rglob("*.py"))
TEMPLATES = sorted(translations.PACKAGE.rglob("*.html"))
PROSE = re.compile(r"\b[A-Za-z][a-z']*,? [a-z']+,? [a-z']{2,}\b|^[A-Z][a-z]+ [a-z]+\b")
IN_TEMPLATE = re.compile(PROSE.pattern + r"|^[A-Z][a-z]")  # there, one capitalised word is enough
# Marks English that is no message: a prompt, a query, or data. It covers the statement that
# follows it or that it ends, or the whole file if it stands before the imports.
EXEMPT = "# not translated:"


@pytest.fixture(scope="module")
def catalogue():
    return translations.updated()


def fields(text):
    return {name for _, name, _, _ in Formatter().parse(text) if name is not None}


def test_every_message_has_japanese_with_the_same_fields(catalogue):
    wrong = []
    for entry in filter(lambda entry: entry.id, catalogue):
        english = entry.id[1] if entry.pluralizable else entry.id
        japanese, optional = translations.japanese(entry), {"n"} if entry.pluralizable else set()
        if not japanese or fields(japanese) - optional != fields(english) - optional:
            wrong.append(english)
    assert wrong == []


def test_the_compiled_catalogue_holds_todays_messages_and_no_others(catalogue):
    def entries(compiled):
        return {str((e.context, e.id)): e.string for e in read_mo(BytesIO(compiled)) if e.id}

    today = translations.written(catalogue)[translations.COMPILED]
    assert entries(translations.COMPILED.read_bytes()) == entries(today), "Run translations.py."


def untranslated(source):
    """The strings that read as English, and are neither docstrings nor given to `tr`."""
    lines, tree = source.splitlines(), ast.parse(source)
    if EXEMPT in re.split(r"^(?:from|import) ", source, maxsplit=1, flags=re.MULTILINE)[0]:
        return

    def search(node):
        if isinstance(node, ast.stmt):
            first = min(n.lineno for n in [node, *getattr(node, "decorator_list", ())])
            above = lines[first - 2].lstrip().startswith(EXEMPT)
            if above or EXEMPT in lines[node.lineno - 1]:
                return
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            return
        called = getattr(node.func, "id", "") if isinstance(node, ast.Call) else ""
        # A key's description feeds only the English reference and schema.
        spared = [k for k in node.keywords if k.arg == "description"] if called == "Field" else []
        children = [child for child in ast.iter_child_nodes(node) if child not in spared]
        if called in translations.KEYWORDS:
            keys = node.args[: 1 if called == "tr" else 2]
            if not all(isinstance(key, ast.Constant) for key in keys):
                yield node.lineno, "The English must be a literal, or it is not extracted."
            children = [child for child in children if child not in keys]
        elif isinstance(node, ast.Constant) and PROSE.search(str(node.value)):
            yield node.lineno, node.value
        for child in children:
            yield from search(child)

    yield from search(tree)


def test_no_sentence_bypasses_the_catalogue():
    found = [
        f"{path.relative_to(translations.PACKAGE)}:{line}: {text!r}"
        for path in SOURCES
        for line, text in untranslated(path.read_text(encoding="utf-8"))
    ]
    assert found == []


def test_the_search_finds_a_plain_sentence_and_a_message_that_is_no_literal():
    source = 'import x\nfail(f"The {a} is not here.", tr("It is fine here."))\ntr(f"{b}")\n'
    assert [line for line, _ in untranslated(source)] == [2, 3]


def test_the_search_spares_only_the_description_of_a_key():
    source = 'import x\nField(description="It is a key.")\nfail(description="It is not here.")\n'
    assert [line for line, _ in untranslated(source)] == [3]


def untranslated_in_template(source):
    """The words that a template shows, and the sentences that it passes on, outside `tr`."""
    tree = jinja2.Environment().parse(source)
    markup = " ".join(node.data for node in tree.find_all(nodes.TemplateData))
    markup = re.sub(r"<(code|kbd)>.*?</\1>", " ", markup)
    spoken = re.findall(r'\b(?:aria-label|alt|placeholder|title)="([^"]*)"', markup)
    shown = re.sub(r'<[^>]*>|[\w-]+="[^"]*"', " ", markup)  # a macro may hold an attribute alone
    words = re.findall(r"[A-Za-z]{2,}", " ".join([shown, *spoken]))
    yield from (word for word in words if word not in ("Kijun", "HTML", "UTC"))

    def text_of(constant):
        return constant.value if isinstance(constant.value, str) else ""

    def search(node):
        children = list(node.iter_child_nodes())
        name = getattr(node.node, "name", "") if isinstance(node, nodes.Call) else ""
        if name in translations.KEYWORDS:
            keys = node.args[: 1 if name == "tr" else 2]
            if not all(isinstance(key, nodes.Const) for key in keys):
                yield "The English must be a literal, or it is not extracted."
            children = [child for child in children if child not in keys]
        elif isinstance(node, nodes.Const) and IN_TEMPLATE.search(text_of(node)):
            yield node.value
        for child in children:
            yield from search(child)

    yield from search(tree)


def test_no_template_bypasses_the_catalogue():
    sources = {path.name: path.read_text(encoding="utf-8") for path in TEMPLATES}
    assert sources
    assert [(n, text) for n, s in sources.items() for text in untranslated_in_template(s)] == []


def test_the_search_finds_english_in_a_templates_text_attributes_and_expressions():
    source = '<a class="x y" title="Home">Back {{ tr("Fine") }}</a>{{ f("Runs") }}{{ tr(name) }}'
    *found, no_literal = untranslated_in_template(source)
    assert found == ["Back", "Home", "Runs"] and "literal" in no_literal
