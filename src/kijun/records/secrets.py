"""Keys come from the environment, and must reach no log, report, store or lock."""

import os
import re
from collections.abc import Callable

HIDDEN = "[hidden]"

_SECRET_NAME = re.compile(r"(KEY|TOKEN|SECRET)$")
_SHORTEST = 8  # below this it is a local server's placeholder, and may well be an ordinary word


def hiding(*more: str) -> Callable[[str], str]:
    """A function that takes the environment's secrets, and `more`, out of a text."""
    held = [value.strip() for name, value in os.environ.items() if _SECRET_NAME.search(name)]
    secrets = {secret for secret in (*held, *more) if len(secret) >= _SHORTEST}
    spellings = secrets | {secret.replace("/", r"\/") for secret in secrets}  # as JSON may have it
    longest_first = sorted(spellings, key=len, reverse=True)

    def hide(text: str) -> str:
        for secret in longest_first:
            text = text.replace(secret, HIDDEN)
        return text

    return hide
