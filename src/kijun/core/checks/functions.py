"""A check that is the user's own function."""

from collections.abc import Iterator

import numpy as np

from kijun.core.checks.text import ANSWER
from kijun.core.runner.functions import Caller
from kijun.core.usercode import Function
from kijun.errors import KijunError
from kijun.i18n import tr
from kijun.records.checks import FunctionCheck
from kijun.records.criteria import FAIL, PASS
from kijun.records.findings import Finding
from kijun.records.outputs import Output

_VERDICTS = (True, False, PASS, FAIL)


class CheckFunction:
    """Calls a check's function on an output, and reads its verdict."""

    def __init__(self, source: Function, entry: FunctionCheck) -> None:
        self._where, self._entry = source.where, entry
        limit_plain = "timeout" in entry.model_fields_set
        self._caller = Caller(
            source, sees=entry.sees, timeout=entry.timeout, limit_plain=limit_plain
        )
        self._caller.require(entry.sees or self._caller.named)

    @property
    def needs(self) -> tuple[str, ...]:
        """The columns without which it cannot be called."""
        return tuple(
            self._entry.sees or (self._caller.required if self._caller.named else [ANSWER])
        )

    def inspect(self, output: Output) -> Iterator[Finding]:
        every = ["id", "case_id", ANSWER, *output.fields, *output.slices, *self._caller.named]
        try:
            result = self._caller.call_blocking(
                {c: output.get(c) for c in self._entry.sees or every}
            )
        except TimeoutError:
            raise KijunError(
                tr(
                    "{where}: its function gave no verdict within {seconds:g} s.",
                    where=self._where,
                    seconds=self._entry.timeout,
                ),
                tr("Correct the function, or raise the check's `timeout`."),
            ) from None
        verdict, reason = (
            result if isinstance(result, tuple) and len(result) == 2 else (result, None)
        )
        if not isinstance(verdict, bool | np.bool_ | str) or verdict not in _VERDICTS:
            raise KijunError(
                tr(
                    "{where}: its function returned a {type} that is no verdict.",
                    where=self._where,
                    type=type(verdict).__name__,
                ),
                tr(
                    'Return True or False, "pass" or "fail", or a pair such as (False, "the '
                    'reason").'
                ),
            )
        if verdict in (False, FAIL):
            yield Finding(tr("The function failed it."), ANSWER, reason and str(reason))
