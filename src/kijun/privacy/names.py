"""Finds people's names in English and Japanese: Presidio's models, and words that introduce one."""

import re
from collections.abc import Iterator, Mapping
from functools import cache, lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from kijun import lazy
from kijun.errors import KijunError
from kijun.i18n import tr
from kijun.privacy.detector import Span
from kijun.records.texts import JAPANESE, KANJI, LATIN, narrow

_MODELS = {  # the best that is installed is used
    "en": ("en_core_web_lg", "en_core_web_md", "en_core_web_sm"),
    "ja": ("ja_ginza", "ja_core_news_lg", "ja_core_news_md", "ja_core_news_sm"),
}
_INSTALL = {
    "en": tr(
        "Run `python -m spacy download en_core_web_lg`, or name an installed spaCy pipeline in "
        "privacy.models.en."
    ),
    "ja": tr(
        "Install Kijun with the `names` extra, or name an installed spaCy pipeline in "
        "privacy.models.ja."
    ),
}
_PIECE = lazy.pattern(r"(?s).{1,4000}(?:[\n。]|\. |$)|.{1,4000}")  # tokenizers limit their input
_REMEMBERED = 4096  # pieces
_LETTERS = {"en": lazy.pattern(f"[{LATIN}]{{2}}"), "ja": lazy.pattern(f"[{JAPANESE}]{{2}}")}
_IN_JAPANESE = lazy.pattern(f"[{JAPANESE}、。「」]")
_CODE = lazy.pattern(r"[a-z]*|[!-~]*[0-9_/@][!-~]*")  # such as a role, a tool's name or an id

_NAME_FIELD = lazy.pattern(
    r"(?i)(?:first|last|full|given|family|middle|sur|customer|user|passenger|patient|contact)"
    r"[ _-]?name|お?名前|氏名|姓|名"
)
_CAPITALISED = r"[A-Z][a-z\u00df-\u024f]*(?:['-]?[A-Z]?[a-z\u00df-\u024f]+)"
_NOBODY = "Customer|Sir|Madam|Team|User|Valued|There|All|Everyone|Support|Mr|Mrs|Ms|Dr"
_FULL = rf"(?:[{KANJI}]{{1,4}} ?[{KANJI}]{{1,3}}|[ァ-ヶー]{{2,10}}(?:[・ ][ァ-ヶー]{{2,10}})?)"
_NOBODY_JA = "|".join(
    f"{word}(?:様|さ)" for word in ("客", "皆", "者", "各", "同", "仕", "多", "模")
)
# not translated: patterns
_INTRODUCED = [
    lazy.pattern(
        r"\b(?:(?:Mr|Mrs|Ms|Miss|Dr|Prof)\.?|Dear|[Mm]y name is|Name:|(?:Regards|Sincerely),)\s+"
        rf"((?!(?:{_NOBODY})\b){_CAPITALISED}(?: {_CAPITALISED}){{0,2}})"
    ),
    lazy.pattern(
        rf"(?<![{KANJI}])(?![{KANJI}]{{0,6}}(?:{_NOBODY_JA}))({_FULL})"
        r" ?(?:様(?![々子式])|さん|さま|と申します)"
    ),
    lazy.pattern(rf"(?:氏名|名前)(?:は|: ?)({_FULL})"),
]


def can_find_names() -> bool:
    """Whether what `names = "mask"` needs is installed."""
    try:
        Names({})
    except KijunError:
        return False
    return True


def names_by_rule(text: str, label: str) -> list[Span]:
    """The names that need no model: in a field such as `surname`, or beside a word such as Mr."""
    if text.strip() and len(text) < 60 and _NAME_FIELD.fullmatch(label):
        return [Span(0, len(text), "name")]
    seen = narrow(text)
    return [Span(*m.span(1), "name") for rule in _INTRODUCED for m in rule.finditer(seen)]


class Names:
    """Finds names with the `chosen` models. A missing one is refused before any traffic is read."""

    def __init__(self, chosen: Mapping[Any, str]) -> None:
        if find_spec("presidio_analyzer") is None:
            raise KijunError(
                tr('privacy.names is "mask", and Presidio is not installed.'),
                tr('Install Kijun with the `names` extra, or set names = "keep".'),
            )
        self._models = {language: _model(language, chosen.get(language)) for language in _MODELS}
        # The models are slow, and retrieved passages and system prompts come again and again.
        self._remembered = lru_cache(_REMEMBERED)(lambda piece: list(self._recognised(piece)))

    def spans(self, text: str, label: str) -> list[Span]:
        found, seen = names_by_rule(text, label), narrow(text)
        if _CODE.fullmatch(seen) or found == [Span(0, len(text), "name")]:
            return found
        for piece in _PIECE.finditer(seen):
            at = piece.start()
            found += [Span(at + a, at + b, "name") for a, b in self._remembered(piece[0])]
        return found

    def _recognised(self, text: str) -> Iterator[tuple[int, int]]:
        """Each model reads what is written in its script."""
        for language, letters in _LETTERS.items():
            if letters.search(text):
                shown = _IN_JAPANESE.sub(" ", text) if language == "en" else text
                engine = _engine(language, self._models[language])
                for entity in engine.process_text(shown, language).entities:
                    if entity.label_ == "PERSON" and (name := _trimmed(entity.text)):
                        yield entity.start_char + name.start(), entity.start_char + name.end()


def _trimmed(entity: str) -> re.Match[str] | None:
    """Without the honorific, possessive, digits and punctuation that models let into a name."""
    bare = re.sub("(?:様|さま|さん|ちゃん|くん|氏|殿|先生)$", "", entity)
    return re.search(r"[^\W\d_]+(?:(?:\. |[ ・-]|['’](?!s\b))[^\W\d_]+)*", bare)


def _model(language: str, chosen: str | None) -> str:
    for name in [chosen] if chosen else _MODELS[language]:
        if (name.isidentifier() and find_spec(name)) or Path(name, "meta.json").is_file():
            return name
    raise KijunError(
        tr(
            'privacy.names is "mask", and the `names` extra has no model for {language!r}: '
            "{model} is not installed.",
            language=language,
            model=chosen or _MODELS[language][0],
        ),
        _INSTALL[language],
    )


@cache
def _engine(language: str, model: str) -> Any:
    import spacy
    from presidio_analyzer.nlp_engine import NerModelConfiguration, SpacyNlpEngine

    pipeline = spacy.load(model)  # Presidio's own loader would download what it cannot find
    labels = set(pipeline.get_pipe("ner").labels) if pipeline.has_pipe("ner") else set()
    people = labels & {"PERSON", "Person", "PER"}
    if not people or pipeline.lang not in (language, "xx"):
        raise KijunError(
            tr(
                "The model {model} does not recognise people's names in {language!r}.",
                model=model,
                language=language,
            ),
            tr("Name one that does in privacy.models.{language}.", language=language),
        )
    needed = {"tok2vec", "transformer", "ner"}
    if (
        pipeline.has_pipe("tok2vec")
        and "ner" not in pipeline.get_pipe("tok2vec").listening_components
    ):
        needed.remove("tok2vec")  # it takes a third of the time, and only the parser reads it
    pipeline.select_pipes(enable=[name for name in pipeline.pipe_names if name in needed])
    entities = NerModelConfiguration(
        model_to_presidio_entity_mapping=dict.fromkeys(people, "PERSON"),
        labels_to_ignore=labels - people,
    )
    engine = SpacyNlpEngine(ner_model_configuration=entities)
    engine.nlp = {language: pipeline}
    return engine
