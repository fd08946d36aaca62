"""What a user's type checker must see. Strict mypy checks this file; nothing runs it."""

from typing import assert_type

import kijun


def as_a_user_writes() -> None:
    project = kijun.open(".", max_calls=10)
    assert_type(project.gate("new.jsonl", base="main").require_pass(), kijun.Decision)
    assert_type(project.calibrate().judges["a"].false_accept, kijun.Rate)
    assert_type(project.score("run").judges["a"].pass_rate.low, float | None)
    assert_type(kijun.calibrate(human=[True], judge=[True]), kijun.Calibration)
    assert_type(kijun.open(dry_run=True).gate("new.jsonl"), kijun.Decision | kijun.Plan)

    # Strict mode fails on an ignore that is not needed, so each of these must be an error.
    project.gate("new.jsonl", bsae="main")  # type: ignore[call-arg]
    project.score("run", repeats="3")  # type: ignore[arg-type]
    kijun.open(lang="fr")  # type: ignore[call-overload]
    kijun.opne()  # type: ignore[attr-defined]
