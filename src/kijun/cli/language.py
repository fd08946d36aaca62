"""`--lang`, and Click's help and usage errors in that language.

Commands are defined before the language is known. So their help is marked with `tr_later`, and
looked up when it is shown.
"""

from collections.abc import Iterable, Sequence
from copy import copy
from itertools import pairwise

import click

from kijun.i18n import LANGUAGES, Language, catalogue, tr_later
from kijun.render import wrapping

_LANG = click.Option(
    ["--lang"],
    type=click.Choice(list(LANGUAGES)),
    expose_value=False,
    help=tr_later("The language. By default KIJUN_LANG's, or else the locale's."),
)
# Those of Click's own messages that Kijun's commands can show, as Click words them.
CLICK_MESSAGES = {
    tr_later("Usage:"),
    tr_later("Options"),
    tr_later("Commands"),
    tr_later("required"),
    tr_later("default: {default}"),
    tr_later("Error: {message}"),
    tr_later("Try '{command} {option}' for help."),
    tr_later("Missing command."),
    tr_later("Missing argument"),
    tr_later("Missing option"),
    tr_later("No such command {name!r}."),
    tr_later("No such option {name!r}."),
    tr_later("Did you mean {possibility}?"),
    tr_later("(Did you mean one of: {possibilities}?)"),
    tr_later("Got unexpected extra argument ({args})"),
    tr_later("Got unexpected extra arguments ({args})"),
    tr_later("Option {name!r} does not take a value."),
    tr_later("Option {name!r} requires an argument."),
    tr_later("Invalid value for {param_hint}: {message}"),
    tr_later("{value!r} is not one of {choices}."),
    tr_later("{value!r} is not a valid {number_type}."),
    tr_later("{value} is not in the range {range}."),
    tr_later("{name} {filename!r} does not exist."),
    tr_later("{name} {filename!r} is a directory."),
    tr_later("{name} {filename!r} is not readable."),
}


def _gettext(english: str) -> str:
    return catalogue().gettext(english) if english in CLICK_MESSAGES else english


def _ngettext(one: str, several: str, n: int) -> str:
    return _gettext(one if n == 1 else several)


# Click asks the process's global gettext domain, which follows the environment and not `--lang`.
for _module in (click.core, click.exceptions, click.formatting, click.parser, click.types):
    vars(_module).update(_=_gettext, ngettext=_ngettext)


def chosen_language(args: Sequence[str]) -> Language | None:
    """What `--lang` names, wherever it stands. It is read first, to report mistakes in the rest."""
    finder = click.Command(None, params=[click.Option(["--lang"])], add_help_option=False)
    found = finder.make_context("", [*args], resilient_parsing=True, ignore_unknown_options=True)
    return next((lang for lang in LANGUAGES if lang == found.params.get("lang")), None)


class _Formatter(click.HelpFormatter):
    """Wraps Japanese too."""

    def write_text(self, text: str) -> None:
        room = self.width - self.current_indent
        super().write_text("\n\n".join(_wrapped(part, room) for part in text.split("\n\n")))

    def write_dl(
        self, rows: Iterable[tuple[str, str]], col_max: int = 30, col_spacing: int = 2
    ) -> None:
        rows = list(rows)
        terms = min(max(len(term) for term, _ in rows), col_max)
        room = self.width - self.current_indent - terms - col_spacing
        super().write_dl([(term, _wrapped(t, room)) for term, t in rows], col_max, col_spacing)


def _wrapped(text: str, room: int) -> str:
    if not wrapping.has_japanese(text):
        return text
    lines = (text[a:b].rstrip() for a, b in pairwise([0, *wrapping.breaks(text, room), None]))
    return "\n".join(["\b", *lines])  # Click leaves a paragraph as it is after this mark


class Command(click.Command):
    """A command that takes `--lang`, and shows its help in that language."""

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        help_option = self.get_help_option(ctx)
        if help_option is None:
            return self.params
        help_option.help = tr_later("Show this message and exit.")
        return [*self.params, _LANG, help_option]

    def get_help(self, ctx: click.Context) -> str:
        formatter = _Formatter(width=ctx.terminal_width, max_width=ctx.max_content_width)
        self.translated(ctx).format_help(ctx, formatter)
        return formatter.getvalue().rstrip("\n")

    def translated(self, ctx: click.Context) -> click.Command:
        """A copy to show the help of."""
        shown = copy(self)
        shown.help = catalogue().gettext(self.help or "")
        shown.short_help = shown.help.partition("\n\n")[0]
        shown.params, shown.add_help_option = [*map(copy, self.get_params(ctx))], False
        for option in shown.params:
            if isinstance(option, click.Option) and option.help:
                option.help = catalogue().gettext(option.help)
        if isinstance(shown, Group):
            shown.commands = {
                name: command.translated(ctx) if isinstance(command, Command) else command
                for name, command in shown.commands.items()
            }
        return shown


class Group(Command, click.Group):
    """A group of such commands, listed in the order in which they were added."""

    command_class = Command

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)
