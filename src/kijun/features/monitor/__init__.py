"""`monitor`: take in a period of production traffic, and say what changed."""
