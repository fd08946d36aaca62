"""Checks: rules on outputs that code can decide, with no model call."""
