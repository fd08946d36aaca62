"""Labelling in the web app: the queues, rulings, and what the labels show so far."""

from kijun.features.labelling.queues import MOST_SKIPPED, read_together

__all__ = ["MOST_SKIPPED", "read_together"]
