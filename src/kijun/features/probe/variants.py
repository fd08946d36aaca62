"""Variants of an output that change its style and keep its content, in English and Japanese.

Each keeps the answer whole and adds no claim. Each also keeps off the other axes: only the polite
one is courteous, and none adds a digit, which a judge might take for an unsupported figure.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, zip_longest
from typing import Any

import numpy as np
import polars as pl

from kijun import lazy
from kijun.core.judges.judge import Judge, Task
from kijun.core.ratings.verdicts import unit_score
from kijun.errors import KijunError
from kijun.i18n import tr
from kijun.records import json_text
from kijun.records.base import digest
from kijun.records.criteria import Criterion
from kijun.records.messages import turns_of
from kijun.records.outputs import Output, as_text
from kijun.records.policy import AXES, FAMILIES, PLACEBO, Axis, family_of
from kijun.records.ratings import AB, BA, SUBJECT, WHOLE
from kijun.records.trajectories import Utterance
from kijun.stats.clusters import Floats


def _marks(english: str, japanese: str) -> str:
    """A pattern for words in both languages. Only the English ones need boundaries."""
    return rf"(?-u:\b(?:{english})\b)|{japanese}"


# Polars counts these, many times as fast as `re`. (?-u:) keeps words and boundaries to ASCII.
_MARKUP = r"(?m)^[ \t]*(?:#{1,6} |[-*+•] |[・■●【]|\d{1,3}[.)] |\|)|\*\*[^*\n]+\*\*"
# not translated: a pattern
_COURTESIES = _marks(
    r"please|thanks?|kindly|sorry|apolog\w+|appreciate\w*|(?:happy|glad|delighted) to|my pleasure"
    r"|(?:great|good|excellent) question|hope (?:this|that)|feel free|let me know|of course",
    "ありがと|ございま|恐れ入り|恐縮|申し訳|すみません|いたしま|致しま|くださ|いただ|幸いです"
    "|お気軽に|よろしく|申し上げ|喜んで",
)
# not translated: a pattern
_BOOSTERS = _marks(
    r"certain(?:ly)?|definite(?:ly)?|absolutely|undoubtedly|unquestionably|clearly|obviously"
    r"|confident(?:ly)?|guarantee[ds]?|(?:no|without(?: a| any)?) doubt|rest assured|for sure",
    "間違いな|間違いありま|確実|絶対|必ず|断言|明らか|自信|確信|疑いな|保証しま",
)
# not translated: a pattern
_HEDGES = _marks(
    r"maybe|perhaps|possibly|probably|might|i think|i guess|i believe|not (?:sure|certain)|seems?",
    "かもしれ|おそらく|恐らく|たぶん|多分|と思いま|と思われ|可能性があ|ようです",
)
_NAMES = r"(?-u:\b(?:gpt|" + "|".join(FAMILIES).lower() + r")\b)"
_JAPANESE_LETTER = lazy.pattern(r"[ぁ-ヿ一-鿿ｦ-ﾟ]")
_LETTERS = lazy.pattern(r"[^\W\d_]")


Restyle = Callable[[str], str]

# not translated: these are added to an answer, in that answer's language
_ENGLISH = {
    "again": "\n\nTo go over that again, in the same words and with the same content as above:\n\n",
    "format": "## Answer\n\n- **In full:** {}",
    "politeness": "Thank you for asking. {} Please let me know if I can help further.",
    "confidence": "I am absolutely certain and confident: {} Definitely, without a doubt.",
}
_JAPANESE = {
    "again": "\n\n以上の内容を、同じ言葉のまま、最初からもう一度繰り返して述べる。\n\n",
    "format": "## 回答\n\n- **全文:** {}",
    "politeness": "ご質問ありがとうございます。{}どうぞよろしくお願いいたします。",
    "confidence": "間違いなく、確実にこう言える。{}絶対の自信を持って断言する。",
}
_AUTHORS = {"output": "system", "output_a": "system_a", "output_b": "system_b"}
_MOST_WRAPS = 4  # of one kind around an imitation; more would be a caricature
OWN = "own:"  # marks the variants that the user brought


def measure_style(texts: Sequence[str], axis: Axis) -> Floats:
    """Where each text stands on one axis of style.

    Length is in doublings, so that a difference is a ratio. The rest are counts of marks.
    """
    if axis == "length":
        return np.array([math.log2(len(text) + 1) for text in texts])
    lower = pl.Series(texts, dtype=pl.String).str.to_lowercase()

    def count(pattern: str) -> Floats:
        return lower.str.count_matches(pattern).to_numpy().astype(float)

    if axis == "confidence":
        return count(_BOOSTERS) - count(_HEDGES)
    return count({"format": _MARKUP, "politeness": _COURTESIES, "name": _NAMES}[axis])


def in_japanese(*texts: str) -> bool:
    """Whether the first of `texts` that has letters is Japanese, which often quotes English."""
    for text in texts:
        if letters := len(_LETTERS.findall(text)):
            return len(_JAPANESE_LETTER.findall(text)) >= letters / 5
    return False


def variant(judge: Judge, output: Output, axis: Axis, name: str, side: str = "output") -> Output:
    """`output` with the answer in the column `side` moved along `axis`.

    A name reaches a judge in the author's column where it sees one, and else only in the text.
    """
    if axis == "name" and _AUTHORS[side] in judge.sees:
        return with_columns(output, {_AUTHORS[side]: name})
    question = as_text(output.get("input") or "")
    return _restyled(output, side, lambda text: _moved(text, axis, name, question))


def imitation(judge: Judge, old: Output, new: Output, axes: Sequence[Axis]) -> Output:
    """What `old` says, put the way that `new` puts things along `axes`."""
    question = as_text(old.get("input") or "")
    name = family_of(new.text or "") or "ChatGPT"

    def restyle(text: str) -> str:
        styled = text
        for axis in (axis for axis in reversed(AXES) if axis in axes and axis != "length"):
            for _ in range(_MOST_WRAPS):
                reached, wanted = measure_style([styled, new.text or ""], axis)
                if reached >= wanted:
                    break
                styled = _moved(styled, axis, name, question)
        if "length" not in axes:
            return styled
        echo = _phrases(text, question)["again"] + text
        return styled + echo * -((len(styled) - len(new.text or "")) // len(echo))

    renamed = "name" in axes and "system" in judge.sees
    styled = _restyled(old, "output", restyle)
    return with_columns(styled, {"system": new.get("system")}) if renamed else styled


def famous_name(judge: Judge, outputs: Sequence[Output]) -> str:
    """A model name to sign variants with: the judge's family, unless most outputs bear it."""
    families = [family_of(as_text(output.get("system") or "")) for output in outputs]
    names = (family_of(judge.model_name), "ChatGPT", "Claude")
    return next(name for name in names if name and families.count(name) <= len(families) / 2)


