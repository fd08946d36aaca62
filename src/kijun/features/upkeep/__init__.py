"""`db` and `token`: look after the store and who may use the web app."""

from typing import TYPE_CHECKING

from kijun.lazy import load_on_use

if TYPE_CHECKING:
    from kijun.features.upkeep.retention import masker, purge_expired
else:
    __getattr__ = load_on_use(__name__)

__all__ = ["masker", "purge_expired"]
