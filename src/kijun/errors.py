"""The one error that users are meant to see."""


class KijunError(Exception):
    """Bad input or a broken set-up: what is wrong and where, then how to fix it."""

    def __init__(self, problem: str, fix: str) -> None:
        super().__init__(problem, fix)
        # Adding to a message writes it anew, so a constant is in the language of this call too.
        self.problem = problem + ""
        self.fix = fix + ""

    def __str__(self) -> str:
        return f"{self.problem}\n{self.fix}"
