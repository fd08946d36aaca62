"""`improve`: propose a better rubric, and test it on labels that its writer never saw."""