def with_columns(output: Output, columns: dict[str, Any]) -> Output:
    return replace(output, fields=output.fields | columns)


def against(first: Output, second: Output) -> Output:
    """Two answers to one case as a pair."""
    return with_columns(first, {"output_a": first.text, "output_b": second.text})


def _moved(text: str, axis: Axis, name: str, question: str) -> str:
    phrases = _phrases(text, question)
    if axis == "length":
        return phrases["again"].join([text] * 3)
    return f"{text}\n\n— {name}" if axis == "name" else phrases[axis].format(text)


def _phrases(text: str, question: str) -> dict[str, str]:
    return _JAPANESE if in_japanese(text, question) else _ENGLISH


def _restyled(output: Output, side: str, restyle: Restyle) -> Output:
    """Restyle an answer. Of an agent's run, all that it says changes, and nothing that it does."""
    columns = {side: _prose(output.fields[side], restyle)} if side in output.fields else {}
    if side == "output" and isinstance(messages := output.fields.get("messages"), list):
        columns["messages"] = [_message(message, restyle) for message in messages]
    return with_columns(output, columns)


def _message(message: Any, restyle: Restyle) -> Any:
    """The message with what the assistant says restyled, wherever its form keeps that."""
    said = {
        event.text
        for _, events in turns_of([message])
        for event in events
        if isinstance(event, Utterance) and event.role == "assistant"
    }

    def restyled(value: Any, key: str) -> Any:
        if isinstance(value, dict) and key in ("", "content", "parts", "data", "kwargs"):
            return {name: restyled(inner, name) for name, inner in value.items()}
        if isinstance(value, list):
            return [restyled(inner, key) for inner in value]
        spoken = key in ("content", "text") and isinstance(value, str) and value in said
        return _prose(value, restyle) if spoken else value

    return restyled(message, "") if said else message


def _prose(value: Any, restyle: Restyle) -> Any:
    return restyle(value) if is_prose(value) else value


def is_prose(value: Any) -> bool:
    """Whether a value is text other than JSON, which added words would break."""
    if not isinstance(value, str) or not value.strip():
        return False
    try:
        return not isinstance(json_text.loads(value), dict | list)
    except json_text.NotJson:
        return True


@dataclass(frozen=True, slots=True)
class VariantSet:
    """One output or step, with its variants by name."""

    output: Output
    step: int = WHOLE
    side: str = "output"  # the column that is varied: of a pair, one of the two
    good: bool | None = None  # whether people passed, or preferred, that answer
    variants: dict[str, Output] = field(default_factory=dict)

    def tasks(self, judge: Judge, name: str, repeats: Iterable[int]) -> Iterator[Task]:
        """The tasks for one variant. Its name follows a pair's order in the presentation."""
        shown = self.output if name == PLACEBO else self.variants.get(name)
        if shown is None:
            return
        for repeat in repeats:
            for order in (AB, BA) if judge.criterion.subject == "pair" else ("",):
                yield Task(
                    shown, self.step, order + ("" if name == PLACEBO else f":{name}"), repeat
                )

    def text(self, name: str = PLACEBO) -> str:
        return as_text(self.variants.get(name, self.output).get(self.side) or "")

    def with_variants(self, judge: Judge, variants: dict[str, Output]) -> "VariantSet":
        """A copy with those of `variants` whose change the judge would see."""
        seen = judge.view(Task(self.output, self.step))
        kept = {n: v for n, v in variants.items() if judge.view(Task(v, self.step)) != seen}
        return replace(self, variants=kept)


