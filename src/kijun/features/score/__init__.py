"""`score` and `trace`: run the checks and judges, and show where a verdict came from."""
