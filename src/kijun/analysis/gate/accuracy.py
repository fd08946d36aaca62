"""What people's labels say of a judge that decides in `compare`, where no lock vouches for it."""

from kijun.analysis.calibration import Verdict
from kijun.render.report import Part


class Accuracy(Part):
    """The verdict of `calibrate` on the judge, or None if it was never measured."""

    verdict: Verdict | None = None
    findings: list[str] = []  # the sentences that explain the verdict

    @property
    def refused(self) -> bool:
        return self.verdict == "recalibrate"

    def reasons(self, name: str) -> list[str]:
        """Why the judge's scores cannot decide."""
        if not self.refused:
            return []
        return [f"`{name}` disagrees with people too often to decide.", *self.findings]

    def caution(self, name: str) -> str | None:
        """What a reader must know first, where the judge is neither accepted nor refused."""
        if self.verdict is None:
            return (
                f"`{name}` was never measured against people, so this is only its opinion, and it "
                "may miss any number of failures. Measure it with `kijun calibrate`."
            )
        if self.verdict == "need_labels":
            return (
                f"`{name}` has been measured on too few labels to be accepted, so this is only its "
                "opinion. `kijun calibrate` says how many to add."
            )
        return None
