"""Labelling in the web app: the queues, rulings, and what the labels show so far."""

from typing import TYPE_CHECKING

from kijun.lazy import load_on_use

if TYPE_CHECKING:
    from kijun.features.labelling.queues import MOST_SKIPPED, read_together
else:
    __getattr__ = load_on_use(__name__)

__all__ = ["MOST_SKIPPED", "read_together"]
