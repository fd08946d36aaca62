"""`rank`: choose among several systems that answered the same cases."""

from typing import TYPE_CHECKING

from kijun.lazy import load_on_use

if TYPE_CHECKING:
    from kijun.features.rank.command import rank_as_stored
    from kijun.features.rank.report import Ranking
else:
    __getattr__ = load_on_use(__name__)

__all__ = ["Ranking", "rank_as_stored"]
