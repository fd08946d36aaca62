"""Kijun's own words in the reader's language, from gettext catalogues.

    tr("`{judge}` is not in the lock.", judge=name)
    trn("{n:,} case is missing.", "{n:,} cases are missing.", len(missing))

The English is the key. Values are filled in afterwards, so users' text is never translated.
`python scripts/translations.py` lists the messages that `ja.po` still lacks.
"""

import gettext
import locale
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from kijun.errors import KijunError

Language = Literal["en", "ja"]
LANGUAGES: dict[Language, str] = {"en": "English", "ja": "日本語"}
EVERY_LANGUAGE = {"languages": "all"}  # the context in which pydantic dumps what is to be stored

_chosen: ContextVar[Language | None] = ContextVar("language", default=None)


def language(default: Language | None = None) -> Language:
    """The language that `in_language` chose, else `default`, else KIJUN_LANG's or the locale's."""
    if chosen := _chosen.get() or default:
        return chosen
    settings = map(os.environ.get, ("KIJUN_LANG", "LC_ALL", "LC_MESSAGES", "LANG"))
    name = next(filter(None, settings), None) or locale.setlocale(locale.LC_CTYPE)
    return "ja" if name.lower().startswith("ja") else "en"


@contextmanager
def in_language(lang: Language | None) -> Iterator[None]:
    """Write messages in `lang` inside this block. None keeps the present language."""
    if lang is not None and lang not in LANGUAGES:
        raise KijunError(
            tr("There is no language named {name!r}.", name=lang),
            tr("Use one of: {names}.", names=", ".join(LANGUAGES)),
        )
    token = _chosen.set(lang or language())
    try:
        yield
    finally:
        _chosen.reset(token)


class Message(str):
    """A string that can write itself again in another language.

    Its value is in the language in which it was made. Under `in_language`, `str()` and `format()`
    give that block's language. So one stored report serves readers of either.
    """

    __slots__ = ("_language", "_write")
    _language: Language
    _write: Callable[[], str]

    def __new__(cls, write: Callable[[], str]) -> Self:
        self = super().__new__(cls, write())
        self._write, self._language = write, language()
        return self

    def __str__(self) -> str:
        return super().__str__() if _chosen.get() in (None, self._language) else self._write()

    def __format__(self, spec: str) -> str:
        return format(str(self), spec)

    def __add__(self, other: str) -> "Message":
        return joined("", [self, other])

    def __radd__(self, other: str) -> "Message":
        return joined("", [other, self])

    def __reduce__(self) -> tuple[Any, ...]:
        return _from_texts, (_in_every_language(self),)


def tr(english: str, /, **values: Any) -> Message:
    """A message, with `values` in its {fields}."""
    return Message(lambda: catalogue().gettext(english).format(**values))


def trn(one: str, several: str, n: int, /, **values: Any) -> Message:
    """A message about `n` things. The count is its field {n}."""
    return Message(lambda: catalogue().ngettext(one, several, n).format(n=n, **values))


def trc(context: str, english: str, /, **values: Any) -> Message:
    """A message whose English has several meanings. `context` tells a translator which."""
    return Message(lambda: catalogue().pgettext(context, english).format(**values))


def tr_later(english: str, /) -> str:
    """Put a text in the catalogue, and return it in English. Whoever shows it looks it up."""
    return english


def joined(separator: str, parts: Iterable[str]) -> Message:
    """`separator.join(parts)`, for messages."""
    kept = list(parts)
    return Message(lambda: str(separator).join(map(str, kept)))


def sentences(*parts: str | None) -> Message:
    """A paragraph of the sentences that are not empty. Japanese puts no space between them."""
    return joined(Message(lambda: "" if language() == "ja" else " "), filter(None, parts))


def translated(english: str) -> str:
    """What `tr_later` returned, in the reader's language."""
    return catalogue().gettext(english)


def catalogue() -> gettext.NullTranslations:
    """The translations into the present language."""
    return _catalogue(language())


@cache
def _catalogue(lang: Language) -> gettext.NullTranslations:
    if lang == "en":
        return gettext.NullTranslations()
    with Path(__file__).with_name(f"{lang}.mo").open("rb") as compiled:
        return gettext.GNUTranslations(compiled)


def _in_every_language(message: str) -> dict[str, str]:
    texts: dict[str, str] = {}
    for lang in LANGUAGES:
        with in_language(lang):
            texts[lang] = str(message)
    return texts


def _from_texts(texts: dict[str, str]) -> Message:
    return Message(lambda: texts.get(language(), texts["en"]))


class _KeepsLanguages:
    """Tells pydantic to keep a `Message`, which it would turn into a plain string."""

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> Any:
        from pydantic_core import core_schema as core

        def read(value: Any, as_text: Callable[[Any], str]) -> str:
            if isinstance(value, dict) and "en" in value:
                return _from_texts({lang: as_text(text) for lang, text in value.items()})
            if not isinstance(value, Message):
                return as_text(value)
            return value if value._language == language() else Message(value._write)

        def write(value: str, info: Any) -> str | dict[str, str]:
            stored = isinstance(value, Message) and info.context == EVERY_LANGUAGE
            return _in_every_language(value) if stored else str(value)

        dump = core.plain_serializer_function_ser_schema(write, info_arg=True)
        return core.no_info_wrap_validator_function(read, core.str_schema(), serialization=dump)


# A field that holds Kijun's own words. It is a string in a report's JSON, and is stored in every
# language: as {"en": ..., "ja": ...}.
Translated = Annotated[str, _KeepsLanguages()]
