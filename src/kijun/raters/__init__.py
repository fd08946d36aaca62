"""Checks and judges: what each is shown, and how its answer is read."""
