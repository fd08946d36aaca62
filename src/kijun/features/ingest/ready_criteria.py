"""The ready criteria, in English and Japanese, and `kijun criteria`, which lists them."""

import re
import tomllib
from collections.abc import Iterable, Iterator
from functools import cache
from importlib.resources import files

from kijun.errors import KijunError
from kijun.i18n import Language, in_language, language, tr
from kijun.records.criteria import Criterion, fold
from kijun.render.blocks import Block, Headline, Next, Table, Text
from kijun.render.figures import with_commas
from kijun.render.report import Part, Report

UNCALIBRATED = tr(
    "Ready criteria are starting points, and uncalibrated. Edit them to suit your product, and "
    "trust a judge only once `kijun calibrate` accepts it."
)


class ReadyCriterion(Part):
    """A criterion and its rubric, in one language."""

    criterion: Criterion
    rubric: str
    needs: tuple[str, ...]  # the columns without which it cannot be judged
    sees: tuple[str, ...]  # where the data has them


@cache
def ready_criteria(lang: Language) -> dict[str, ReadyCriterion]:
    entries = tomllib.loads(files(__package__).joinpath("ready_criteria.toml").read_text("utf-8"))
    return {
        name: ReadyCriterion(
            criterion=Criterion(
                question=entry[lang]["question"],
                **{key: entry[key] for key in ("subject", "scope", "catches") if key in entry},
            ),
            rubric=entry[lang]["rubric"],
            needs=entry.get("needs", ()),
            sees=entry["sees"],
        )
        for name, entry in entries.items()
    }


def named(names: Iterable[str], lang: Language) -> dict[str, ReadyCriterion]:
    """The ready criteria of these names. One text may hold several, with commas between."""
    ready = ready_criteria(lang)
    typed = (fold(name) for text in names for name in re.split(r"[,、]", text))
    wanted = [re.sub(r"[ -]", "_", name) for name in typed if name]
    if unknown := [name for name in wanted or [""] if name not in ready]:
        raise KijunError(
            tr("There is no ready criterion named {name!r}.", name=unknown[0]),
            tr("Use one of: {names}.", names=", ".join(ready)),
        )
    return {name: ready[name] for name in wanted}


class ReadyCriteria(Report):
    """The report of `criteria`."""

    criteria: dict[str, ReadyCriterion]

    def blocks(self) -> Iterator[Block]:
        yield Headline(tr("Kijun has {n} ready criteria.", n=len(self.criteria)))
        rows = [
            (name, ready.criterion.question, with_commas(ready.needs) or None)
            for name, ready in self.criteria.items()
        ]
        yield Table([tr("Criterion"), tr("Question"), tr("Needs the column")], rows)
        yield Text(UNCALIBRATED)
        yield Next(
            tr(
                "Run `kijun init --from FILE --criteria faithful,relevant` to write them as files, "
                "in your data's language."
            )
        )


def criteria(*, lang: Language | None = None) -> ReadyCriteria:
    """List the ready criteria that `init` can write, each with its rubric."""
    with in_language(lang):
        return ReadyCriteria(criteria=ready_criteria(language()))
