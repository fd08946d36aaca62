"""Replaces personal data with placeholders, rarer spellings included."""

import re
from base64 import b64decode
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property, lru_cache

from kijun import lazy
from kijun.errors import KijunError
from kijun.i18n import tr
from kijun.privacy.detector import DOMAIN, SHORT, PersonalDataDetector, Span, identity, merged
from kijun.privacy.finding import Path, replaced, rewritten
from kijun.privacy.names import Names, names_by_rule
from kijun.privacy.vault import Vault
from kijun.records.base import digest
from kijun.records.outputs import Output, as_text
from kijun.records.privacy import PrivacyConfig
from kijun.records.texts import LATIN, inside_word, narrow

luhn = lazy.module("stdnum.luhn")

_CARD = lazy.pattern(r"[0-9](?<![0-9].)[0-9]{3}([./])[0-9]{4}\1[0-9]{4}\1[0-9]{4}(?![0-9])")
_DOTTED = lazy.pattern(r"\.[0-9]{4}\.")  # far quicker to look for
_PHONE = lazy.pattern(r"0(?<![0-9/].)[1-9][0-9]{0,3}/[0-9]{1,4}/[0-9]{3,4}(?![0-9])")
# Japanese has no spaces, so a local part begins after the last hiragana, which is often a particle.
_EMAIL = lazy.pattern(
    rf"(?:[^\Wぁ-ん]|[.+-]){{0,64}}(?:[^\W0-9_{LATIN}ぁ-ん]|[ぁ-ん]{{2,16}})@{DOMAIN}"
)
_BASIC = lazy.pattern(r"[Bb]asic ((?:[A-Za-z0-9+/]{4})++(?:[A-Za-z0-9+/]{2}[A-Za-z0-9+/=]=)?)")
_CREDENTIALS = re.compile(rb"[!-9;-~]+:[ -~]*")

PLACEHOLDER = lazy.pattern(r"<([A-Z][A-Z0-9_]*)_[0-9]+>")
_FOUND_ANYWHERE = ("email", "iban")  # by their own shape, with no word beside them to help


def rare_spellings(text: str) -> Iterator[Span]:
    """Personal data in unusual forms, which is masked but fails no check."""
    seen = narrow(text)
    for match in _CARD.finditer(seen) if "/" in seen or _DOTTED.search(seen) else ():
        if luhn.is_valid(match[0].replace(match[1], "")):
            yield Span(*match.span(), "card")
    for match in _PHONE.finditer(seen):
        if len(match[0].replace("/", "")) in (10, 11):  # a date has fewer digits
            yield Span(*match.span(), "phone")
    if "@" in seen and not seen.isascii():
        yield from (Span(*match.span(), "email") for match in _EMAIL.finditer(seen))
    for match in _BASIC.finditer(seen) if "asic " in seen else ():
        if _CREDENTIALS.fullmatch(b64decode(match[1])):
            yield Span(*match.span(1), "api_key")


def pseudonym(id: str, vault: Vault) -> str:
    """Stands for an id that holds personal data: the same in every period, and for no other id."""
    return "masked-" + vault.blind(digest(id))[-24:]


class Masker:
    """Masks the personal data in an output.

    Give it the store's `vault`, so that with a key no id can be guessed from its pseudonym.
    """

    def __init__(self, config: PrivacyConfig, vault: Vault | None = None) -> None:
        if config.names is None:
            raise KijunError(
                tr("kijun.toml does not say what to do with people's names in production traffic."),
                tr('Under [privacy], set names = "mask" (needs the `names` extra) or "keep".'),
            )
        self._vault = vault or Vault()
        self._detector = PersonalDataDetector(config)
        self._names: Callable[[str, str], list[Span]] = lambda text, label: []
        if config.names == "rules":
            self._names = names_by_rule
        if config.names == "mask":
            self._names = Names(config.models).spans
        self._in_short = lru_cache(1024)(self._spans)

    def __call__(self, output: Output) -> Output:
        found: dict[tuple[str, str], list[Span]] = {}

        def search(text: str, label: str, _: Path) -> str:
            if (text, label) not in found:
                spans = self._in_short if len(text) <= SHORT else self._spans
                found[text, label] = spans(text, label)
            return text

        content = [output.fields, output.slices]
        rewritten(content, search)
        again, placeholders = _Recurrences(found), _Placeholders(content)

        def mask(text: str, label: str, path: Path) -> str:
            search(text, label, path)  # a masked key is a new label
            return replaced(text, merged(found[text, label] + again(text)), placeholders)

        def mask_id(id: str) -> str:
            sure = any(span.sure for span in self._detector.spans(id))
            personal = sure or again(id) or self._mask_only(id, "")
            return pseudonym(id, self._vault) if personal else id

        fields, slices = rewritten(content, mask) if any(found.values()) else content
        ids = {id: mask_id(id) for id in {output.id, output.case_id}}
        return replace(
            output, id=ids[output.id], case_id=ids[output.case_id], fields=fields, slices=slices
        )

    def _spans(self, text: str, label: str) -> list[Span]:
        return self._detector.spans(text, label) + self._mask_only(text, label)

    def _mask_only(self, text: str, label: str) -> list[Span]:
        """What only masking looks for."""
        spans = [*self._names(text, label), *rare_spellings(text)]
        return [span for span in spans if not self._detector.allows(text[span.start : span.end])]


class _Recurrences:
    """Finds a value that was recognised once, by the words around it, wherever else it stands."""

    def __init__(self, found: dict[tuple[str, str], list[Span]]) -> None:
        self._kinds: dict[str, str] = {}
        for (text, _), spans in found.items():
            for start, end, kind, _ in spans:
                value = narrow(text)[start:end]
                parts = re.split("[ ・]", value) if kind == "name" else [re.sub("[ -]", "", value)]
                if kind not in _FOUND_ANYWHERE:
                    self._kinds |= {form: kind for form in (value, *parts) if len(form) > 1}
        self._lengths = sorted({len(form) for form in self._kinds}, reverse=True)
        self._initials = re.escape("".join(sorted({form[0] for form in self._kinds})))

    def __call__(self, text: str) -> list[Span]:
        if not self._kinds:
            return []
        seen, spans = narrow(text), []
        for initial in re.finditer(f"[{self._initials}]", seen):
            start = initial.start()
            if not inside_word(seen, start):
                ends = (start + length for length in self._lengths if start + length <= len(seen))
                spans += [
                    Span(start, end, kind)
                    for end in ends
                    if (kind := self._kinds.get(seen[start:end])) and not inside_word(seen, end)
                ]
        return spans


class _Placeholders:
    """Numbers values in order of appearance, past any placeholder that `content` already has."""

    def __init__(self, content: object) -> None:
        self._content = content
        self._given: dict[str, str] = {}
        self._counts = Counter[str]()

    @cached_property
    def _taken(self) -> set[str]:
        return {match[0] for match in PLACEHOLDER.finditer(as_text(self._content))}

    def __call__(self, kind: str, value: str) -> str:
        same = identity(value)
        while same not in self._given:
            self._counts[kind] += 1
            if (placeholder := f"<{kind.upper()}_{self._counts[kind]}>") not in self._taken:
                self._given[same] = placeholder
        return self._given[same]
