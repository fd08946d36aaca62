"""How much of a change in the true score shows in the score of a rater who errs."""

import math

import numpy as np
from numpy.typing import ArrayLike

_LEAST = 0.01  # so that a rater who guesses still leaves a margin to test, though none can meet it


def sensitivity(truth: ArrayLike, said: ArrayLike) -> float:
    """The slope of the rater's scores on the true ones, all from 0 to 1.

    One made-up subject in each corner keeps a few labels from showing a perfect rater. On pass and
    fail this is Youden's J, with each error rate taken as (errors + 1) / (n + 2).
    """
    x, y = np.append(truth, [0, 0, 1, 1]), np.append(said, [0, 1, 0, 1])
    return _bounded(np.cov(x, y)[0, 1] / x.var(ddof=1))


def from_errors(missed: int, failures: int, rejected: int, passes: int) -> float:
    """The same, from the counts of false accepts and false rejects."""
    return _bounded(1 - (missed + 1) / (failures + 2) - (rejected + 1) / (passes + 2))


def from_kappa(kappa: float, *, weighted: bool) -> float:
    """A stand-in where only kappa is known.

    Quadratic weights forgive a rater who keeps to the middle of a scale. Such a kappa is at most
    2b / (1 + b²) for a slope of b, so this takes the least slope that it allows.
    """
    return _bounded(kappa / (1 + math.sqrt(max(0, 1 - kappa**2))) if weighted else kappa)


def _bounded(slope: float) -> float:
    return min(max(float(slope), _LEAST), 1)
