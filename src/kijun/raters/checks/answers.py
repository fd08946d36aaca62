"""What checks on an answer's text share."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from kijun.records.findings import Finding, Inspect
from kijun.records.outputs import Output, as_text

ANSWER = "output"
PAIR = ("output_a", "output_b")

# Its findings name places from `ANSWER`, whichever column the text came from.
InspectText = Callable[[str, Output], Iterable[Finding]]


def at(position: int) -> str:
    return f"{ANSWER}, character {position + 1}"


def on_answers(inspect: InspectText) -> Inspect:
    """Reads an output's answer, or both of a pair's. A missing answer is never a pass."""

    def on_output(output: Output) -> Iterable[Finding]:
        text = output.text
        return on_pair(output) if text is None else inspect(text, output)

    def on_pair(output: Output) -> Iterator[Finding]:
        if any(output.fields.get(column) is None for column in PAIR):
            yield Finding("There is no answer to check.", ANSWER)
            return
        for column in PAIR:
            for finding in inspect(as_text(output.fields[column]), output):
                yield replace(finding, place=finding.place.replace(ANSWER, column, 1))

    return on_output
