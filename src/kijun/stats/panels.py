"""The verdict of several raters who vote."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

NO_VOTE = -1


def majority(votes: ArrayLike) -> NDArray[np.intp]:
    """The median class of an odd number of voters, who lie along the first axis.

    Where one class has a majority, that is it. The result is `NO_VOTE` wherever the missing votes
    could have changed it.
    """
    cast = np.asarray(votes, np.intp)
    low = np.sort(cast, 0)[len(cast) // 2]
    high = np.sort(np.where(cast == NO_VOTE, np.iinfo(np.intp).max, cast), 0)[len(cast) // 2]
    return np.where(low == high, low, NO_VOTE)
