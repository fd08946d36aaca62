"""Labelling, review and dashboards in a browser."""
