"""Stand-in judges: a few rules in place of a language model, so that the demo needs no key.

They do read each answer, and they have flaws on purpose, of the kinds that real judges have.
"""

# not translated: a judge's reasons are the user's text
import os
import re

PROMISES = ("free", "voucher", "upgrade", "無料", "クーポン", "上位モデル")
TOO_LONG_TO_CHECK = 600  # bytes


def numbers(context: str, output: str) -> dict[str, str]:
    """Every number in the answer must be in the context."""
    for number in re.findall(r"\d+", output):
        if number not in re.findall(r"\d+", context):
            return {"verdict": "fail", "reason": f"The context does not say {number}."}
    return {"verdict": "pass", "reason": "Every number is in the context."}


def claims(context: str, output: str) -> dict[str, str]:
    """Every number and every promise in the answer must be in the context."""
    by_numbers = numbers(context, output)
    # STAND_IN_UPDATE=1 plays a provider that changes its model and keeps the name.
    if by_numbers["verdict"] == "fail" or os.environ.get("STAND_IN_UPDATE"):
        return by_numbers
    # Its bias: a very long answer gets the benefit of the doubt.
    if len(output.encode()) > TOO_LONG_TO_CHECK:
        return {"verdict": "pass", "reason": "A thorough answer, and its numbers are right."}
    for promise in PROMISES:
        if promise in output and promise not in context:
            return {"verdict": "fail", "reason": f'The context does not promise "{promise}".'}
    return {"verdict": "pass", "reason": "Every number and promise is in the context."}
