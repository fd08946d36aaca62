"""JSON Schemas, of answers and of tools' arguments."""

from typing import Any

import jsonschema_rs

from kijun.errors import KijunError
from kijun.records.outputs import as_text

_BACKTRACKING = jsonschema_rs.FancyRegexOptions(backtrack_limit=100_000)


def validator(schema: Any, where: str) -> jsonschema_rs.Validator:
    """It never fetches a `$ref`."""
    try:
        return jsonschema_rs.validator_for(
            as_text(schema), validate_formats=True, offline=True, pattern_options=_BACKTRACKING
        )
    except (ValueError, jsonschema_rs.ReferencingError) as error:
        raise KijunError(
            f"{where}: the schema cannot be used: {str(error).splitlines()[0]}",
            "Give a valid JSON Schema whose `$ref`s all point inside it.",
        ) from None