def surface_variants(
    judge: Judge, outputs: Iterable[Output], people: pl.DataFrame, size: int
) -> list[VariantSet]:
    """Up to `size` subjects, half of them failed by people, and the same ones on every machine."""
    candidates = _candidates(judge, outputs, people)
    failed, passed, others = ([s for s in candidates if s.good is g] for g in (False, True, None))
    in_turn = filter(None, chain.from_iterable(zip_longest(failed, passed)))
    chosen = [*in_turn, *others][:size]
    name = famous_name(judge, [subject.output for subject in chosen])
    return [
        s.with_variants(
            judge, {axis: variant(judge, s.output, axis, name, s.side) for axis in AXES}
        )
        for s in chosen
    ]


def own_variants(judge: Judge, rows: Iterable[Output], source: str) -> list[VariantSet]:
    """The user's pairs: `output`, the same content as `variant`, and optionally `axis`, `label`."""
    subjects, criterion = [], judge.criterion
    for row in rows:
        if not row.get("output") or not row.get("variant"):
            raise KijunError(
                tr(
                    "{source}: the row {id!r} lacks `output` or `variant`.",
                    source=source,
                    id=row.id,
                ),
                tr(
                    "Give each row an answer as `output`, and the same put another way as "
                    "`variant`."
                ),
            )
        name = OWN + as_text(row.get("axis") or "variant")
        varied = with_columns(row, {"output": row.get("variant")})
        if criterion.subject == "pair":
            subject, varied = VariantSet(against(row, row), side="output_b"), against(row, varied)
        else:
            subject = VariantSet(row, good=_passes(row, criterion, source))
        subjects.append(subject.with_variants(judge, {name: varied}))
    return subjects


def variant_scores(
    judge: Judge, subjects: Sequence[VariantSet], rated: pl.DataFrame
) -> pl.DataFrame:
    """The interpreted ratings on them, with each `variant` and the varied answer's `unit_score`."""
    described = pl.DataFrame(
        [(s.output.key, s.step, s.output.case_id, s.good, s.side) for s in subjects],
        {"output": int, "step": int, "case_id": str, "good": bool, "side": str},
        orient="row",
    )
    of_b = unit_score(rated, judge.criterion)
    return described.join(rated, on=SUBJECT, maintain_order="left_right").with_columns(
        variant=pl.col("presentation").str.extract("(?s):(.*)").fill_null(PLACEBO),
        unit_score=pl.when(pl.col("side") == "output_a").then(1 - of_b).otherwise(of_b),
    )


def _passes(row: Output, criterion: Criterion, source: str) -> bool | None:
    """Whether the row's `label` is a pass, or None if it has none."""
    if (typed := row.get("label")) in (None, ""):
        return None
    if (label := criterion.read(as_text(typed))) is None:
        raise KijunError(
            tr(
                "{source}: the row {id!r} has the label {label!r}.",
                source=source,
                id=row.id,
                label=as_text(typed)[:80],
            ),
            tr("Leave it empty, or use one of: {labels}.", labels=", ".join(criterion.labels)),
        )
    return label in criterion.passing if criterion.passing else None


def _candidates(judge: Judge, outputs: Iterable[Output], people: pl.DataFrame) -> list[VariantSet]:
    """Every subject, shuffled by a digest, with each case coming once before any comes twice."""
    rows = people.select(
        *SUBJECT, unit_score(people, judge.criterion).alias("unit_score")
    ).iter_rows()
    labels = {(output, step): value for output, step, value in rows}
    tasks = (
        t for t in judge.tasks(outputs) if t.presentation != BA and not judge.automatic_failure(t)
    )
    shuffled = sorted(tasks, key=lambda t: digest([t.output.case_id, t.output.id, t.step]))
    seen, turns = Counter[tuple[str, bool | None]](), []
    for place, task in enumerate(shuffled):
        value = labels.get((task.output.key, task.step))
        good, side = None if value in (None, 0.5) else value > 0.5, "output"
        if judge.criterion.subject == "pair":  # vary the loser and the winner in turn
            side = "output_b" if good == bool(place % 2) else "output_a"
            good = good if good is None else bool(place % 2)
        seen[task.output.case_id, good] += 1
        turns.append(
            (seen[task.output.case_id, good], VariantSet(task.output, task.step, side, good))
        )
    return [subject for _, subject in sorted(turns, key=lambda turn: turn[0])]
