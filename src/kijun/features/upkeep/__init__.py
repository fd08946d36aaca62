"""`db` and `token`: look after the store and who may use the web app."""

from kijun.features.upkeep.retention import masker, purge_expired

__all__ = ["masker", "purge_expired"]
